"""Stand-ins for private values. The same value always gets the same one, in one recording."""

import re
from collections import defaultdict
from collections.abc import Iterable

from jobglass.capture.kinds import Kind
from jobglass.insight.masking import masked

# Words that say nothing about a site, and that parsers give a meaning to.
_COMMON = re.compile(
    r"|-|\*|n/a|\(null\)|none|unknown|undefined|all|others?|root|nobody|users|default(department)?"
    r"|slurm|sge|lsf|yarn|cpu|gpu|mem|node|normal|batch|extern|interactive|stdin|/dev/null"
    r"|memory-mb|vcores|yarn\.io/\w+|bjobs|null",
    re.IGNORECASE,
)
_NAME = re.compile(r"[^\s,/\[\]()+@~]+")
_PIECE = re.compile(r"%[0-9]*[A-Za-z]|\$[A-Z_]+|^[A-Za-z]:(?=\\)|((?:[^/\\:%$]|[%$])[^/\\:%$]*)")
_PLAIN_PIECE = re.compile(r"(slurm-[0-9_]*|[._-]*)(?:(?<=\.)|\.|$)(|out|err|log|txt|[oe])")
_ENDING = re.compile(r"\.(out|err|log|txt|sh|exe|conf)$")
_PUBLIC_URL = re.compile(r"/(node/containerlogs|proxy|cluster|applicationhistory|ws/v1)/[\w./-]*")
_IN_TEXT = (
    r"(?P<site>\b[a-z][a-z0-9+]{1,10}://)(?:[^\s/@]*@)?(?P<host>[^\s/\"']*)(?P<page>[^\s\"'<>]*)"
    r"|(?P<mail>(?<![\w.+-])(?![\w.-]{0,64}\.q@)[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,})"
    r"|(?<=[\"'])(?P<quoted>(?:/|\\\\|[A-Za-z]:\\)[^\"'\n]+)(?=[\"'])"
    r"|(?<![\w/\\.)\]*%-])(?P<path>(?:(?:~|\.{1,2}|\$HOME)?/|\\\\|[A-Za-z]:\\)[^\s\"'<>,;|()]+)"
)


class Aliases:
    """Give it every user, project and job name first: it searches text only for those."""

    def __init__(self) -> None:
        self._given: dict[str, dict[str, str]] = defaultdict(dict)
        self._names: dict[str, str] = {}  # of users, groups and projects: replaced anywhere
        self._jobs: dict[str, str] = {}  # replaced in messages
        self._patterns: dict[bool, re.Pattern[str]] = {}
        self._done: dict[tuple[Kind, str], str] = {}

    def replace(self, kind: Kind, value: str) -> str:
        if (kind, value) not in self._done:
            core = value.strip()
            new = core if _COMMON.fullmatch(core) else self._replace(kind, core)
            self._done[kind, value] = value.replace(core, new, 1)
        return self._done[kind, value]

    def _replace(self, kind: Kind, value: str) -> str:
        match kind:
            case Kind.USER:
                return self._account(value)
            case Kind.PROJECT:
                return self._name("project", value)
            case Kind.NAMES:
                return _NAME.sub(
                    lambda m: m[0] if m[0].isdigit() else self._name("group", m[0]), value
                )
            case Kind.JOB:
                name = re.sub(r"\[[0-9,:%-]+\]$", "", value)  # LSF's index
                if name.isdigit():  # as often the id of a job that it waits for
                    return value
                return self._jobs.setdefault(name, self._alias("job", name)) + value[len(name) :]
            case Kind.NUMBER:
                return value if value == "0" else str(5000 + int(self._alias("", value)))
            case Kind.PATH:
                return self._path(value)
            case Kind.VARIABLE if value.startswith("/"):
                return self._path(value)
            case Kind.VARIABLE | Kind.TEXT:
                return self._names.get(value) or self._alias("text", value)
            case Kind.PLACE:
                return "@".join(self._text(part, message=False) for part in value.split("@"))
            case Kind.UNKNOWN:
                return re.sub(r"[^\W\d]|[^\0-\x7f]", "x", value)
        return self._text(value, message=kind is Kind.MESSAGE)

    def _alias(self, word: str, value: str) -> str:
        given = self._given[word]
        return given.setdefault(value, f"{word}{len(given) + 1}")

    def _name(self, word: str, name: str) -> str:
        if _COMMON.fullmatch(name):
            return name
        return self._names.setdefault(name, self._names.get(name) or self._alias(word, name))

    def _account(self, value: str) -> str:
        """ada, slurm(64030), or DOMAIN\\Ada, which Windows takes in any case."""
        domain, slash, name = value.rpartition("\\")
        if slash:
            alias = self._names[name] = self._name("user", name.lower())
            self._names[domain] = self._name("DOMAIN", domain.upper())
            return f"{self._names[domain]}\\{alias}"
        name = re.sub(r"\([0-9]+\)$", "", value)
        return self._name("user", name) + value[len(name) :]

    def _path(self, path: str) -> str:
        """Its shape stays: separators, the scheduler's patterns and common endings."""

        def piece(found: re.Match[str]) -> str:
            if not found[1] or _PLAIN_PIECE.fullmatch(found[1]):
                return found[0]
            stem = _ENDING.sub("", found[1])
            return (self._names.get(stem) or self._alias("path", stem)) + found[1][len(stem) :]

        return path if _COMMON.fullmatch(path) else _PIECE.sub(piece, path)

    def _text(self, text: str, *, message: bool) -> str:
        if message not in self._patterns:
            jobs = [name for name in self._jobs if len(name) > 2] if message else []
            self._patterns[message] = re.compile(f"{_IN_TEXT}|{_words([*self._names, *jobs])}")

        def replace(found: re.Match[str]) -> str:
            if found["site"]:
                page = found["page"]
                if _PUBLIC_URL.fullmatch(page):
                    page = "/".join(self._names.get(part, part) for part in page.split("/"))
                else:
                    page = self._path(page)
                return found["site"] + found["host"] + page
            if found["mail"]:
                return f"{self._alias('mail', found[0])}@example.org"
            if found["word"]:
                return self._names.get(found[0]) or self._jobs[found[0]]
            return self._path(found[0])

        return self._patterns[message].sub(replace, masked("", text))


def _words(names: Iterable[str]) -> str:
    """Not a lone letter or a number, which would be found everywhere."""
    usable = {name for name in names if len(name) > 1 and not name.isdigit()}
    choices = "|".join(map(re.escape, sorted(usable, key=len, reverse=True))) or "(?!)"
    return rf"(?<![^\W_])(?P<word>{choices})(?![^\W_])"

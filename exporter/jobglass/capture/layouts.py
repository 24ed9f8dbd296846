"""Finds the named values in a reply, and changes them in place.

This goes by the reply's layout and not by the schedulers' parsers, because the replies worth
sending are the ones that those fail on. Nothing but the values changes.
"""

import html
import json
import re
import shlex
from collections.abc import Callable
from xml.sax.saxutils import escape

# Takes a field's name, or "" for text that has none, and its value; gives the new value.
Change = Callable[[str, str], str]
GARBLED = "?"  # the name for text whose field cannot be told
NAMES = "names"  # and for a list of users and groups

_TOKEN = re.compile(r"~[0-9a-f]{6,}")
# A string runs to a quote that JSON's punctuation follows: LSF has left inner quotes unescaped.
_TEXT = r'(?:[^"\\]|\\.?|"(?!\s*(?:[}\]:]|,\s*["{\[]|,?\s*\Z)))*+'
_JSON = re.compile(
    rf'"Name"\s*:\s*"(?P<property>[^"\\]*)"\s*,\s*"Value"\s*:\s*"(?P<setting>{_TEXT})'
    rf'(?:"|\Z)|"(?P<key>[^"\\]*)"\s*:\s*(?:"(?P<value>{_TEXT})(?:"|\Z))?'
    rf'|"(?P<item>{_TEXT})(?:"|\Z)',
    re.DOTALL,
)
_XML = re.compile(r"<(?P<tag>[\w:.-]+)(?P<attributes>[^<>]*)>(?P<text>[^<]*)")
_ASSIGNMENT = re.compile(r"(?P<name>[\w%\[\]]+) *= *(?P<value>[^\t]*)")
_PAIR = re.compile(r"(?P<name>\w+):?[ \t]+(?P<value>.*)")
_LISTS = re.compile(r"\s*(USERS|USER_SHARES|ADMINISTRATORS):(.*)|SHARE_INFO_FOR: *[^/]*(/.*)")


def rewrite(request: str, reply: str, change: Change) -> str:
    argv = [] if request.startswith("GET ") else shlex.split(request)
    if groups := _slurm_fields(argv):
        return _table(reply, groups, change)
    if "-P" in argv and "-o" in argv[:-1]:
        names = argv[argv.index("-o") + 1].split(",")
        return _table(reply, [(names, "")], change)
    if reply.lstrip().startswith("<") or "-xml" in argv:
        return _xml(reply, change)
    if not argv or "-json" in argv:
        return _json(reply, change)
    return _lines(reply, change)


def _slurm_fields(argv: list[str]) -> list[tuple[list[str], str]]:
    """Runs of fields that bars separate, each with the token that ends it."""
    token = next((word[12:] for word in argv if word.startswith("--delimiter=")), None)
    if token and "-o" in argv[:-1]:
        return [([name], token) for name in argv[argv.index("-o") + 1].split(",")]
    groups, names = [], []
    for field in argv[argv.index("-O") + 1].split(",") if "-O" in argv[:-1] else ():
        name, _, suffix = field.partition(":")
        names.append(name)
        if _TOKEN.fullmatch(suffix):
            groups.append((names, suffix))
            names = []
    return groups


def _table(reply: str, groups: list[tuple[list[str], str]], change: Change) -> str:
    ending = groups[-1][1] + "\n"
    inner = "|".join({token for _, token in groups[:-1]}) or "(?!)"

    def record(text: str) -> str:
        parts = re.split(f"({inner})", text)
        runs = list(zip(parts[::2], groups, strict=False))
        # Only the first field of a run is free text, which may hold a bar.
        values = [part.rsplit("|", len(names) - 1) for part, (names, _) in runs]
        if len(parts[::2]) != len(groups) or any(
            len(found) != len(names) for found, (names, _) in zip(values, groups, strict=True)
        ):
            parts[::2] = [change(GARBLED, part) for part in parts[::2]]
        else:
            parts[::2] = [
                "|".join(map(change, names, found))
                for found, (names, _) in zip(values, groups, strict=True)
            ]
        return "".join(parts)

    # A field that begins with a newline looks like the end of its record.
    records: list[str] = []
    for piece in reply.split(ending):
        joined = records[-1] + ending + piece if records and piece else ""
        if groups[-1][1] in inner.split("|") and 0 < len(re.findall(inner, joined)) < len(groups):
            records[-1] = joined
        else:
            records.append(piece)
    return ending.join(record(text) if text else "" for text in records)


def _splice(found: re.Match[str], group: str | int, new: str) -> str:
    text, start = found[0], found.start()
    return text[: found.start(group) - start] + new + text[found.end(group) - start :]


def _json(reply: str, change: Change) -> str:
    def replace(found: re.Match[str]) -> str:
        group = next((name for name in ("setting", "value", "item") if found[name]), None)
        if group is None:
            return found[0]
        try:
            value = json.loads(f'"{found[group]}"', strict=False)
        except ValueError:
            value = found[group]
        new = change(found["property"] or found["key"] or "", value)
        return found[0] if new == value else _splice(found, group, json.dumps(new)[1:-1])

    start = re.search(r'[\[{"]|\Z', reply)  # a site's wrapper may print something first
    split = start.start() if start else 0
    return change("", reply[:split]) + _JSON.sub(replace, reply[split:])


def _xml(reply: str, change: Change) -> str:
    def attribute(found: re.Match[str]) -> str:
        return found[0] if found[1].startswith("xmlns") else _splice(found, 2, change("", found[2]))

    def replace(found: re.Match[str]) -> str:
        value = html.unescape(found["text"])
        new = change(found["tag"], value)
        attributes = re.sub(r"""([\w:]+)=["']([^"']*)""", attribute, found["attributes"])
        return f"<{found['tag']}{attributes}>{found['text'] if new == value else escape(new)}"

    return _XML.sub(replace, reply)


def _lines(reply: str, change: Change) -> str:
    lines, column = [], None
    for line in reply.split("\n"):
        words = list(re.finditer(r"\S+", line))
        heading = [word[0] for word in words]
        if not words:
            column = None
        if "USER/GROUP" in heading or ("ADMIN" in heading and "CLUSTER_NAME" in heading):
            column = heading.index("USER/GROUP" if "USER/GROUP" in heading else "ADMIN")
        elif found := _LISTS.fullmatch(line):
            group = found.lastindex or 0
            line = _splice(found, group, change(NAMES, found[group]))
        elif column is not None and column < len(words):
            start, end = words[column].span()
            line = line[:start] + change(NAMES, line[start:end]) + line[end:]
        else:
            line = "\t".join(_named(part, change) for part in line.split("\t"))
        lines.append(line)
    return "\n".join(lines)


def _named(text: str, change: Change) -> str:
    if found := _ASSIGNMENT.fullmatch(text) or _PAIR.fullmatch(text):
        value = change(found["name"], found["value"])
        # What was taken for a field's name may be a table's first column.
        return change("", found["name"]) + text[found.end("name") : found.start("value")] + value
    return change("", text)

"""Reads the settings file by the schema's types, so that YAML never guesses one.

Left to itself YAML reads the user `no` as false, the queue `1.10` as 1.1 and `12:30` as 750.
"""

import difflib
import os
import re
from pathlib import Path
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

import msgspec
import yaml
from msgspec import inspect

from jobglass.errors import JobglassError
from jobglass.settings.schema import Settings
from jobglass.settings.values import Duration, split_address

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000  # aliases could otherwise multiply a small file without end

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MERGE, _NULL = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:null"


def load_settings(path: str | Path) -> Settings:
    path = Path(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise JobglassError(f"{path}: larger than 1 MiB, so not a settings file")
        root = yaml.compose(content, yaml.SafeLoader)
        # As a failed save leaves it. The defaults would drop its limits, such as own_jobs_only.
        if root is None and b"#" not in content:
            raise JobglassError(
                f"{path} is empty; restore it, or write a new one with `jobglass init --force`"
            )
        if root is None:
            return Settings()
        settings: Settings = _Reader(path).read(root, inspect.type_info(Settings), "")
    except OSError as error:
        raise JobglassError(f"cannot read {path}: {error.strerror}") from None
    except yaml.reader.ReaderError as error:
        raise JobglassError(f"{path}: not plain UTF-8 text, at byte {error.position}") from None
    except yaml.MarkedYAMLError as error:
        raise JobglassError(_syntax_message(path, error)) from None
    except RecursionError:
        raise JobglassError(f"{path}: nested too deeply") from None
    return settings


def data_dir(settings: Settings) -> Path:
    if settings.data_dir:
        return Path(settings.data_dir)
    return Path("/var/lib/jobglass") if os.geteuid() == 0 else Path.home() / ".local/state/jobglass"


def local_url(settings: Settings) -> str:
    """The server's address from its own machine."""
    host, port = split_address(settings.listen)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if settings.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def public_url(settings: Settings) -> str:
    return (settings.public_url or local_url(settings)).rstrip("/")


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or "not YAML"
    mark = error.problem_mark
    # The parser stumbles only some lines after such a space, which nobody can see.
    if unseen := re.search("^[^#\n]*?(^|[:-]) *\xa0", (mark and mark.buffer) or "", re.MULTILINE):
        line = unseen.string.count("\n", 0, unseen.end()) + 1
        return f"{path}, line {line}: a no-break space, as from a web page; type a plain one"
    if "'`'" in problem:
        problem = "a backquote; remove the ``` lines that came with a copied example"
    elif "'\\t'" in problem:
        problem = "a tab; YAML is indented and separated with spaces"
    elif "'@'" in problem:
        problem = 'a value that starts with @ needs quotes, as in "@group"'
    elif "escape" in problem:
        problem += "; put a value with a backslash in single quotes"
    elif "block end" in problem or "mapping values" in problem:
        problem += "; check the indentation, and that a space follows each colon"
    return f"{path}, line {mark.line + 1}: {problem}" if mark else f"{path}: {problem}"


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = 0

    def fail(self, node: yaml.Node, key: str, message: str) -> NoReturn:
        where = f"{self._path}, line {node.start_mark.line + 1}"
        raise JobglassError(f"{where}: {key}: {message}" if key else f"{where}: {message}")

    def read(self, node: yaml.Node, kind: inspect.Type, key: str) -> Any:
        self._count(node)
        if isinstance(kind, inspect.UnionType):  # X | None
            if node.tag == _NULL:
                return None
            kind = next(part for part in kind.types if not isinstance(part, inspect.NoneType))
        if isinstance(kind, inspect.StructType):
            return self._struct(node, kind, key)
        if isinstance(kind, inspect.DictType):
            return {
                self.read(name, kind.key_type, key): self.read(
                    value, kind.value_type, f"{key}.{name.value}"
                )
                for name, value in self._pairs(node, key)
            }
        if isinstance(kind, inspect.VarTupleType):
            return self._list(node, kind.item_type, key)
        if not isinstance(node, yaml.ScalarNode):
            self.fail(node, key, "expected a single value")
        if not node.style and node.end_mark.line > node.start_mark.line:  # YAML would join them
            self.fail(node, key, "runs on into the next line; check its indentation, or a comma")
        try:
            return self._scalar(node, kind)
        except ValueError as error:
            # An address may hold a password, so it is not repeated.
            found = "" if "@" in node.value else f", but found {node.value[:80]!r}"
            self.fail(node, key, f"expected {error}{found}")

    def _count(self, node: yaml.Node) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            self.fail(node, "", f"more than {MAX_VALUES:,} values")

    def _pairs(self, node: yaml.Node, key: str) -> list[tuple[yaml.Node, yaml.Node]]:
        self._count(node)
        if node.tag == _NULL:
            return []
        if not isinstance(node, yaml.MappingNode):
            self.fail(node, key, "expected `key: value` pairs, with a space after each colon")
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                self.fail(name, key, "expected a plain key")
            if name.tag == _MERGE:
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = {pair[0].value: pair for pair in self._pairs(other, key)} | merged
            elif name.value in own:
                first = own[name.value][0].start_mark.line + 1
                self.fail(name, key, f"{name.value} is already set on line {first}")
            else:
                own[name.value] = (name, value)
        return list((merged | own).values())

    def _struct(self, node: yaml.Node, kind: inspect.StructType, key: str) -> Any:
        fields = {field.name: field for field in kind.fields}
        values = {}
        for name, value in self._pairs(node, key):
            inner = f"{key}.{name.value}" if key else name.value
            if name.value not in fields:
                self.fail(name, inner, _unknown_key(name.value, list(fields)))
            values[name.value] = self.read(value, fields[name.value].type, inner)
        for field in kind.fields:
            if field.required and field.name not in values:
                self.fail(node, key, f"{field.name} is missing")
        try:
            return kind.cls(**values)
        except ValueError as error:
            self.fail(node, key, str(error))

    def _list(self, node: yaml.Node, kind: inspect.Type, key: str) -> tuple[Any, ...]:
        if isinstance(node, yaml.SequenceNode):
            return tuple(self.read(item, kind, f"{key}[{i}]") for i, item in enumerate(node.value))
        if node.tag == _NULL:
            return ()
        if isinstance(node, yaml.MappingNode):
            self.fail(node, key, "expected a list; start each entry with a dash")
        if re.search(r"[,\s]|^-", node.value):  # several values, which must not pass for one
            self.fail(node, key, "expected a list, such as [first, second]")
        return (self.read(node, kind, key),)

    def _scalar(self, node: yaml.ScalarNode, kind: inspect.Type) -> Any:
        text: str = node.value
        marks: dict[str, Any] = {}
        if isinstance(kind, inspect.Metadata):
            marks, kind = kind.extra or {}, kind.type
        if node.tag.startswith("!") or (not text and (node.tag == _NULL or marks)):
            raise ValueError("a value")
        if re.search("^[“”‘’]|[\0\xa0\u200b\ufeff\ud800-\udfff]", text):
            raise ValueError("plain text, without curly quotes or invisible characters")
        if isinstance(kind, inspect.CustomType):
            return Duration.parse(text)
        if isinstance(kind, inspect.BoolType):
            if text.lower() not in _BOOLEANS:
                raise ValueError("true or false")
            return _BOOLEANS[text.lower()]
        if isinstance(kind, inspect.LiteralType):
            if text not in kind.values:
                raise ValueError("one of " + ", ".join(map(str, kind.values)))
        elif isinstance(kind, inspect.IntType | inspect.FloatType):
            return _number(text, kind, marks.get("expected", "a number"))
        elif isinstance(kind, inspect.StrType) and not re.search(kind.pattern or "", text):
            raise ValueError(marks["expected"])
        return self._marked(text, marks.get("kind"))

    def _marked(self, text: str, mark: str | None) -> str:
        if mark == "address":
            split_address(text)
        elif mark == "pattern":
            try:
                re.compile(text)
            except (re.error, OverflowError) as error:
                raise ValueError(f"a regular expression ({error})") from None
        elif mark == "zone":
            try:
                ZoneInfo(text)
            except (KeyError, ValueError, OSError):
                raise ValueError("a time zone such as Europe/Berlin") from None
        elif mark == "path":
            if re.search(r"\$[{A-Za-z_]", text):
                raise ValueError("a path written out, since variables are not expanded")
            try:
                return str(self._path.absolute().parent / Path(text).expanduser())
            except RuntimeError:
                raise ValueError("a path in an existing user's home") from None
        return text


def _number(text: str, kind: inspect.IntType | inspect.FloatType, expected: str) -> float:
    whole = isinstance(kind, inspect.IntType)
    try:
        number = int(text) if whole else float(text)
    except ValueError:
        raise ValueError(expected) from None
    if not (kind.ge or 0) <= number <= (1e15 if kind.le is None else kind.le):
        raise ValueError(expected)
    return number


def _unknown_key(name: str, known: list[str]) -> str:
    if "\xa0" in name:
        return "holds a no-break space, as from a web page; type a plain one"
    if ":" in name:
        return "not a setting; a space must follow the colon"
    if name in ("token", "password"):
        return f"secrets stay out of this file; use {name}_file"
    for section in msgspec.structs.fields(Settings):
        if name not in known and name in getattr(section.type, "__struct_fields__", ()):
            return f"not a setting here; it belongs under {section.name}"
    if close := difflib.get_close_matches(name.lower(), known, 1):
        return f"not a setting; did you mean {close[0]}?"
    return "not a setting; expected one of " + ", ".join(known)

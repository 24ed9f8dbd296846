"""The reference for settings, from the text under each field of the schema."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import get_args

from msgspec import NODEFAULT, Struct
from msgspec.structs import FieldInfo, fields

from jobglass.reference.layout import GENERATED, page, table
from jobglass.settings import Settings

_TOP = f"""# Settings

One YAML file of at most 1 MiB, named by `--config` or `$JOBGLASS_CONFIG`; `jobglass init` writes
one. A duration has a unit: `30s`, `5m`, `1h30m`, `7d`. A relative path starts at the file's
folder. A mistake is reported with its line and key. A file of comments alone gives the defaults.
An empty one is refused, since that is what a failed save leaves. Restart the server after a change.
{GENERATED}"""


def markdown() -> str:
    return page(_TOP, *_sections(Settings, ""))


def _sections(kind: type[Struct], prefix: str) -> Iterator[str]:
    texts = _field_texts(kind)
    inner = {field.name: found for field in fields(kind) if (found := _section_in(field))}
    if prefix:
        yield f"## `{prefix.rstrip('.')}`\n\n{inspect.getdoc(kind)}"
    plain = (field for field in fields(kind) if field.name not in inner)
    rows = ((f"`{field.name}`", _default(field), texts[field.name]) for field in plain)
    yield table(("Key", "Default", "Meaning"), rows)
    for field in fields(kind):
        if field.name in inner:
            mark = "[]" if field.default == () else ""
            yield from _sections(inner[field.name], f"{prefix}{field.name}{mark}.")


def _section_in(field: FieldInfo) -> type[Struct] | None:
    parts = (field.type, *get_args(field.type))
    return next((p for p in parts if isinstance(p, type) and issubclass(p, Struct)), None)


def _default(field: FieldInfo) -> str:
    if field.required:
        return "required"
    if field.default in (None, (), NODEFAULT):
        return ""
    return f"`{str(field.default).lower() if isinstance(field.default, bool) else field.default}`"


def _field_texts(kind: type[Struct]) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    texts = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                texts[name] = text
    return texts

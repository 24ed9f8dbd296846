"""The fields that a panel shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jobglass_dashboards.kit.formats import TEXT, Format, Json
from jobglass_dashboards.kit.links import Link

LINKED_FIELD = re.compile(r"(?<=\$\{__data\.fields\.)\w+")


@dataclass(frozen=True)
class Column:
    """A field of an API row; in a Prometheus table, a label or "Value"."""

    field: str
    title: str = ""
    format: Format = TEXT
    width: int | None = None  # pixels; columns without one share what is left
    link: Link | None = None
    grow: bool = False  # `width` is then the least, and it takes a share too
    hidden: bool = False
    wrap: bool = False
    help: str | None = None
    selector: str | None = None  # the API's field, to show one twice under different names

    def override(self, in_table: bool) -> Json:
        properties: Json = {"displayName": self.title or None, **self.format.config()}
        properties["description"] = self.help
        properties["links"] = [self.link] if self.link else None
        if in_table:
            properties["custom.minWidth" if self.grow else "custom.width"] = self.width
            properties["custom.cellOptions"] = self.format.cell
        # Grafana 11.6 reads the first of each pair, and later releases the second.
        if in_table and self.wrap:
            cell = self.format.cell or {"type": "auto"}
            properties |= {"custom.cellOptions": cell | {"wrapText": True}, "custom.wrapText": True}
        if in_table and self.hidden:
            properties |= {"custom.hidden": True, "custom.hideFrom.viz": True}
        return override(self.field, properties)


def override(name: str, properties: Json, matcher: str = "byName") -> Json:
    return {
        "matcher": {"id": matcher, "options": name},
        "properties": [{"id": k, "value": v} for k, v in properties.items() if v is not None],
    }


def with_link_fields(columns: Sequence[Column]) -> list[Column]:
    """Adds a hidden column for each field that a link needs.

    A link gets a field's displayed text, so a field shown with a format is fetched again, plain.
    """
    shown = {column.field: column for column in columns}
    extra: dict[str, Column] = {}

    def plain(match: re.Match[str]) -> str:
        field = match[0]
        if field in shown and shown[field].format == TEXT:
            return field
        name = f"{field}_raw" if field in shown else field
        extra[name] = Column(name, hidden=True, selector=field)
        return name

    linked = [
        replace(c, link=replace(c.link, url=LINKED_FIELD.sub(plain, c.link.url))) if c.link else c
        for c in columns
    ]
    return [*linked, *extra.values()]

"""A record's properties. Every value is text, and empty text means unset."""

import re

import msgspec

from jobglass.model.hosts import join_hosts


class _Property(msgspec.Struct, rename="pascal", gc=False):
    name: str
    value: str | None = None


class _Object(msgspec.Struct, rename="pascal", gc=False):
    properties: list[_Property]


_DECODER = msgspec.json.Decoder(_Object | list[_Property])
_ID = re.compile(rb'"Id"\s*,\s*"Value"\s*:\s*"([0-9]{1,10})"')
_CORE = re.compile(r"(?<![^\s,;:])([^\s,;:]+)[\s,:]+([0-9]+)(?![^\s,;])")


class Row(dict[str, str]):
    """Errors name the property and never its value, which may be private."""

    @classmethod
    def parse(cls, raw: msgspec.Raw | bytes) -> "Row":
        """An item of a list has a wrapper that an item asked for alone has not."""
        found = _DECODER.decode(raw)
        properties = found.properties if isinstance(found, _Object) else found
        return cls((each.name, each.value) for each in properties if each.value)

    def __missing__(self, name: str) -> str:
        return ""

    def required(self, name: str) -> str:
        if not self[name].strip():
            raise ValueError(f"{name} is missing")
        return self[name]

    def number(self, name: str) -> int | None:
        if name not in self:
            return None
        if not re.fullmatch(r"-?[0-9]{1,10}", self[name]):
            raise ValueError(f"{name} is not a whole number")
        return int(self[name])

    def positive(self, name: str) -> int | None:
        return max(0, self.number(name) or 0) or None

    def flag(self, name: str) -> bool | None:
        return {"true": True, "false": False}.get(self[name].lower())

    def names(self, name: str) -> list[str]:
        return [part.strip() for part in self[name].split(",") if part.strip()]

    def hosts(self, name: str) -> str | None:
        """In capitals, as HPC Pack lists its nodes however a job spelt them."""
        return join_hosts(re.findall(r"[\w.-]+", self[name].upper()))

    def time_limit(self) -> int | None:
        return None if self.flag("HasRuntime") is False else self.positive("RuntimeSeconds")

    def cores(self) -> set[tuple[str, str]]:
        """A task's cores, which are listed as pairs: NODE1 0 NODE1 1."""
        return set(_CORE.findall(self["AllocatedCoreIds"].upper()))


def id_in(raw: msgspec.Raw) -> str | None:
    """A job's id, from a record that may be otherwise unreadable."""
    return found[1].decode() if (found := _ID.search(bytes(raw))) else None

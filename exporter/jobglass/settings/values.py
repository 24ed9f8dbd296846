"""Kinds of value that settings hold, each with its own check."""

import re
from typing import Annotated, Self

from msgspec import Meta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"(\d+(?:\.\d+)?) *(ms|[smhdw])"


class Duration(float):
    """Seconds, written as 30s, 5m, 1h30m or 7d."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if text == "0":
            return cls(0)
        if not re.fullmatch(f"({_PART} *)+", text):
            raise ValueError("a duration with its unit, such as 30s, 5m, 12h or 7d")
        seconds = sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, text))
        if seconds > 1000 * 365 * 86400:
            raise ValueError("a duration of at most a thousand years")
        return cls(seconds)

    def __str__(self) -> str:
        for unit in "dhm":
            if self and self % _UNITS[unit] == 0:
                return f"{self / _UNITS[unit]:.15g}{unit}"
        return f"{float(self):.15g}s"


def split_address(text: str) -> tuple[str, int]:
    """HOST:PORT, with an IPv6 host in brackets."""
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", text)
    if not match or int(match[3]) > 65535:
        raise ValueError("HOST:PORT, such as 127.0.0.1:9750")
    return match[1] or match[2], int(match[3])


def _matching(pattern: str, expected: str) -> Meta:
    return Meta(pattern=rf"\A(?:{pattern})\Z", extra={"expected": expected})


Name = Annotated[str, _matching(r"[A-Za-z0-9][\w.-]{0,62}", "a name of letters, digits and _ . -")]
Url = Annotated[
    str, _matching(r"https?://[^\s/@?#]+(/[^\s?#]*)?", "an http(s) address without a password")
]
Member = Annotated[str, _matching(r"@.+|[^\s,;]+", "one user or @group; put commas between them")]
Fraction = Annotated[float, Meta(ge=0, le=1, extra={"expected": "a number from 0 to 1"})]
Amount = Annotated[float, Meta(ge=0, le=1e15, extra={"expected": "a number, 0 or more"})]
Count = Annotated[int, Meta(ge=0, extra={"expected": "a whole number, 0 or more"})]
Port = Annotated[int, Meta(ge=1, le=65535, extra={"expected": "a port from 1 to 65535"})]
# The loader checks these three by their marks.
Address = Annotated[str, Meta(extra={"kind": "address"})]
Pattern = Annotated[str, Meta(extra={"kind": "pattern"})]
Zone = Annotated[str, Meta(extra={"kind": "zone"})]
# Relative to the settings file.
FilePath = Annotated[str, Meta(extra={"kind": "path"})]

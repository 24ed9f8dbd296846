"""Times in UTC, written in a .NET pattern that follows the head node's regional settings."""

import re
from datetime import UTC, datetime

from jobglass.errors import SourceError

DEFAULT_PATTERN = "M/d/yyyy h:mm:ss tt"

_TOKEN = re.compile(r"'[^']*'|\\.|([A-Za-z])\1*|.", re.DOTALL)
_NUMBERS = {"y": "year", "M": "month", "d": "day", "h": "hour", "H": "hour"}
_NUMBERS |= {"m": "minute", "s": "second"}
_SEPARATORS = {"/": "[/.-]", ":": "[:.]"}  # each stands for the region's own
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_AFTERNOON = {
    "am": 0,
    "pm": 12,
    "上午": 0,
    "下午": 12,
    "午前": 0,
    "午後": 12,
    "오전": 0,
    "오후": 12,
}


class TimeFormat:
    def __init__(self, pattern: str = DEFAULT_PATTERN) -> None:
        self._pattern = pattern
        self._tokens = [found[0] for found in _TOKEN.finditer(pattern[:100])]
        letters = "".join(token[0] for token in self._tokens).replace("H", "h")
        if letters.count("t") > 1 or any(letters.count(letter) != 1 for letter in "yMdhms"):
            raise SourceError(f"HPC Pack's time format, {pattern[:100]!r}, is not understood")
        self._regex = re.compile("".join(map(_regex, self._tokens)))

    def parse(self, text: str) -> int | None:
        """None for the ways of saying never: no text, year 1, 1753 or 9999."""
        if not text:
            return None
        found = self._regex.fullmatch(text)
        if not found:
            raise ValueError(f"a time is not in the form {self._pattern}")
        parts = {name: found[name] for name in set(_NUMBERS.values())}
        if not parts["month"].isdigit():
            if parts["month"].lower() not in _MONTHS:
                raise ValueError("a time has a month's name that is not English")
            parts["month"] = str(_MONTHS.index(parts["month"].lower()) + 1)
        numbers = {name: int(value) for name, value in parts.items()}
        if len(parts["year"]) == 2:
            numbers["year"] += 2000
        if half := re.sub(r"[.\s]", "", found.groupdict().get("half") or "").lower():
            if half not in _AFTERNOON:
                raise ValueError("a time has an unfamiliar word for morning or afternoon")
            numbers["hour"] = numbers["hour"] % 12 + _AFTERNOON[half]
        if not 2000 < numbers["year"] < 2100:
            return None
        return int(datetime(**numbers, tzinfo=UTC).timestamp())

    def write(self, time: int) -> str:
        """For a filter: the date in the server's order, and a 24-hour clock."""
        moment = datetime.fromtimestamp(max(0, time), UTC)
        codes = {"y": "%Y", "M": "%m", "d": "%d"}
        date = "/".join(codes[token[0]] for token in self._tokens if token[0] in codes)
        return moment.strftime(f"{date} %H:%M:%S")


def _regex(token: str) -> str:
    if token == "MMM":
        return "(?P<month>[A-Za-z]{3})"
    if token[0] in _NUMBERS:
        return f"(?P<{_NUMBERS[token[0]]}>[0-9]{{1,4}})"
    if token[0] == "t":
        return r"(?P<half>\D{0,8}?)"
    if token[0] in "fF":
        return "[0-9]*"
    if token.isspace():
        return r"\s*"
    return _SEPARATORS.get(token) or re.escape(token.strip("'").removeprefix("\\"))

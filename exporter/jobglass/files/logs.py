"""Reads a page of a log from its end, in constant memory. Standard library only."""

from __future__ import annotations

import io
import re
import time
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

PAGE_LINES = 1000
MAX_PAGE_LINES = 10_000
MAX_LINE_BYTES = 4096  # shown of one line
MAX_PAGE_BYTES = 4 << 20
SEARCH_SECONDS = 5.0
BLOCK_BYTES = 1 << 20
LONGEST_LINE_BYTES = 128 << 20  # how far back a page without a search looks for a line's start
BINARY = "[binary data]"

_CLEARED = re.compile(rb"(?:\r(?:\x1b\[[0-9;?]{0,8}[A-Za-z]){1,4}){1,2}\Z")
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
# Control characters, and those that make text display in another order than it is stored.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffd]")


class Line(NamedTuple):
    offset: int  # of its first byte in the file
    text: str


class LogPage(NamedTuple):
    lines: list[Line]  # oldest first
    size: int  # of the file
    older: int | None  # `before` for the page above this one; None at the start of the file
    cut_short: bool  # the time ran out before the page was full


def read_page(
    file: BinaryIO,
    *,
    before: int | None = None,
    limit: int = PAGE_LINES,
    page: int = 1,
    search: str = "",
    pattern: str | None = None,
    seconds: float = SEARCH_SECONDS,
) -> LogPage:
    """The last `limit` lines before the byte `before`, or with `page`, the lines above those.

    Lines must hold the text `search` (in any case) and match the regular expression `pattern`,
    where those are given. `pattern` must never come from a viewer.
    """
    size = file.seek(0, io.SEEK_END)
    limit = max(1, min(limit, MAX_PAGE_LINES))
    scan = _Scan(file, size if before is None else min(before, size), search, pattern, seconds)
    lines: list[Line] = []
    room = MAX_PAGE_BYTES
    for offset, raw, length in scan.lines():
        lines.append(Line(offset, display(raw, scan.needle, length) if page <= 1 else ""))
        room -= min(len(raw), MAX_LINE_BYTES)
        if len(lines) == limit or room <= 0:
            if page <= 1:
                return LogPage(lines[::-1], size, offset or None, False)
            lines, room, page = [], MAX_PAGE_BYTES, page - 1
    return LogPage(lines[::-1] if page <= 1 else [], size, scan.reached or None, scan.cut_short)


def display(raw: bytes, needle: bytes = b"", length: str = "") -> str:
    """One line as a terminal would have left it, cut to a readable size around `needle`.

    `length` is that of the whole line, in words, when `raw` is only a piece of it.
    """
    raw = raw.rstrip(b"\r")
    if raw.startswith(b"\0" * 16):  # the hole left where a file was cut back under its writer
        rest = display(raw.lstrip(b"\0"), needle).removeprefix(BINARY).lstrip()
        return f"{BINARY} {rest}".rstrip()
    found = _fold(raw, needle).rfind(needle) if needle else -1
    if b"\r" in raw and b"\0" not in raw:
        # A progress bar: show its last state, or the one that was searched for.
        drawn = len(_CLEARED.sub(b"", raw)) if found < 0 else found
        start = raw.rfind(b"\r", 0, drawn) + 1
        raw, found, length = raw[start:].partition(b"\r")[0], found - start, ""
    note = ""
    if len(raw) > MAX_LINE_BYTES or length:
        note = f" … [part of a line of {length or format(len(raw), ',')} bytes]"
        first = max(0, found - MAX_LINE_BYTES // 2)
        raw = raw[first : first + MAX_LINE_BYTES]
    text, *after_backspaces = _ESCAPES.sub("", raw.decode("utf-8-sig", "replace")).split("\b")
    for part in after_backspaces:
        text = text[:-1] + part
    text, odd = _UNPRINTABLE.subn("\ufffd", text)
    binary = odd > 8 and odd > len(text) * 0.3 and (not needle or found < 0)
    return (BINARY if binary else text) + note


def _plain(piece: bytes) -> bool:
    """Neither a progress bar nor text that follows a hole."""
    after_hole = piece.startswith(b"\0") and piece.strip(b"\0")
    return not after_hole and b"\r" not in piece.rstrip(b"\r")


def _fold(data: bytes, needle: bytes) -> bytes:
    """Lower case, with every byte left at its offset."""
    if not needle.isascii() and not data.isascii():
        folded = data.decode(errors="surrogateescape").lower().encode(errors="surrogateescape")
        if len(folded) == len(data):
            return folded
    return data.lower()


class _Scan:
    """Walks a file backwards. It searches whole blocks, which is far quicker than line by line."""

    def __init__(
        self, file: BinaryIO, end: int, search: str, pattern: str | None, seconds: float
    ) -> None:
        typed = search.encode(errors="replace")
        self.needle = _fold(typed, typed)
        self.reached = max(0, end)  # everything from here on has been looked at
        self.cut_short = False
        self._file = file
        self._pattern = re.compile(pattern.encode(), re.MULTILINE) if pattern else None
        self._deadline = time.monotonic() + seconds

    def lines(self) -> Iterator[tuple[int, bytes, str]]:
        """The matching lines, last first: offset, bytes, and the length if they are only part."""
        while self.reached and not self.cut_short:
            start, block = self._block(self.reached)
            skip = block.find(b"\n", 0, len(block) - 1) + 1 if start else 0
            if not block:  # the file was cut back while it was being read
                self.reached = 0
            elif start and not skip:
                line, whole = self._long_line(self.reached - block.endswith(b"\n"))
                if line:
                    yield line
                if not whole:
                    return
            else:
                self.reached = start + skip
                for offset, raw in self._matches(block[skip:]):
                    yield self.reached + offset, raw, ""
            self._mind_the_time()

    def _block(self, end: int, overlap: int = 0) -> tuple[int, bytes]:
        start = max(0, end - BLOCK_BYTES)
        self._file.seek(start)
        return start, self._file.read(end - start + overlap)

    def _mind_the_time(self) -> None:
        self.cut_short = self.reached > 0 and time.monotonic() > self._deadline

    def _matches(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        if self._pattern and not self._pattern.search(block):
            return
        folded = _fold(block, self.needle) if self.needle else block
        end = len(block) - block.endswith(b"\n")
        while end >= 0 and (found := folded.rfind(self.needle, 0, end)) >= 0:
            start = block.rfind(b"\n", 0, found) + 1
            stop = block.find(b"\n", found, end)
            line = block[start : end if stop < 0 else stop]
            if not self._pattern or self._pattern.search(line):
                yield start, line
            end = start - 1

    def _long_line(self, end: int) -> tuple[tuple[int, bytes, str] | None, bool]:
        """Passes over a line longer than a block, keeping one piece of it if it matches.

        Also says whether the line's start was reached.
        """
        self.reached, kept, whole = end, None, False
        searching = bool(self.needle or self._pattern)
        while not whole and not self.cut_short:
            if not searching and end - self.reached >= LONGEST_LINE_BYTES:
                break
            start, piece = self._block(self.reached, min(len(self.needle), end - self.reached))
            skip = piece.rfind(b"\n") + 1
            self.reached, piece, whole = start + skip, piece[skip:], skip > 0 or not start
            if searching:
                kept = kept or next((raw for _, raw in self._matches(piece)), None)
            elif kept is None or (whole and piece and _plain(kept)):
                kept = piece  # of a plain line, the start says most
            self._mind_the_time()
        length = f"{'' if whole else 'over '}{end - self.reached:,}"
        return None if kept is None else (self.reached, kept, length), whole

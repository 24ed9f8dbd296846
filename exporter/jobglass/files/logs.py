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
    search: str = "",
    pattern: str | None = None,
    seconds: float = SEARCH_SECONDS,
) -> LogPage:
    """The last `limit` lines that end before the byte `before`.

    Lines must hold the text `search` (ignoring case, in ASCII) and match the regular expression
    `pattern`, where those are given. `pattern` must never come from a viewer.
    """
    size = file.seek(0, io.SEEK_END)
    reached = size if before is None else max(0, min(before, size))
    limit = max(1, min(limit, MAX_PAGE_LINES))
    wanted = _Wanted(search, pattern)
    deadline = time.monotonic() + seconds
    lines: list[Line] = []
    room = MAX_PAGE_BYTES
    for start, block, whole in _blocks(file, reached, wanted.overlap):
        for offset, raw in wanted.lines(block):
            lines.append(Line(start + offset, display(raw, wanted.needle, whole=whole)))
            room -= len(lines[-1].text)
            if len(lines) == limit or room <= 0:
                return LogPage(lines[::-1], size, start + offset or None, False)
        # With nothing to search for, one piece of an endless line is as good as all of it.
        if start and (time.monotonic() > deadline or not (whole or wanted.narrows)):
            return LogPage(lines[::-1], size, start, wanted.narrows)
    return LogPage(lines[::-1], size, None, False)


def display(raw: bytes, needle: bytes = b"", *, whole: bool = True) -> str:
    """One line as a terminal would have left it, cut to a readable length around `needle`."""
    raw = raw.rstrip(b"\r")
    found = raw.lower().rfind(needle) if needle else -1
    if b"\r" in raw:  # a progress bar: show its last state, or the one that was searched for
        start = raw.rfind(b"\r", 0, len(raw) if found < 0 else found) + 1
        raw, found, whole = raw[start:].partition(b"\r")[0], found - start, whole or start > 0
    note = ""
    if len(raw) > MAX_LINE_BYTES or not whole:
        note = f" … [part of a line of {'' if whole else 'over '}{len(raw):,} bytes]"
        first = max(0, found - MAX_LINE_BYTES // 2)
        raw = raw[first : first + MAX_LINE_BYTES]
    text = _ESCAPES.sub("", raw.decode("utf-8-sig", errors="replace"))
    text, odd = _UNPRINTABLE.subn("\ufffd", text.rpartition("\b")[2] or text.rstrip("\b"))
    if odd > 8 and odd > len(text) * 0.3:
        return "[binary data]" + note
    return text + note


class _Wanted:
    """Finds matching lines by searching a whole block, which is far quicker than line by line."""

    def __init__(self, search: str, pattern: str | None) -> None:
        self.needle = search.encode(errors="replace").lower()
        self._pattern = re.compile(pattern.encode(), re.MULTILINE) if pattern else None
        self.narrows = bool(search or pattern)
        self.overlap = min(len(self.needle), BLOCK_BYTES // 2)

    def lines(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        """The matching lines of a block and their offsets, last first."""
        if self._pattern and not self._pattern.search(block):
            return
        folded = block.lower() if self.needle else block
        end = len(block) - block.endswith(b"\n")
        while end >= 0 and (found := folded.rfind(self.needle, 0, end)) >= 0:
            start = block.rfind(b"\n", 0, found) + 1
            stop = block.find(b"\n", found, end)
            line = block[start : end if stop < 0 else stop]
            if not self._pattern or self._pattern.search(line):
                yield start, line
            end = start - 1


def _blocks(file: BinaryIO, end: int, overlap: int) -> Iterator[tuple[int, bytes, bool]]:
    """Runs of whole lines, last first, each with its offset.

    A line longer than a block comes in overlapping pieces, marked as not whole.
    """
    while end > 0:
        start = max(0, end - BLOCK_BYTES)
        file.seek(start)
        block = file.read(end - start)
        if not block:  # the file was cut back while it was being read
            return
        skip = block.find(b"\n", 0, len(block) - 1) + 1 if start else 0
        whole = not start or skip > 0
        yield start + skip, block[skip:], whole
        end = start + (skip if whole else overlap)

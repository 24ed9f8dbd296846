"""Follows a growing file of lines, in bounded pages, across rotation and restarts.

A place is an offset with a checksum of the bytes before it. That finds the same content again
after the file is renamed, copied and truncated, or compressed, and notices when it is replaced.
"""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from jobglass.errors import SourceError

PAGE_BYTES = 2 << 20
MAX_LINE_BYTES = 1 << 20
MARK_BYTES = 1024
DISORDER_SECONDS = 86400  # how far out of time order a line may be written


class Place(NamedTuple):
    """Four whole numbers, so that it can be stored as it is."""

    inode: int
    offset: int
    mark: int
    modified: int  # the file's, in nanoseconds, for when the content is found nowhere


@dataclass(frozen=True)
class Lines:
    lines: list[bytes]  # whole lines, without their ends; one past MAX_LINE_BYTES is cut
    place: Place  # where the next page begins
    more: bool


class _File(NamedTuple):
    modified: int
    inode: int
    path: Path


def exists(path: Path) -> bool:
    """Whether the file, or a rotated copy of it, is there."""
    return bool(_generations(path))


def first_place(path: Path, since: int, time_of: Callable[[bytes], int | None]) -> Place:
    """A place at or before the first line from `since`, found without reading the whole file."""
    with _reading(path):
        files = _existing_generations(path)
        file = next((file for file in files if file.modified >= since * 10**9), files[-1])
        with _open(file) as stream:
            low, high = 0, 0 if file.path.suffix == ".gz" else file.path.stat().st_size
            while high - low > PAGE_BYTES:
                middle = (low + high) // 2
                stream.seek(middle)
                stream.readline(MAX_LINE_BYTES)
                line_start = stream.tell()
                times = (time_of(stream.readline(MAX_LINE_BYTES).rstrip()) for _ in range(100))
                time = next(filter(None, times), since)
                if time < since - DISORDER_SECONDS:
                    low = line_start
                else:
                    high = middle
            return _place(file, stream, low)


def read_lines(path: Path, place: Place, page_bytes: int = PAGE_BYTES) -> Lines:
    """The whole lines after `place`. A line that is still being written waits for its end."""
    with _reading(path):
        files = _existing_generations(path)
        file, offset = _find(files, place)
        newer = files[files.index(file) + 1 :]
        lines = []
        with _open(file) as stream:
            stream.seek(offset)
            page_end = offset + page_bytes
            while offset < page_end:
                line = piece = stream.readline(MAX_LINE_BYTES)
                while len(piece) == MAX_LINE_BYTES and not piece.endswith(b"\n"):
                    piece = stream.readline(MAX_LINE_BYTES)
                if not line or not (piece.endswith(b"\n") or newer):
                    break
                lines.append(line.rstrip(b"\r\n"))
                offset = stream.tell()
            if offset >= page_end or not newer:
                return Lines(lines, _place(file, stream, offset), more=offset >= page_end)
        return Lines(lines, Place(newer[0].inode, 0, 0, newer[0].modified), more=True)


def _generations(path: Path) -> list[_File]:
    """The rotated copies (name.0, name-20250101.gz), oldest first, and then the file itself."""
    names = re.compile(re.escape(path.name) + r"([._-]\d[\d._-]*)?(\.gz)?")
    files = []
    for found in sorted(path.parent.glob("*"), reverse=True):
        if names.fullmatch(found.name) and found.is_file():
            status = found.stat()
            files.append(_File(status.st_mtime_ns, status.st_ino, found))
    return sorted(files, key=lambda file: (file.path == path, file.modified))


def _existing_generations(path: Path) -> list[_File]:
    return _generations(path) or [_File(0, path.stat().st_ino, path)]  # stat says what is wrong


def _find(files: list[_File], place: Place) -> tuple[_File, int]:
    written_since = [file for file in files if file.modified >= place.modified]
    same_inode = [file for file in files if file.inode == place.inode]
    for file in same_inode + written_since:
        with _open(file) as stream:
            if _place(file, stream, place.offset).mark == place.mark:
                return file, place.offset
    return (written_since or files[-1:])[0], 0


def _place(file: _File, stream: BinaryIO, offset: int) -> Place:
    size = min(offset, MARK_BYTES)
    stream.seek(offset - size)
    return Place(file.inode, offset, zlib.crc32(stream.read(size)), file.modified)


def _open(file: _File) -> BinaryIO:
    if file.path.suffix == ".gz":
        return cast(BinaryIO, gzip.open(file.path))
    return file.path.open("rb")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise SourceError(f"cannot read {path}: {error}") from None

"""Writes a zip of a job's results as it reads them. It runs in the helper's process."""

from __future__ import annotations

import os
import time
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

from jobglass.files.reader import Refusal, Tree

MAX_ZIP_BYTES = 20 << 30  # before compression
MAX_ZIP_FILES = 200_000
LEFT_OUT = "jobglass-left-out.txt"
_ZIP_EPOCH, _ZIP_END = 315532800, 4354819199  # the times that the format can hold


def chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    """At most `size` bytes, so that a log that is still growing has an end."""
    while size > 0 and (chunk := file.read(min(size, 1 << 20))):
        size -= len(chunk)
        yield chunk


def plan(tree: Tree, paths: list[str]) -> tuple[dict[str, int], list[str]]:
    """The files with their sizes, and a note on each one left out. Refuses past the limits."""
    files: dict[str, int] = {}
    notes, total = [], 0
    for path in paths:
        for name, size in tree.walk(path):
            if isinstance(size, Refusal):
                if name == path:  # asked for by name, so its absence would be a surprise
                    raise size
                notes.append(str(size))
            elif name not in files:
                files[name] = size
                total += size
            if total > MAX_ZIP_BYTES or len(files) + len(notes) > MAX_ZIP_FILES:
                raise Refusal(
                    "too_large",
                    f"A zip may hold {MAX_ZIP_BYTES >> 30} GiB and {MAX_ZIP_FILES:,} files. "
                    "Pick fewer, or download the large ones singly.",
                )
    return files, notes


def write(tree: Tree, base: str, files: dict[str, int], notes: list[str], out: BinaryIO) -> None:
    """Members are named from the folder `base`."""
    taken = {LEFT_OUT}
    with zipfile.ZipFile(out, "w") as archive:
        for name, size in files.items():
            try:
                file = tree.open(name)
            except Refusal as refusal:
                notes.append(str(refusal))
                continue
            info = os.fstat(file.fileno())
            modified = time.gmtime(min(max(info.st_mtime, _ZIP_EPOCH), _ZIP_END))
            # Windows would read a backslash as a folder, and so "..\x" as a way out.
            shown = _text(name.removeprefix(f"{base}/")).replace("\\", "_")
            member = zipfile.ZipInfo(_unique(shown, taken), modified[:6])
            member.file_size = size
            member.external_attr = (info.st_mode & 0o100777) << 16
            member.compress_type = zipfile.ZIP_DEFLATED if size < 64 << 20 else zipfile.ZIP_STORED
            with file, archive.open(member, "w") as target:
                target.writelines(chunks(file, size))
        if notes:
            archive.writestr(LEFT_OUT, _text("\n".join(notes) + "\n"))


def _unique(name: str, taken: set[str]) -> str:
    """Two names can become one in a zip, and unpacking it would then lose a file."""
    unique = f"{name}~{len(taken)}" if name in taken else name
    while unique in taken:
        unique += "~"
    taken.add(unique)
    return unique


def _text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")

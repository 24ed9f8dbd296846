"""Reads the kernel's small files quickly, and keeps count of what could not be read."""

import logging
import os
from collections import Counter
from collections.abc import Callable

log = logging.getLogger(__name__)

REASONS = ("vanished", "unreadable", "malformed")
MAX_FILE_BYTES = 16 * 2**20


def read(path: str) -> bytes:
    """A scrape reads thousands of files, and `open` would triple its cost."""
    file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        content = os.read(file, 8192)
        # Lists of processes come a page at a time, so only a shorter read is the end.
        more = len(content) >= 2048
        while more and len(content) < MAX_FILE_BYTES and (chunk := os.read(file, 2**16)):
            content += chunk
        return content
    finally:
        os.close(file)


def find_number(content: bytes, name: bytes) -> int | None:
    """The number on the line `name 123`, or None if there is no such line."""
    at = (b"\n" + content).find(b"\n" + name)
    if at < 0:
        return None
    words = content[at + len(name) : at + len(name) + 40].split(None, 1)
    return count(words[0] if words else b"")


def number(content: bytes, name: bytes) -> int:
    found = find_number(content, name)
    if found is None:
        raise ValueError(f"no {name.decode().strip()}")
    return found


def count(text: bytes) -> int:
    value = int(text)
    if not 0 <= value < 2**64:
        raise ValueError(f"{value} is not a count")
    return value


class Faults:
    """The lost readings of one source."""

    def __init__(self) -> None:
        self.totals = Counter(dict.fromkeys(REASONS, 0))
        self.clean = True  # since the sampler last set it
        self._logged: set[str] = set()

    def add(self, reason: str, what: object) -> None:
        self.totals[reason] += 1
        if reason == "vanished":  # jobs end all the time
            return
        self.clean = False
        if (text := str(what)) not in self._logged and len(self._logged) < 100:
            self._logged.add(text)
            log.warning("%s: %s", reason, text)

    def folders(self, path: str, wanted: Callable[[str], object] = bool) -> list[os.DirEntry[str]]:
        """The wanted folders in one that need not exist."""
        try:
            with os.scandir(path) as entries:
                return [entry for entry in entries if entry.is_dir() and wanted(entry.name)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.add("unreadable", error)
            return []

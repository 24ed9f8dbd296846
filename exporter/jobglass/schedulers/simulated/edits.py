"""Runs that job control has changed. They are kept in a file, for accounting and restarts."""

from pathlib import Path

import msgspec

from jobglass.errors import SourceError
from jobglass.schedulers.simulated.run import Run

MAX_EDITS = 20_000


class Edits:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: tuple[int, int, int] | None = None
        self._runs: dict[str, Run] = {}

    def read(self) -> dict[str, Run]:
        """By key. It is the same object until the file changes."""
        try:
            status = self._path.stat()
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            if stamp != self._stamp:
                self._runs = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Run])
                self._stamp = stamp
        except FileNotFoundError:
            pass
        except (OSError, msgspec.DecodeError) as error:
            raise SourceError(f"cannot read {self._path}: {error}") from None
        return self._runs

    def add(self, changed: list[Run]) -> None:
        runs = self.read() | {run.key: run for run in changed}
        if len(runs) > MAX_EDITS:
            raise SourceError(f"the simulation keeps at most {MAX_EDITS:,} changed jobs")
        write_whole(self._path, msgspec.json.encode(runs))
        self._runs = runs


def write_whole(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror}") from None

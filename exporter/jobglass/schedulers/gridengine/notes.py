"""What the poller of the queue knows and the readers of accounting need, in other processes."""

import logging
import threading
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from jobglass.schedulers.gridengine.resources import Complexes

MAX_RESCHEDULES = 20_000

log = logging.getLogger(__name__)


class Notes(Struct, frozen=True):
    complexes: Complexes = msgspec.field(default_factory=Complexes)
    # The run id and submission time of each attempt that was seen to be rescheduled.
    reschedules: tuple[tuple[str, int], ...] = ()
    # Each array that has tasks running, with the submission times that they started under.
    array_times: dict[int, frozenset[int]] = {}


class Notebook:
    """A small file. Without it jobs still show, so a failure to keep it is only logged."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()

    def read(self) -> Notes:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Notes)
        except FileNotFoundError:
            return Notes()
        except (OSError, msgspec.DecodeError) as error:
            log.warning("cannot read %s: %s", self._path, error)
            return Notes()

    def add(self, reschedules: tuple[tuple[str, int], ...] = (), **latest: Any) -> None:
        """Appends the reschedules, and replaces the other fields given."""
        with self._lock:
            before = self.read()
            reschedules = (before.reschedules + reschedules)[-MAX_RESCHEDULES:]
            notes = replace(before, reschedules=reschedules, **latest)
            try:
                if notes != before:
                    draft = self._path.with_suffix(".new")
                    draft.write_bytes(msgspec.json.encode(notes))
                    draft.replace(self._path)
            except OSError as error:
                log.warning("cannot write %s: %s", self._path, error)

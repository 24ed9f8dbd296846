"""One step of an installation, planned before any is made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Change:
    verb: Literal["create", "update", "unchanged", "keep"]
    what: str
    make: Callable[[], None] | None = None
    why: str = ""  # that it is kept

"""How a source is doing. Sources only raise; their caller keeps this record."""

import logging

from msgspec import Struct
from msgspec.structs import replace

from jobglass.errors import JobglassError
from jobglass.model import Rejected

log = logging.getLogger(__name__)

NOT_POLLED = "not polled yet"


class SourceHealth(Struct, frozen=True, kw_only=True):
    up: bool = False
    error: str | None = NOT_POLLED
    last_success: float | None = None
    duration_seconds: float | None = None
    rejected: int = 0  # records, since the server started

    def succeeded(self, now: float, duration: float, rejected: int = 0) -> "SourceHealth":
        return SourceHealth(
            up=True,
            error=None,
            last_success=now,
            duration_seconds=duration,
            rejected=self.rejected + rejected,
        )

    def failed(self, error: str, duration: float | None = None) -> "SourceHealth":
        return replace(self, up=False, error=error, duration_seconds=duration)


def describe(error: Exception) -> str:
    """An expected failure in its own words. A bug's text could hold anything, so it is hidden."""
    if isinstance(error, JobglassError):
        return str(error)
    return f"internal error ({type(error).__name__}); see the server's log"


def log_change(name: str, before: SourceHealth, error: Exception | None) -> None:
    """Logs a failure once, not at every poll, and the recovery from it."""
    if error is None:
        if before.error not in (None, NOT_POLLED):
            log.info("%s is up again", name)
    elif describe(error) != before.error:
        trace = None if isinstance(error, JobglassError) else error
        log.warning("%s is down: %s", name, error, exc_info=trace)


def log_rejected(name: str, rejected: list[Rejected]) -> None:
    if rejected:
        examples = "; ".join(record.why for record in rejected[:3])
        log.warning("%s: skipped %d unreadable records: %s", name, len(rejected), examples)

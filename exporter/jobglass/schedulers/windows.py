"""Pages through accounting that is asked for by time."""

from collections.abc import Callable

from jobglass.model import AccountingPage, Batch, Job

WINDOW_SECONDS = 2 * 3600
OVERLAP_SECONDS = 300  # records reach accounting some time after their end


def next_window(
    read: Callable[[int, int], Batch[Job]], since: int, cursor: str | None, now: float
) -> AccountingPage:
    """Calls `read(start, end)` for the next window of end times."""
    reached = min(since if cursor is None else int(cursor), int(now))  # the clock may step back
    end = min(reached + WINDOW_SECONDS, int(now))
    batch = read(reached - OVERLAP_SECONDS, end)
    return AccountingPage(
        batch.records, batch.rejected, cursor=str(end), reached=end, more=end < int(now)
    )

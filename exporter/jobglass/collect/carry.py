"""Keeps what an earlier poll showed of an attempt, where the scheduler no longer says it."""

from jobglass.model import Job, Reason

_CANNOT_START = frozenset(
    {
        Reason.HELD,
        Reason.BEGIN_TIME,
        Reason.DEPENDENCY,
        Reason.DEPENDENCY_NEVER,
        Reason.NOT_SUBMITTED,
        Reason.ERROR,
    }
)


def carry_over(old: Job, new: Job, last_seen: int) -> None:
    """Fills gaps in `new`, before anything else has read it."""
    new.requested_cpus = new.requested_cpus or old.requested_cpus
    new.requested_memory_bytes = new.requested_memory_bytes or old.requested_memory_bytes
    if new.reason in _CANNOT_START:
        return
    # Most schedulers do not record when a hold ended, but it lasted at least until the last poll.
    eligible = last_seen if old.reason in _CANNOT_START else old.eligible_time
    if eligible and eligible > (new.eligible_time or 0):
        new.eligible_time = min(eligible, new.start_time or eligible)

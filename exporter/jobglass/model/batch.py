"""What a scheduler hands over: good records, with the bad ones counted apart."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from jobglass.model.job import Job

T = TypeVar("T")


@dataclass(frozen=True)
class Rejected:
    """A record that could not be read."""

    why: str  # for the log: what was wrong and where, without private values
    run_id: str | None = None  # if legible, so that the job is not taken to have left the queue


@dataclass
class Batch(Generic[T]):
    records: list[T] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)


@dataclass(kw_only=True)
class AccountingPage(Batch[Job]):
    """A bounded run of ended attempts. Pages may overlap, since storing twice stores once."""

    cursor: str  # opaque; stored with the records and handed back for the next page
    reached: int  # how far in time the reading has come, to report progress
    more: bool  # another page is ready now

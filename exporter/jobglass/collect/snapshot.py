"""All that is known of one cluster at one moment. Scrapes and tables read only this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from jobglass.collect.listing import Listing
from jobglass.model import ClusterInfo, Job, Licence, Node, Priority, Queue, Share


@dataclass(frozen=True, kw_only=True, eq=False)
class Snapshot:
    cluster: str
    listing: Listing = field(default_factory=Listing)
    info: ClusterInfo = field(default_factory=ClusterInfo)
    nodes: tuple[Node, ...] = ()
    queues: tuple[Queue, ...] = ()
    priorities: tuple[Priority, ...] = ()
    shares: tuple[Share, ...] = ()
    scheduler_licences: tuple[Licence, ...] = ()
    server_licences: tuple[Licence, ...] = ()

    @property
    def as_of(self) -> float | None:
        """When the queue was last read; None until it has been."""
        return self.listing.as_of

    @property
    def jobs(self) -> tuple[Job, ...]:
        """Active jobs with their usage and flags, newest first."""
        return self.listing.active

    @property
    def licences(self) -> tuple[Licence, ...]:
        return self.scheduler_licences + self.server_licences

    @cached_property
    def node_by_name(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

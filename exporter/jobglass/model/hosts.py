"""Host lists such as n[01-04],gpu7."""

from collections.abc import Iterable
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

MAX_HOSTS = 200_000


@lru_cache(maxsize=8192)
def _expand_ranges(hosts: str) -> tuple[str, ...]:
    try:
        names = NodeSet(hosts, resolver=RESOLVER_NOGROUP)
    except NodeSetException:
        return ()
    return tuple(names) if len(names) <= MAX_HOSTS else ()


def expand_hosts(hosts: str | None) -> tuple[str, ...]:
    """The names in a host list; none if it cannot be read."""
    if not hosts:
        return ()
    return _expand_ranges(hosts) if "[" in hosts else tuple(hosts.split(","))


def join_hosts(names: Iterable[str]) -> str | None:
    """A host list of these names, each once, in the order given."""
    return ",".join(dict.fromkeys(names)) or None

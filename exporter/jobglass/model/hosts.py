"""Host lists such as n[01-04],gpu7."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

MAX_HOSTS = 200_000

_PATTERN = re.compile(r"(?:[^,\[]+|\[[^\[\]]*\]?)+")
_BRACKETS = re.compile(r"\[([^\[\]]*)")
_RANGE = re.compile(r"(\d+)(?:-(\d+))?")
_ODD = re.compile(r"\[[\d,-]*[^\d,\]-]")  # which NodeSet may read as a number, as in 1_000


@lru_cache(maxsize=8192)
def _expand_ranges(hosts: str) -> tuple[str, ...]:
    try:
        # NodeSet makes every name before it can be asked how many there are.
        if _ODD.search(hosts) or sum(map(_at_most, _PATTERN.findall(hosts))) > MAX_HOSTS:
            return ()
        return tuple(NodeSet(hosts, resolver=RESOLVER_NOGROUP))
    except (NodeSetException, ValueError):
        return ()


def _at_most(pattern: str) -> int:
    """The names in one such as r[1-2]n[1-4,9]."""
    return math.prod(
        sum(abs(int(last or first) - int(first)) + 1 for first, last in _RANGE.findall(ranges)) or 1
        for ranges in _BRACKETS.findall(pattern)
    )


def expand_hosts(hosts: str | None) -> tuple[str, ...]:
    """The names in a host list; none if it cannot be read."""
    if not hosts:
        return ()
    return _expand_ranges(hosts) if "[" in hosts else tuple(hosts.split(","))


def join_hosts(names: Iterable[str]) -> str | None:
    """A host list of these names, each once, in the order given."""
    return ",".join(dict.fromkeys(names)) or None

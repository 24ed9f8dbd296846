"""Host lists such as n[01-04],gpu7."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

MAX_HOSTS = 200_000

_PATTERN = re.compile(r"(?:[^,\[]+|\[[^\[\]]*\]?)+")
# NodeSet takes the digits before a bracket as the start of each number in it.
_BRACKETS = re.compile(r"(?<!\d)(\d*)\[([^\[\]]*)")


@lru_cache(maxsize=8192)
def _expand_ranges(hosts: str) -> tuple[str, ...]:
    try:
        # NodeSet makes every name before it can be asked how many there are.
        if sum(map(_at_most, _PATTERN.findall(hosts))) > MAX_HOSTS:
            return ()
        return tuple(NodeSet(hosts, resolver=RESOLVER_NOGROUP))
    except (NodeSetException, ValueError, AssertionError):  # it asserts on a wide range
        return ()


def _at_most(pattern: str) -> int:
    """The names in one such as r[1-2]n[1-4,9]. Raises ValueError for a malformed range."""
    return math.prod(
        sum(_length(prefix, part) for part in ranges.split(","))
        for prefix, ranges in _BRACKETS.findall(pattern)
    )


def _length(prefix: str, part: str) -> int:
    match = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", part)
    if match is None:
        raise ValueError("not a range")
    return abs(int(prefix + (match[2] or match[1])) - int(prefix + match[1])) + 1


def expand_hosts(hosts: str | None) -> tuple[str, ...]:
    """The names in a host list; none if it cannot be read."""
    if not hosts:
        return ()
    return _expand_ranges(hosts) if "[" in hosts else tuple(hosts.split(","))


def join_hosts(names: Iterable[str]) -> str | None:
    """A host list of these names, each once, in the order given."""
    return ",".join(dict.fromkeys(names)) or None

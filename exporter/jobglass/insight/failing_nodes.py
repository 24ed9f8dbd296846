"""Finds the nodes on which more jobs fail than chance can explain.

Queues differ in how often their jobs fail, so a node is compared only with the others that serve
the same queues. The test is Fisher's exact one, one-sided, with Bonferroni's correction.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import exp, lgamma
from typing import Literal, NamedTuple

# The most chance that any node of a sound cluster is named, were jobs to fail independently.
# They do not quite, since a wide job counts on each of its nodes, so this is strict.
FALSE_ALARMS = 0.001
LEAST_FAILURES = 3
LEAST_FACTOR = 2  # with enough jobs a slight excess is significant, but no reason to act

Kind = Literal["node_failures", "failed"]
KINDS: tuple[Kind, ...] = ("node_failures", "failed")
Outcome = tuple[str, int, int, int]  # node, jobs that ended there, failed, node failures


class Suspect(NamedTuple):
    node: str
    kind: Kind
    jobs: int
    failures: int
    peer_share: float
    chance: float  # of so many failures on this node, were it like its peers


def suspects(outcomes: Sequence[Outcome], peers: Mapping[str, Hashable]) -> list[Suspect]:
    """Each such node once, the least likely first. Nodes with equal `peers` are compared."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[peers.get(outcome[0])].append(outcome)
    found = [each for group in groups.values() for kind in KINDS for each in _above(group, kind)]
    worst: dict[str, Suspect] = {}
    for each in sorted(found, key=lambda each: (each.chance, -each.failures)):
        if each.chance * len(KINDS) * len(outcomes) <= FALSE_ALARMS:
            worst.setdefault(each.node, each)
    return list(worst.values())


def _above(group: Sequence[Outcome], kind: Kind) -> Iterator[Suspect]:
    counts = [(node, n, failed if kind == "failed" else lost) for node, n, failed, lost in group]
    all_jobs, all_failures = sum(n for _, n, _ in counts), sum(k for _, _, k in counts)
    for node, jobs, failures in counts:
        if failures >= LEAST_FAILURES and jobs < all_jobs:
            peer_share = (all_failures - failures) / (all_jobs - jobs)
            if failures / jobs >= LEAST_FACTOR * peer_share:
                chance = at_least(failures, jobs, all_failures, all_jobs)
                yield Suspect(node, kind, jobs, failures, peer_share, chance)


def at_least(hits: int, drawn: int, marked: int, total: int) -> float:
    """The chance of `hits` or more marked ones among `drawn`, for `hits` above the mean."""
    plain = total - marked
    term = exp(_ways(marked, hits) + _ways(plain, drawn - hits) - _ways(total, drawn))
    chance = 0.0
    while term > chance * 1e-12:
        chance += term
        term *= (marked - hits) * (drawn - hits) / ((hits + 1) * (plain - drawn + hits + 1))
        hits += 1
    return chance


def _ways(n: int, k: int) -> float:
    """The logarithm of n choose k."""
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

"""Queues and their fair-share trees, from `bqueues -r`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jobglass.errors import SourceError
from jobglass.model import Batch, Queue, Rejected, Share
from jobglass.schedulers.lsf import values
from jobglass.schedulers.lsf.commands import table

_STATUS = re.compile(r"^PRIO .*\n.*?\b((?:Open|Closed):\w+)", re.MULTILINE)
_SHARES = re.compile(r"^SHARE_INFO_FOR: *(\S+) *\n((?:(?![A-Z_ ]+:) *\S.*\n?)+)", re.MULTILINE)


class Holder(NamedTuple):
    """Whose shares a job draws on."""

    queue: str | None
    user: str
    group: str | None
    charged: str  # group/user, where LSF says


@dataclass
class FairShare:
    shares: Batch[Share] = field(default_factory=Batch)
    # By queue and path (group/user): the priority at each level, from the top.
    paths: dict[tuple[str | None, str], tuple[float, ...]] = field(default_factory=dict)
    # By queue and name: the best of the paths that end in that name.
    names: dict[tuple[str | None, str], tuple[float, ...]] = field(default_factory=dict)

    def standing(self, holder: Holder) -> tuple[float, ...]:
        """Higher goes first. Empty in a queue with no fair share, or for an unlisted holder."""
        queue, user, group, charged = holder
        return (
            self.paths.get((queue, charged))
            or self.paths.get((queue, f"{group}/{user}"))
            or self.names.get((queue, user))
            or self.names.get((queue, group or ""))
            or self.names.get((queue, "others"), ())
        )


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    _, *parts = re.split(r"^QUEUE: *(\S+)", text, flags=re.MULTILINE)
    if not parts:
        raise SourceError(f"bqueues listed no queue: {text[:200]!r}")
    return zip(parts[::2], parts[1::2], strict=True)


def parse_queues(text: str) -> Batch[Queue]:
    batch: Batch[Queue] = Batch()
    for name, block in _blocks(text):
        status = _STATUS.search(block)
        if status is None:
            batch.rejected.append(Rejected(f"bqueues, queue {name}: it has no status"))
            continue
        batch.records.append(
            Queue(
                name=name,
                open=status[1] == "Open:Active",
                native_state=status[1],
                default=bool(re.search(r"This is (one of )?the default queue", block)),
                time_limit_seconds=_run_limit(block),
            )
        )
    return batch


def _run_limit(block: str) -> int | None:
    """Only a queue with default limits has headings, and CPULIMIT shares a line with RUNLIMIT."""
    limits = block.partition("SCHEDULING PARAMETERS")[0]
    if "DEFAULT LIMITS:" in limits:
        limits = limits.partition("MAXIMUM LIMITS:")[2]
    found = re.search(r"^ *(CPULIMIT +)?RUNLIMIT\b.*\n(.*)", limits, re.MULTILINE)
    minutes = re.findall(rf"({values.NUMBER}) min", found[2])[bool(found[1]) :] if found else []
    return round(float(minutes[0]) * 60) or None if minutes else None


def parse_fair_share(text: str) -> FairShare:
    found = FairShare()
    for queue, block in _blocks(text):
        # Each table is a level: queue/, and then queue/group/ for each group with members.
        levels = {
            where.strip("/").partition("/")[2]: re.sub(r"(?m)^ +", "", lines)
            for where, lines in _SHARES.findall(block)
        }
        for parent, lines in levels.items():
            accounts = []
            for row in table(lines, "bqueues", "USER/GROUP", "SHARES", "PRIORITY"):
                numbers = row.get("SHARES", ""), row.get("PRIORITY", "")
                if all(re.fullmatch(values.NUMBER, number) for number in numbers):
                    accounts.append((row["USER/GROUP"], float(numbers[0]), float(numbers[1])))
                else:
                    why = f"bqueues, queue {queue}: no shares or priority for {row['USER/GROUP']}"
                    found.shares.rejected.append(Rejected(why))
            total = sum(shares for _, shares, _ in accounts)
            for listed, shares, priority in accounts:
                name = listed.rstrip("/")
                path = f"{parent}/{name}".lstrip("/")
                standing = found.paths[queue, path] = (
                    *found.paths.get((queue, parent), ()),
                    priority,
                )
                found.names[queue, name] = max(standing, found.names.get((queue, name), ()))
                group = path in levels or listed != name
                found.shares.records.append(
                    Share(
                        queue=queue,
                        project=path if group else parent or None,
                        user=None if group else name,
                        shares=shares,
                        entitled_ratio=shares / total if total else None,
                        priority=priority,
                    )
                )
    return found

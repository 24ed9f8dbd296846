"""Licences and their holders, from FlexNet's `lmstat -a`, whatever the scheduler."""

import re

from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Batch, Checkout, Licence, Rejected
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.runner import Runner

_SERVER = re.compile(r"^License server status: *(\S+)", re.MULTILINE)
_FEATURE = re.compile(r"^ *Users of (\S+): *(.*)", re.MULTILINE)
_TOTALS = re.compile(r"Total of (\d{1,12}) licenses? issued; +Total of (\d{1,12}) licenses? in use")
# It comes after who holds it and the version: (server/port handle), start Fri 10/20 14:12, ...
_HELD = re.compile(r" \([^\s()]+/[^\s()]+ \d+\), start [^,]*(?:, (\d{1,9}) licenses?)?")
_FAULT = re.compile(
    r"^.*(?:Error getting status|Cannot (?:connect|read|find)|is down|not responding"
    r"|not running|\(-\d+,\d+).*",
    re.MULTILINE,
)


class LicenceServers:
    def __init__(self, context: Context) -> None:
        self._command = context.cluster.lmstat
        # It is not one of the scheduler's commands, so it is looked for on PATH.
        anywhere = replace(context.cluster, bin_dir=None)
        self._runner = Runner(anywhere, context.calls, inherit=("LM_LICENSE_FILE",))

    def licences(self) -> Batch[Licence]:
        reply = self._runner.run(self._command, check=False)
        text = reply.stdout.decode(errors="replace")
        if reply.code:
            cause = _cause(f"{text}\n{reply.stderr}") or reply.stderr[:300] or "no message"
            raise SourceError(f"lmstat exited with {reply.code}: {cause}")
        batch = parse_lmstat(text)
        if not batch.records and "-a" not in self._command:
            raise SourceError("lmstat listed no feature: give it -a")
        return batch


def parse_lmstat(text: str) -> Batch[Licence]:
    """Raises SourceError if any licence server gave no counts, since those are not zero."""
    _, *parts = _SERVER.split(text)
    if not parts:
        raise SourceError(f"lmstat reported on no licence server: {_cause(text) or 'give it -a'}")
    batch: Batch[Licence] = Batch()
    # Two licence files can name one server, which is then reported twice.
    found: dict[tuple[str, str], Licence] = {}
    for server, report in zip(parts[::2], parts[1::2], strict=True):
        _, *features = _FEATURE.split(report)
        # One of three redundant servers may be down, but not a vendor's daemon.
        fault = _cause(_FEATURE.sub("", report.partition("Vendor daemon status")[2]))
        if fault or not (features or re.search(r"\S: UP v", report)):
            cause = fault or _cause(report) or "no vendor daemon is up"
            raise SourceError(f"licence server {server}: {cause}")
        for name, summary, holders in zip(*(features[n::3] for n in range(3)), strict=True):
            totals = _TOTALS.search(summary)
            if not totals and not re.match(r"\((Uncounted|Error).*\)", summary):
                why = f"lmstat, feature {name}: {summary.strip()[:100] or 'no counts'}"
                batch.rejected.append(Rejected(why))
                continue
            checkouts = tuple(filter(None, map(_checkout, holders.splitlines())))
            uncounted = sum(each.count for each in checkouts) if "Uncounted" in summary else None
            found[server, name] = Licence(
                feature=name,
                server=server,
                total=int(totals[1]) if totals else None,
                used=int(totals[2]) if totals else uncounted,
                checkouts=checkouts,
            )
    batch.records = list(found.values())
    return batch


def _checkout(line: str) -> Checkout | None:
    """None for a reservation, or for a request that is still queued."""
    held = _HELD.search(line)
    words = line[: held.start()].rsplit(" (v", 1)[0].split() if held else []
    if held is None or len(words) < 2:
        return None
    host = _host_position(words)
    return Checkout(user=" ".join(words[:host]), host=words[host], count=int(held[1] or 1))


def _host_position(words: list[str]) -> int:
    """In `user host display`, a Windows user and a display can each hold spaces.

    The display begins with the host's name, or with something that no host is called.
    """
    for place in range(1, len(words) - 1):
        display = words[place + 1]
        if display.startswith(words[place]) or not re.fullmatch(r"[\w.-]+", display):
            return place
    return 1


def _cause(text: str) -> str | None:
    lines = (line for line in text.splitlines() if not _HELD.search(line))
    fault = next(filter(None, map(_FAULT.match, lines)), None)
    return fault and " ".join(fault[0].split())[:300]

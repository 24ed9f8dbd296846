"""Runs LSF's commands, and finds its configuration."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.schedulers.lsf import values
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.runner import Runner
from jobglass.settings import ClusterSettings

_INHERITED = ("LSF_ENVDIR", "LSF_SERVERDIR", "LSF_BINDIR", "LSF_LIBDIR", "LD_LIBRARY_PATH")
_FIXED = {
    "TZ": "UTC0",  # times are printed with no zone, so one hour a year would be ambiguous
    "LSB_DISPLAY_YEAR": "Y",
    "LSB_NTRIES": "2",  # else a command waits for ever for a manager that is down
}


class Identity(NamedTuple):
    version: str | None
    cluster: str
    manager: str | None


class Commands:
    def __init__(self, context: Context) -> None:
        self._settings, self.clock = context.cluster, context.clock
        self.runner = Runner(
            context.cluster, context.calls, context.as_user, inherit=_INHERITED, fixed=_FIXED
        )

    @property
    def settings(self) -> ClusterSettings:
        """With lsf.conf's unit of memory, unless they name one."""
        if self._settings.memory_unit is None:
            stated = self.conf().get("LSF_UNIT_FOR_LIMITS", "")[:1].upper()
            unit = f"{stated}B" if stated in values.UNITS else "MB"
            self._settings = replace(self._settings, memory_unit=unit)
        return self._settings

    def text(self, *argv: str, nothing: str | None = None) -> str:
        """The reply. LSF calls an empty list a failure; `nothing` matches those words."""
        reply = self.runner.run(argv, check=False)
        text = reply.stdout.decode(errors="replace")
        said = (text or reply.stderr).strip()
        if nothing and (re.match(nothing, said, re.IGNORECASE) or not (said or reply.code)):
            return ""
        if reply.code:
            raise failure(argv[0], reply.code, reply.stderr or text)
        if not text.endswith("\n"):
            raise SourceError(f"the reply of {argv[0]} is {'cut short' if text else 'empty'}")
        return text

    def identity(self) -> Identity:
        return parse_identity(self.runner.run(["lsid"]).stdout.decode(errors="replace"))

    @property
    def conf_path(self) -> Path:
        return Path(self.runner.env.get("LSF_ENVDIR", "/etc"), "lsf.conf")

    def conf(self) -> dict[str, str]:
        """lsf.conf, or nothing where it cannot be read."""
        try:
            text = self.conf_path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            return {}
        return dict(re.findall(r'^[ \t]*(\w+)[ \t]*=[ \t]*"?([^"#\s]*)', text, re.MULTILINE))


def failure(program: str, code: int, said: str) -> SourceError:
    cause = " ".join(said.split())[:500] or "no message"
    return SourceError(f"{program} exited with {code}: {cause}")


def parse_identity(text: str) -> Identity:
    cluster = re.search(r"cluster name is (\S+)", text)
    if cluster is None:
        raise SourceError(f"lsid named no cluster: {text[:200]!r}")
    version = re.search(r"LSF\D*([0-9]+(?:\.[0-9]+)+)", text)
    manager = re.search(r"(?:master|management host) name is (\S+)", text)
    return Identity(version and version[1], cluster[1], manager and manager[1])


def table(text: str, program: str, *needed: str) -> Iterator[dict[str, str]]:
    """Rows by the names in the header. The last column takes the rest of its line."""
    header, *lines = [line for line in text.splitlines() if line.strip()] or [""]
    names = header.split()
    if missing := [name for name in needed if name not in names]:
        raise SourceError(f"the reply of {program} has no column {missing[0]}: {header[:200]!r}")
    for line in lines:
        # An indented line goes on with the row above.
        cells = ["", *line.split()] if line[0].isspace() else line.split(maxsplit=len(names) - 1)
        yield dict(zip(names, cells, strict=False))

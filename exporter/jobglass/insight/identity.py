"""What a job runs, and on what kind of machine, from the site's own patterns."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from jobglass.model import Job, Node
from jobglass.settings import Application

SCRIPT_SEARCHED = 64 * 1024  # characters

# Cloud clusters give each node its instance type as a feature. The groups spell the series.
_CLOUD_TYPES = tuple(
    map(
        re.compile,
        (
            r"([a-z]{1,4}\d[a-z0-9-]{0,8})\.(?:nano|micro|small|medium|\d*x?large|metal[\w-]*)",
            r"(?i)standard_([a-z]+)\d[\w-]*?(?:_(v\d+))?",
            r"([a-z]\d[a-z]?)-(?:standard|highmem|highcpu|highgpu|megamem|ultramem)-[\w-]+",
        ),
    )
)


def application(
    job: Job, patterns: Sequence[Application], script: Callable[[], str]
) -> tuple[str | None, str | None]:
    """Its name and version. `script` is called only if a pattern needs it."""
    read = cache(script)
    for known in patterns:
        text = job.name if known.search == "name" else read()[:SCRIPT_SEARCHED]
        if text and (match := re.search(known.pattern, text, re.MULTILINE)):
            return known.name, match.groupdict().get("version")
    return job.application, None


def instance_type(node: Node, patterns: Mapping[str, str]) -> str | None:
    for pattern, name in patterns.items():
        if any(re.search(pattern, text) for text in (node.name, *node.features)):
            return name
    return next((feature for feature in node.features if series(feature)), None)


def series(instance: str) -> str | None:
    """c6i for c6i.8xlarge. None for a name that follows no cloud's scheme."""
    matches = (pattern.fullmatch(instance) for pattern in _CLOUD_TYPES)
    return next(("".join(match.groups("")) for match in matches if match), None)

"""The runbook page."""

import textwrap

from jobglass.insight.runbooks import RUNBOOKS
from jobglass.settings import AlertSettings

_TOP = """# Runbooks

What each [alert](alerts.md) means, and what to do. The server shows the same at `/runbooks`.
This page is generated from `exporter/jobglass/insight/runbooks.py` by `make generated`."""


def markdown() -> str:
    defaults = AlertSettings()
    parts = [_TOP]
    for name, runbook in RUNBOOKS.items():
        steps = (
            textwrap.fill(f"{number}. {step}", 100, subsequent_indent="   ")
            for number, step in enumerate(runbook.steps, 1)
        )
        keys = ", ".join(f"`{key}: {getattr(defaults, key)}`" for key in runbook.settings)
        meaning = textwrap.fill(runbook.meaning, 100)
        parts += [f"## {name}", meaning, "\n".join(steps), f"Settings, under `alerts`: {keys}."]
    return "\n\n".join(parts) + "\n"

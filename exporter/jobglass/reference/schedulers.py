"""What each scheduler offers, from what its package declares."""

from jobglass.model import Action
from jobglass.reference.layout import GENERATED, page, table
from jobglass.schedulers.protocol import Ability, Scheduler
from jobglass.schedulers.registry import SCHEDULERS, scheduler_class

# The best evidence that a package's `tested` names.
EVIDENCE = {"a real": "A real cluster", "recordings": "Recordings", "documents": "Documents only"}

INTRODUCTION = """
Every scheduler gives the queue, a page for each job, verdicts, history, metrics and alerts. Where
one lacks a feature below, its panel reads "not offered by" that scheduler. Each scheduler's own
page has its settings, what the site must provide, and exactly what was verified.
"""
CLOSING = """
If jobglass misreads your scheduler, `jobglass record` saves its replies for a
[bug report](recording.md).
"""


def _evidence(scheduler: type[Scheduler]) -> str:
    return next(label for words, label in EVIDENCE.items() if words in scheduler.tested)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def markdown() -> str:
    real = {name: scheduler_class(name) for name in SCHEDULERS if name != "simulated"}
    tested = [
        (f"[{kind.title}](schedulers/{name}.md)", f"`{name}`", _evidence(kind), kind.tested)
        for name, kind in real.items()
    ]
    features = [("**Tested on**", *map(_evidence, real.values()))]
    features += [
        (_sentence(ability), *("yes" * (ability in kind.abilities) for kind in real.values()))
        for ability in Ability
    ]
    features += [
        (
            f"Control: {action.replace('_', ' ')}",
            *("yes" * (action in kind.actions) for kind in real.values()),
        )
        for action in Action
    ]
    return page(
        "# Schedulers",
        GENERATED,
        INTRODUCTION,
        table(
            ("Scheduler", "Setting", "How it was tested", "In detail"),
            [(*row[:3], _sentence(row[3])) for row in tested],
        ),
        "## Features",
        table(("Feature", *(kind.title for kind in real.values())), features),
        CLOSING,
    )

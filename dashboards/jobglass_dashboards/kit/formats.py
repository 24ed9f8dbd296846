"""How values look: one set of colours, units and words for every dashboard.

A state is always written out, so colour only repeats what the text says.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from jobglass.model.states import ExitReason, Flag, NodeState, Reason, State

Json = dict[str, Any]

# Grafana's named colours, which each theme shades for its own background.
GOOD = "green"
WARN = "orange"
BAD = "red"
BUSY = "blue"
OTHER = "purple"
MUTED = "#8e8e9a"
PLAIN = "text"


@dataclass(frozen=True)
class Format:
    """Vary one with `dataclasses.replace`."""

    type: str = "number"  # Infinity's column type
    unit: str | None = None
    decimals: int | None = None
    min: float | None = None
    max: float | None = None
    colour: str | None = None  # below the first step
    steps: tuple[tuple[float, str], ...] = ()  # (from this value up, colour)
    mappings: tuple[Json, ...] = ()
    cell: Json | None = None  # how a table draws it

    def config(self) -> Json:
        """The standard field options."""
        config: Json = {
            "unit": self.unit,
            "decimals": self.decimals,
            "min": self.min,
            "max": self.max,
            "mappings": list(self.mappings) or None,
        }
        if self.colour or self.steps:
            steps = [(None, self.colour or PLAIN), *self.steps]
            config["thresholds"] = {
                "mode": "absolute",
                "steps": [{"value": value, "color": colour} for value, colour in steps],
            }
        return {key: value for key, value in config.items() if value is not None}


COLOURED = {"type": "color-text"}
BAR = {"type": "gauge", "mode": "basic", "valueDisplayMode": "text"}
# Null would otherwise take the lowest step's colour, and look like a bad zero.
UNKNOWN = {"type": "special", "options": {"match": "null+nan", "result": {"color": MUTED}}}


def words(meanings: Mapping[Any, tuple[str, str]], type: str = "string") -> Format:
    """Shows each value as (text, colour). Any other value is shown as it is."""
    options = {
        str(value): {"text": text, "color": colour, "index": index}
        for index, (value, (text, colour)) in enumerate(meanings.items())
    }
    return Format(type, mappings=({"type": "value", "options": options},), cell=COLOURED)


def texts(meanings: Mapping[Any, tuple[str, str]]) -> dict[str, str]:
    """The same words, as the options of a `choice`."""
    return {str(value): text for value, (text, _) in meanings.items()}


def patterns(colours: Mapping[str, str]) -> Format:
    """Colours text by the first regular expression that matches all of it."""
    mappings = tuple(
        {"type": "regex", "options": {"pattern": pattern, "result": {"color": colour, "index": i}}}
        for i, (pattern, colour) in enumerate(colours.items())
    )
    return Format("string", mappings=mappings, cell=COLOURED)


def label(text: str) -> Format:
    """Shows this text in place of any value, for a column that is only a link."""
    result = {"text": text, "index": 0}
    mapping = {"type": "regex", "options": {"pattern": "/^.+$/", "result": result}}
    return Format("string", mappings=(mapping,))


TEXT = Format("string")
QUIET = Format("string", colour=MUTED, cell=COLOURED)
TIME = Format("timestamp", unit="time:MMM D, HH:mm")
EXACT_TIME = Format("timestamp", unit="time:YYYY-MM-DD HH:mm:ss")
COUNT = Format(unit="locale", decimals=0)
NUMBER = Format(unit="short")
BYTES = Format(unit="bytes")
SECONDS = Format(unit="s", decimals=1)  # 3.5 hours
_UNDER_ONE = {"type": "range", "options": {"from": 1e-9, "to": 0.999, "result": {"text": "< 1"}}}
HOURS = Format(unit="locale", decimals=0, mappings=(_UNDER_ONE,))
MONEY = Format(decimals=2)  # in the site's currency, which only the server knows
PERCENT = Format(unit="percentunit", decimals=0, min=0)
# With no decimals allowed, Grafana would label only the ends of the axis.
SHARE_AXIS = Format(unit="percentunit", min=0, max=1)
EFFICIENCY = Format(
    unit="percentunit",
    decimals=0,
    min=0,
    max=1,
    colour=BAD,
    steps=((0.25, WARN), (0.5, GOOD)),
    mappings=(UNKNOWN,),
    cell=BAR,
)
EFFICIENCY_TEXT = replace(EFFICIENCY, cell=COLOURED)  # for tables in which many rows have none
YES_NO = words({"true": ("Yes", PLAIN), "false": ("No", MUTED)}, "boolean")

STATES = {
    State.PENDING: ("○ Pending", WARN),
    State.RUNNING: ("● Running", BUSY),
    State.SUSPENDED: ("‖ Suspended", OTHER),
    State.COMPLETED: ("✓ Completed", GOOD),
    State.FAILED: ("✕ Failed", BAD),
    State.CANCELLED: ("– Cancelled", MUTED),
    State.REQUEUED: ("↻ Requeued", OTHER),
    State.UNKNOWN: ("? Unknown", MUTED),
}
REASONS = {
    Reason.RESOURCES: ("Resources", PLAIN),
    Reason.PRIORITY: ("Priority", PLAIN),
    Reason.DEPENDENCY: ("Dependency", PLAIN),
    Reason.DEPENDENCY_NEVER: ("Cannot start", BAD),
    Reason.HELD: ("Held", WARN),
    Reason.BEGIN_TIME: ("Begin time", PLAIN),
    Reason.LICENCE: ("Licence", PLAIN),
    Reason.LIMIT: ("Quota", PLAIN),
    Reason.RESERVATION: ("Reservation", PLAIN),
    Reason.UNAVAILABLE: ("Unavailable", WARN),
    Reason.NOT_SUBMITTED: ("Not submitted", MUTED),
    Reason.ERROR: ("Error", BAD),
    Reason.OTHER: ("Other", PLAIN),
}
EXIT_REASONS = {
    ExitReason.ERROR: ("Error", BAD),
    ExitReason.TIMEOUT: ("Time limit", BAD),
    ExitReason.OUT_OF_MEMORY: ("Out of memory", BAD),
    ExitReason.NODE_FAILURE: ("Node failure", BAD),
    ExitReason.PREEMPTED: ("Preempted", WARN),
    ExitReason.SIGNAL: ("Signal", BAD),
    ExitReason.LAUNCH_FAILURE: ("Launch failure", BAD),
}
NODE_STATES = {
    NodeState.IDLE: ("○ Idle", GOOD),
    NodeState.MIXED: ("◐ Mixed", BUSY),
    NodeState.ALLOCATED: ("● Allocated", BUSY),
    NodeState.DRAINING: ("! Draining", WARN),
    NodeState.DRAINED: ("! Drained", WARN),
    NodeState.DOWN: ("✕ Down", BAD),
    NodeState.POWERED_DOWN: ("– Powered down", MUTED),
    NodeState.UNKNOWN: ("? Unknown", MUTED),
}
FLAG_WORDS = {
    Flag.IDLE: ("Idle", BAD),
    Flag.LONG: ("Long", BAD),
    Flag.DEPENDENCY: ("Dependency", WARN),
    Flag.DEPENDENCY_NEVER: ("Dead dependency", BAD),
    Flag.MEMORY_UNDER: ("Memory under", WARN),
    Flag.MEMORY_OVER: ("Memory over", BAD),
}

STATE = words(STATES)
REASON = words(REASONS)
EXIT_REASON = words(EXIT_REASONS)
ANY_REASON = words({**REASONS, **EXIT_REASONS})
NODE_STATE = words(NODE_STATES)


def _flag_lists() -> dict[str, tuple[str, str]]:
    """The comma lists that a job's `flags` can be, each in its worst flag's colour."""
    memory = (None, Flag.MEMORY_UNDER, Flag.MEMORY_OVER)
    lists = {str(flag): meaning for flag, meaning in FLAG_WORDS.items()}
    for each in product((None, Flag.IDLE), (None, Flag.LONG), memory):
        if len(flags := [flag for flag in each if flag]) > 1:
            text = ", ".join(FLAG_WORDS[flag][0] for flag in flags)
            lists[",".join(flags)] = (text.capitalize(), BAD)
    return lists


FLAGS = words(_flag_lists())

# For `graph(colours=...)`, when series are named by state.
STATE_COLOURS = {str(state): colour for state, (_, colour) in STATES.items()}
NODE_STATE_COLOURS = {str(state): colour for state, (_, colour) in NODE_STATES.items()}

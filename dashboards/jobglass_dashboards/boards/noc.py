"""The wall screen: a column of large figures for each cluster, and what is wrong beside them.

Tables cannot have large text, so each line is a stat panel with a tile for each cluster. Their
height is then the same for one cluster or eight.
"""

import hashlib
import re
from dataclasses import replace
from functools import partial

from jobglass.metrics import catalogue as m
from jobglass.model import State
from jobglass_dashboards.kit import (
    TO_LIVE_JOB,
    Board,
    Column,
    Panel,
    Prom,
    api,
    board,
    data_age,
    graph,
    stat,
    table,
)
from jobglass_dashboards.kit import formats as f

HEIGHT = 26  # grid units: 980 pixels, which leaves room for Grafana's own bar
MAX_UID = 40
LABELS, ALARMS = 3, 9  # widths

CALM, NOTICE = "transparent", "#4b5368"
# By the mark that the server puts first. No value at all takes the panel's own colour, red.
_MARKS = {"/^✕.*/": f"dark-{f.BAD}", "/^[!?].*/": "#b85400", "/^✓.*/": f"dark-{f.GOOD}"}
MARKED = f.patterns(_MARKS | {"/^•.*/": NOTICE, "/^[0-9–].*/": CALM})

LINES = {
    "running_text": ("Running", "Jobs running now, with array tasks counted."),
    "pending_text": (
        "Pending",
        "The backlog. The arrow compares it with an hour ago: level within a tenth, or up or down.",
    ),
    "ended_text": ("Ended in 1 h", "Throughput: the jobs that ended in the last hour, in any way."),
    "failure_text": ("Failed", "The share of those jobs that failed."),
    "cpus_text": ("CPUs given", "The share of all nodes' CPUs that is allocated to jobs."),
    "gpus_text": ("GPUs given", "The share of all nodes' GPUs that is allocated to jobs."),
    "efficiency_text": ("CPU efficiency", "CPUs busy over those allocated, for measured jobs."),
    "nodes_down_text": ("Nodes down", "Nodes that are down. Drained or powered-down ones are not."),
}
LEGEND = " ! is an alert condition, ✕ stale, ? a source that is down, and – does not apply."


def _tiles(
    id: int, about: str, path: str, cluster: str, columns: list[Column], w: int, h: int
) -> Panel:
    query = api(path, cluster=cluster)
    panel = stat(id, "", about, query, columns, w=w, h=h, filled=True, colour=f"dark-{f.BAD}")
    panel.defaults["noValue"] = "NO DATA"
    panel.options["reduceOptions"] |= {"values": True, "limit": 50}
    panel.options |= {"orientation": "vertical", "textMode": "value"}
    return panel


def _label(id: int, text: str, about: str) -> Panel:
    """A stat rather than a text panel, since a text panel would scroll at this height."""
    look = replace(f.label(text), colour=f.PLAIN)
    query = api("/currency")  # any one row will do, and this is the cheapest
    panel = stat(id, "", about, query, [Column("currency", format=look)], w=LABELS, h=2, empty=text)
    panel.options |= {"colorMode": "none", "text": {"valueSize": 24}}
    panel.transparent = True
    return panel


def _names(cluster: str, w: int) -> Panel:
    panel = _tiles(
        2,
        "UP: every source answers. PARTLY: the job list is fresh, but another source is down. "
        "FAILING: the last poll of the job list failed. STALE: that list is out of date.",
        "/noc/clusters",
        cluster,
        [Column("cluster", hidden=True), Column("status_text", format=MARKED)],
        w,
        3,
    )
    panel.options |= {"textMode": "value_and_name", "text": {"titleSize": 20, "valueSize": 20}}
    return panel


def _conditions(cluster: str) -> Panel:
    panel = _tiles(
        3,
        "The alert rules whose condition holds now, with how many jobs, nodes, users or projects "
        "it concerns. jobglass works them out itself, without the rules' waiting times.",
        "/noc/conditions",
        cluster,
        [Column("text", format=MARKED)],
        ALARMS,
        13,
    )
    panel.defaults["noValue"] = "✕ NO ANSWER FROM JOBGLASS"
    panel.options |= {"orientation": "horizontal"}
    return panel


def _attention(cluster: str) -> Panel:
    marks = {"/^(✕|STALE).*/": f.BAD, "/^!.*/": f.WARN}
    return table(
        4,
        "Jobs that need attention",
        "The last hour's newest failures, the largest idle jobs, and those that have waited "
        "longest, other than by choice. An array takes one row.",
        api("/noc/jobs", cluster=cluster, limit="9"),
        [
            Column("reason", "Reason", f.patterns(marks), 160, grow=True),
            Column("job_id", "Job", width=115, link=TO_LIVE_JOB),
            Column("cluster", "Cluster", width=105, hidden=cluster != "*"),
            Column("queue", "Queue", width=90),
            Column("size", "Size", width=100),
        ],
        w=ALARMS,
        h=11,
        empty="NO DATA",
    )


def _clock(cluster: str) -> Panel:
    panel = stat(
        5,
        "",
        "When the oldest job list was read. A browser that has lost Grafana may keep its last "
        "picture, and then this time stands still.",
        api("/freshness", root="", cluster=cluster),
        [Column("as_of", "Jobs as of", f.Format("timestamp", unit="time:ddd HH:mm"))],
        w=ALARMS,
        h=2,
        size=30,
        named=True,
        empty="NO DATA",
    )
    panel.options |= {"wideLayout": True, "text": {"titleSize": 24, "valueSize": 30}}
    return panel


def _graph(id: int, title: str, about: str, lines: dict[str, str], w: int, h: int) -> Panel:
    # The server repeats its last list during an outage, which would draw a calm level line.
    read = f' and on (cluster) ({m.SOURCE_UP.name}{{source="queue"}} == 1)'
    panel = graph(
        id,
        title,
        f"{about} A gap means that the job list could not be read.",
        [Prom(f"({expression}){read}", legend) for legend, expression in lines.items()],
        f.COUNT if len(lines) == 1 else f.SHARE_AXIS,
        w=w,
        h=h,
        empty="NO DATA",
    )
    panel.defaults["custom"] |= {"lineWidth": 3, "showPoints": "never", "fillOpacity": 6}
    return panel


def _graphs(cluster: str, left: int, top: int, right: int) -> dict[tuple[int, int], Panel]:
    """By (y, x). They fill what the figures leave: below `top`, and from `left` to `right`."""

    def total(series: str, *matchers: str, over: str = "") -> str:
        chosen = [*matchers, *([] if cluster == "*" else [f'cluster="{cluster}"'])]
        selector = f"{series}{{{', '.join(chosen)}}}"
        return f"sum by (cluster) ({f'increase({selector}[{over}])' if over else selector})"

    pending = {"{{cluster}}": total(m.JOBS.name, f'state="{State.PENDING}"')}
    ended = {"{{cluster}}": total(m.JOBS_FINISHED.name, over="1h")}
    backlog = partial(_graph, 6, "Pending", "The backlog.", pending)
    throughput = partial(_graph, 7, "Ended in 1 h", "Throughput.", ended)
    if cluster == "*":
        return {(top, 0): backlog(8, HEIGHT - top), (top, 8): throughput(right - 8, HEIGHT - top)}
    use = {
        "CPUs given": f"{total(m.CPUS_ALLOCATED.name)} / {total(m.CPUS.name)}",
        "CPU efficiency": f"{total(m.USER_CPUS_USED.name)} / {total(m.USER_CPUS_MEASURED.name)}",
    }
    return {
        (0, left): backlog(right - left, 9),
        (9, left): throughput(right - left, top - 9),
        (top, 0): _graph(8, "Use", "CPUs allocated, and how busy.", use, right, HEIGHT - top),
    }


def _uid(cluster: str) -> str:
    """Grafana allows 40 letters, digits, dashes and underscores."""
    uid = f"jobglass-noc-{cluster}"
    if len(uid) <= MAX_UID and re.fullmatch(r"[\w-]+", uid, re.ASCII):
        return uid
    digest = hashlib.sha256(cluster.encode()).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '-', uid)[: MAX_UID - 7]}-{digest}"


def build(cluster: str = "*") -> Board:
    """With a cluster's name, a copy for it alone, which has more room for its graphs."""
    right = 24 - ALARMS
    w = right - LABELS if cluster == "*" else 4
    at = {
        (0, 0): data_age(cluster=cluster, size=20),
        (0, LABELS): _names(cluster, w),
        (0, right): _conditions(cluster),
        (13, right): _attention(cluster),
        (24, right): _clock(cluster),
    }
    for n, (field, (label, about)) in enumerate(LINES.items()):
        columns = [Column(field, format=MARKED)]
        figures = _tiles(10 + n, about + LEGEND, "/noc/clusters", cluster, columns, w, 2)
        at |= {(3 + 2 * n, 0): _label(30 + n, label, about), (3 + 2 * n, LABELS): figures}
    at |= _graphs(cluster, LABELS + w, 3 + 2 * len(LINES), right)
    screen = board(
        "noc",
        "Every cluster on one screen, for a wall. It has no variables and names no person.",
        [],
        [at[place] for place in sorted(at)],
        since="now-6h",
        refresh="30s",
    )
    if cluster != "*":
        screen.uid, screen.title = _uid(cluster), f"{screen.title}, {cluster}"
    return screen

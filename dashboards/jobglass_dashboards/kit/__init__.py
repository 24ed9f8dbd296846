"""A small kit for dashboards, on grafanalib. boards/queue.py is a good example of its use."""

from jobglass_dashboards.kit import formats
from jobglass_dashboards.kit.board import Board, Row, board, render, row
from jobglass_dashboards.kit.columns import Column
from jobglass_dashboards.kit.links import (
    SAME_TIME,
    TO_JOB,
    TO_LIVE_JOB,
    TO_TASK,
    Link,
    cell,
    to_board,
    to_queue,
    to_url,
)
from jobglass_dashboards.kit.panels import (
    Panel,
    bars,
    data_age,
    downloads,
    graph,
    link_bar,
    logs,
    stat,
    table,
)
from jobglass_dashboards.kit.queries import Api, Prom, Sources, api, matching
from jobglass_dashboards.kit.variables import (
    CHOOSE_ALL,
    choice,
    lookup,
    pager,
    pick,
    row_limit,
    textbox,
)

__all__ = [
    "CHOOSE_ALL",
    "SAME_TIME",
    "TO_JOB",
    "TO_LIVE_JOB",
    "TO_TASK",
    "Api",
    "Board",
    "Column",
    "Link",
    "Panel",
    "Prom",
    "Row",
    "Sources",
    "api",
    "bars",
    "board",
    "cell",
    "choice",
    "data_age",
    "downloads",
    "formats",
    "graph",
    "link_bar",
    "logs",
    "lookup",
    "matching",
    "pager",
    "pick",
    "render",
    "row",
    "row_limit",
    "stat",
    "table",
    "textbox",
    "to_board",
    "to_queue",
    "to_url",
]

from itertools import product

import pytest

from jobglass.api.routes.job import MARKS
from jobglass.insight.case import Tone
from jobglass.model import ExitReason, Flag, NodeState, Reason, State
from jobglass_dashboards import replay
from jobglass_dashboards.boards.job import TONE
from jobglass_dashboards.kit import Column, Prom, api, board, cell, row, table, to_queue
from jobglass_dashboards.kit import formats as f


@pytest.mark.parametrize(
    ("format", "values"),
    [
        (f.STATE, State),
        (f.REASON, Reason),
        (f.EXIT_REASON, ExitReason),
        (f.NODE_STATE, NodeState),
        (f.FLAGS, Flag),
    ],
)
def test_every_state_has_words_of_its_own(format, values):
    options = format.mappings[0]["options"]
    assert len({options[value]["text"] for value in values}) == len(values)


def test_every_tone_has_a_mark_and_a_colour_of_its_own():
    colours = {m["options"]["pattern"]: m["options"]["result"]["color"] for m in TONE.mappings}
    assert len({colours[f"/^{MARKS[tone]}.*/"] for tone in Tone}) == len(Tone)


def test_a_jobs_flags_are_worded_in_any_combination():
    for flags in product(("idle", ""), ("long", ""), ("memory_under", "memory_over")):
        assert "_" not in f.FLAGS.mappings[0]["options"][",".join(filter(None, flags))]["text"]


def test_panels_take_the_highest_free_place_and_a_folded_row_takes_one_line():
    def box(id, w, h):
        return table(id, "", "", api("/jobs"), [], w=w, h=h)

    rows = [row(5, "", [box(6, 24, 9)], folded=True), row(7, "", [box(8, 12, 2)])]
    laid = board("queue", "", [], [box(2, 16, 6), box(3, 8, 3), box(4, 8, 3)], rows)
    places = {panel.id: (panel.gridPos.x, panel.gridPos.y) for panel in laid.panels}
    assert places == {2: (0, 0), 3: (16, 0), 4: (16, 3), 5: (0, 6), 7: (0, 7), 8: (0, 8)}


def test_a_link_gets_a_plain_copy_of_a_field_that_is_shown_in_words():
    link = to_queue(state=cell("state"), user=cell("user"))
    panel = table(2, "", "", api("/jobs"), [Column("state", "State", f.STATE, link=link)])
    fetched = {column["text"]: column["selector"] for column in panel.targets[0]["columns"]}
    assert fetched == {"state": "state", "state_raw": "state", "user": "user"}
    assert "var-state=${__data.fields.state_raw:percentencode}" in str(panel.overrides)


def test_a_value_stays_text_in_promql():
    target = Prom('up{a="$x", b=~"${x}", c=~"$all"}').target("A", [], "table")
    filled = replay.fill(target, {"x": 'j[1]"', "all": ".*"})
    assert filled["expr"] == r'up{a="j[1]\"", b=~"j\\[1\\]\"", c=~".*"}'

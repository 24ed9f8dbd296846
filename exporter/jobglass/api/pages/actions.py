"""The confirmation page. Opening it changes nothing; its POST acts, once."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from flask import Response, request
from werkzeug.exceptions import BadRequest

from jobglass.api import control
from jobglass.api.audit import Audit, Record
from jobglass.api.control import MAX_JOBS, Key, key_of
from jobglass.api.endpoint import Call, Denied
from jobglass.api.links import Link, dashboard_url
from jobglass.api.pages.render import render
from jobglass.model import Action, Job

WORDS = {
    Action.HOLD: ("Hold", "It stays in the queue, and does not start until released."),
    Action.RELEASE: ("Release", "It may start again."),
    Action.SUSPEND: ("Suspend", "Its processes pause, and keep their memory."),
    Action.RESUME: ("Resume", "Its processes carry on."),
    Action.MOVE_UP: ("Move up", "It goes ahead of others that wait."),
    Action.MOVE_DOWN: ("Move down", "It goes behind others that wait."),
    Action.SWITCH_QUEUE: ("Switch queue", "It moves to that queue."),
    Action.RUN_NOW: ("Run now", "It starts ahead of its turn."),
    Action.SIGNAL: ("Signal", "Its processes get that signal."),
    Action.REQUEUE: ("Requeue", "This run ends, and the job starts again from the beginning."),
    Action.CANCEL: ("Cancel", "It ends. This cannot be undone."),
    Action.KILL: ("Hard kill", "It ends at once, with no time to save anything."),
}


class Option(NamedTuple):
    action: Action
    label: str
    effect: str
    jobs: int  # how many of those shown allow it
    choices: Sequence[str] | None


def confirm(call: Call, link: Link) -> Response:
    if not call.site.settings.access.control:
        raise Denied("Job control is switched off on this site.")
    if request.method == "POST":
        return _act(call, link)
    if earlier := Audit(call.site.data_dir).of_link(link.once):
        return _outcome(call, link, earlier, repeated=True)
    jobs = control.jobs_of(call, link)
    allowed = ((job, actions) for job in jobs if (actions := control.offered(call, job)))
    shown = list(islice(allowed, MAX_JOBS))
    return _page(
        "confirm.html",
        call,
        link,
        single=link.filters is None,
        jobs=[(job, msgspec.json.encode(key_of(job)).decode()) for job, _ in shown],
        more=len(shown) == MAX_JOBS or len(jobs) == control.MAX_LOOKED_AT,
        options=[option for action in WORDS if (option := _option(call, action, shown))],
        ticked="all" in request.args,
    )


def _option(
    call: Call, action: Action, shown: Sequence[tuple[Job, frozenset[Action]]]
) -> Option | None:
    jobs = [job for job, actions in shown if action in actions]
    if not jobs:
        return None
    one_of_each = {job.cluster: job for job in jobs}.values()
    lists = [
        found for job in one_of_each if (found := control.choices(call, job, action)) is not None
    ]
    choices = list(dict.fromkeys(choice for found in lists for choice in found))
    if lists and not choices:
        return None
    return Option(action, *WORDS[action], len(jobs), choices if lists else None)


def _act(call: Call, link: Link) -> Response:
    try:
        action = Action(request.form.get("action", ""))
        ticked = request.form.getlist("job")
        keys = [msgspec.json.decode(text, type=Key) for text in ticked]
    except (ValueError, msgspec.DecodeError):
        raise BadRequest("Nothing was done. Go back, and choose an action.") from None
    argument = request.form.get(action) if action in control.TAKES_ARGUMENT else None
    if not 0 < len(keys) <= MAX_JOBS:
        raise BadRequest(f"Nothing was done. Go back, and tick from 1 to {MAX_JOBS} jobs.")
    recorded = [text for key in keys for text in (key.cluster, key.job_id, key.attempt)]
    if max(map(len, [*recorded, argument or ""])) > 4096:
        raise BadRequest("Nothing was done: that is not this page's form.")
    records = control.act(call, link, keys, action, argument or None)
    if records is None:
        return _outcome(call, link, Audit(call.site.data_dir).of_link(link.once), repeated=True)
    return _outcome(call, link, records, repeated=False)


def _outcome(call: Call, link: Link, records: Sequence[Record], *, repeated: bool) -> Response:
    return _page(
        "outcome.html",
        call,
        link,
        status=409 if repeated else 200,
        repeated=repeated,
        label=WORDS[Action(records[0].action)][0],
        records=records,
        done=sum(record.outcome == "done" for record in records),
    )


def _page(template: str, call: Call, link: Link, **values: Any) -> Response:
    back = dashboard_url(call.site, link)
    return render(template, login=link.login, user=call.viewer.user, back=back, **values)

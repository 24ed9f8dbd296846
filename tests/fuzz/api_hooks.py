"""Hooks for schemathesis. A made-up id finds no job, so most requests are given the demo's own."""

import os
import random
from functools import cache

import requests
import schemathesis

# Made-up text in one of these is refused or matches nothing, before the others are looked at.
NARROWING = [
    "user",
    "project",
    "queue",
    "q",
    "state",
    "reason",
    "exit_reason",
    "flag",
    "sort",
    "array_id",
    "ahead_of",
]

dice = random.Random(0)


@cache
def examples(url):
    """Jobs of every state in every cluster, and their nodes."""
    headers = {"Authorization": f"Bearer {os.environ['JOBGLASS_GRAFANA_TOKEN']}"}

    def rows(path, **params):
        return requests.get(url + path, params, headers=headers, timeout=60).json()["rows"]

    states = ("pending", "running", "suspended", "completed", "failed", "cancelled", "requeued")
    return [
        job | {"node": dice.choice(nodes)["node"], "viewer": "admin", "task_id": "batch"}
        for cluster in {row["cluster"] for row in rows("/health")}
        for nodes in [rows("/nodes", cluster=cluster)]
        for state in states
        for job in rows("/jobs", cluster=cluster, state=state, limit=10)
    ]


@schemathesis.hook
def before_call(context, case, kwargs):
    if not isinstance(case.query, dict) or dice.random() < 0.25:
        return
    example = dice.choice(examples(case.operation.base_url.rstrip("/")))
    declared = {parameter.name for parameter in case.operation.query}
    for name in declared & {"viewer", "cluster", "job_id", "attempt", "node", "task_id"}:
        case.query[name] = example[name]
    for name in NARROWING:
        if dice.random() < 0.8:
            case.query.pop(name, None)

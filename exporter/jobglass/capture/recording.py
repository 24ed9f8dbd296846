"""A survey as files: one for each reply, and an index of the requests and the problems."""

import getpass
import json
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, unquote

from jobglass import __version__
from jobglass.capture.aliases import Aliases
from jobglass.capture.kinds import Kind, kind_of
from jobglass.capture.layouts import rewrite
from jobglass.capture.survey import Exchange, Survey
from jobglass.schedulers.login import Login, hide
from jobglass.settings import ClusterSettings

INDEX = "index.json"

_ABOUT_JOBS = re.compile(r"squeue |sacct |GET [^?]*/(jobs|apps)\b")


def files_of(survey: Survey, cluster: ClusterSettings) -> dict[str, bytes]:
    aliases, secrets = _learnt(survey, cluster), Login(cluster).secrets()

    def replace(kind: Kind, value: str) -> str:
        return aliases.replace(kind, hide(value, secrets))

    files, replies = {}, []
    for number, exchange in enumerate(survey.exchanges, 1):
        text = _rewritten(exchange, replace)
        name = f"{number:03}-{exchange.step.split()[0]}.txt"
        files[name] = text.encode(errors="surrogateescape")
        request = _request(exchange.request, aliases)
        replies.append({"step": exchange.step, "request": request, "file": name})
    index = {
        "jobglass": __version__,
        "scheduler": cluster.scheduler,
        "time": survey.time,
        "problems": [f"{step}: {replace(Kind.MESSAGE, why)}" for step, why in survey.problems],
        "replies": replies,
    }
    return files | {INDEX: json.dumps(index, indent=2).encode() + b"\n"}


def _rewritten(exchange: Exchange, change: Callable[[Kind, str], str]) -> str:
    about_jobs, shares = bool(_ABOUT_JOBS.match(exchange.request)), "-sstree" in exchange.request

    def by_kind(field: str, value: str) -> str:
        return change(kind_of(field, about_jobs=about_jobs, shares=shares), value)

    return rewrite(exchange.request, exchange.reply.decode(errors="surrogateescape"), by_kind)


def _learnt(survey: Survey, cluster: ClusterSettings) -> Aliases:
    aliases, lists = Aliases(), []

    def learn(kind: Kind, value: str) -> str:
        if kind is Kind.NAMES:
            lists.append(value)
        elif kind in (Kind.USER, Kind.PROJECT, Kind.JOB):
            aliases.replace(kind, value)
        return value

    for exchange in survey.exchanges:
        _rewritten(exchange, learn)
    # Accounting files are not saved, but their jobs' owners are named in requests.
    for user in {cluster.username or "", *(job.user for job in survey.jobs)}:
        learn(Kind.USER, user)
    with suppress(KeyError, OSError):
        learn(Kind.USER, getpass.getuser())
    for value in lists:  # last, so that a name whose kind is known is called by it
        aliases.replace(Kind.NAMES, value)
    return aliases


def _request(request: str, aliases: Aliases) -> str:
    if request.startswith("GET "):
        return re.sub(
            r"(?<=user\.name=)[^&]*",
            lambda found: quote(aliases.replace(Kind.USER, unquote(found[0]))),
            request,
        )
    return shlex.join(aliases.replace(Kind.OTHER, word) for word in shlex.split(request))

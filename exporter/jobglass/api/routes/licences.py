"""Licences, from the scheduler and from FlexNet, and who holds them."""

from collections import defaultdict

from msgspec import Struct

from jobglass.api.endpoint import Call, Page, endpoint
from jobglass.api.filters import RowsQuery
from jobglass.api.memo import shared
from jobglass.api.workload import Workload, workloads
from jobglass.insight import words
from jobglass.insight.licences import licences_of
from jobglass.model import Checkout, Job, Licence, State
from jobglass.model.efficiency import share

SCHEDULER = "scheduler"


class LicenceRow(Struct, kw_only=True):
    cluster: str
    feature: str
    server: str  # or `scheduler`, for one that the scheduler counts itself
    total: int | None
    used: int | None
    free: int | None
    used_ratio: float | None
    mine: int  # held by the chosen users


class CheckoutRow(Struct, kw_only=True):
    cluster: str
    feature: str
    server: str
    user: str
    count: int
    hosts: str | None
    job_ids: str | None


def _holders(work: Workload) -> dict[str, list[tuple[Job, int]]]:
    """Started jobs by the features that they asked the scheduler for."""

    def gather() -> dict[str, list[tuple[Job, int]]]:
        found = defaultdict(list)
        for job in work.listing.by_attempt.values():
            if job.licences and job.state is not State.PENDING and not job.ended:
                for feature, count in licences_of(job).items():
                    found[feature].append((job, count))
        return dict(found)

    return shared(work.listing, "licence holders", gather)


def _checkouts(call: Call, work: Workload, licence: Licence) -> list[Checkout]:
    """Those that the viewer may see. A server knows of no projects, so leads see only their own."""
    if licence.server or licence.checkouts:
        own = work.wanted.visible_to
        return [each for each in licence.checkouts if own is None or each.user == own[0]]
    return [
        Checkout(user=job.user, count=count, host=job.nodes, job_id=job.job_id)
        for job, count in _holders(work).get(licence.feature, ())
        if call.viewer.may_list(job)
    ]


@endpoint("/licences")
def licences(call: Call, query: RowsQuery) -> Page[LicenceRow]:
    """Each feature, the fullest first. `user` only says whose checkouts `mine` counts."""
    rows = []
    for work in workloads(call, query):
        users = work.wanted.users
        for licence in work.cluster.snapshot.licences:
            total, used = licence.total, licence.used
            held = _checkouts(call, work, licence)
            row = LicenceRow(
                cluster=work.name,
                feature=licence.feature,
                server=licence.server or SCHEDULER,
                total=total,
                used=used,
                free=None if total is None or used is None else max(0, total - used),
                used_ratio=share(used, total),
                mine=sum(each.count for each in held if users is None or each.user in users),
            )
            rows.append(row)
    rows.sort(key=lambda row: (-(row.used_ratio or 0), row.cluster, row.feature, row.server))
    return Page(rows[: query.limit], len(rows))


@endpoint("/licences/checkouts")
def checkouts(call: Call, query: RowsQuery) -> Page[CheckoutRow]:
    """Who holds each feature: the chosen users first, and then the largest holders."""
    ranked = []
    for work in workloads(call, query):
        for licence in work.cluster.snapshot.licences:
            by_user = defaultdict(list)
            for each in _checkouts(call, work, licence):
                by_user[each.user].append(each)
            for user, held in by_user.items():
                row = CheckoutRow(
                    cluster=work.name,
                    feature=licence.feature,
                    server=licence.server or SCHEDULER,
                    user=user,
                    count=sum(each.count for each in held),
                    hosts=_some([each.host for each in held]),
                    job_ids=_some([each.job_id for each in held]),
                )
                is_other = user not in (work.wanted.users or ())
                ranked.append(((is_other, -row.count, row.cluster, row.feature, user), row))
    ranked.sort(key=lambda pair: pair[0])
    return Page([row for _, row in ranked[: query.limit]], len(ranked))


def _some(names: list[str | None]) -> str | None:
    return words.listed(sorted(set(filter(None, names))), 1) or None

"""Whether the server can read jobs' files, tried on a few recent jobs of different users."""

from jobglass.doctor.findings import Findings, Row, Subject, broken, ok, skipped, warning
from jobglass.doctor.people import admin_login, login_of
from jobglass.errors import SourceError

USERS = 3
MOUNT = (
    "Mount the jobs' file systems on the server's host, at the same paths. The systemd unit must "
    "not set ProtectHome, and its PrivateTmp hides /tmp."
)
INSTALL = "Set `access.helper`, then as root run `jobglass helper --config FILE --install`."
HELPER = (
    "As root, run `jobglass helper --config FILE --install` again. The server's host must know "
    "the cluster's accounts, and the systemd unit must not set NoNewPrivileges or ProtectHome."
)
_RIGHTS = {"root": "as their owners", "helper": "through the helper", "own": "without the helper"}


def check(subject: Subject, cluster: Row) -> Findings:
    name, rights = cluster["cluster"], cluster["files"]
    if rights == "not offered":
        yield skipped("files", f"{name}: not offered by {cluster['scheduler']}")
        return
    results = []
    for job, login in _jobs(subject, name):
        keys = {key: job[key] for key in ("cluster", "job_id", "attempt")}
        try:
            (result,) = subject.rows("/checkup/files", viewer=login, **keys)
        except SourceError as error:
            remedy = "A file system may hang: list the job's directory on the server's host."
            yield broken("files", f"{name}: job {job['job_id']}: {error}", remedy)
            return
        if result["outcome"] != "unknown":
            text = f"{name}: job {job['job_id']} of {job['user']}: {result['message']}"
            results.append((result["outcome"], text))
    failures = [result for result in results if result[0] != "read"]
    if not results:
        yield skipped("files", f"{name}: no job to try. Run one, then try again")
    elif not failures:
        yield ok("files", f"{name}: read the files of {len(results)} jobs, {_RIGHTS[rights]}")
    else:
        outcome, text = failures[0]
        # One user may have removed a folder, or be an account that the helper must not act as.
        level = broken if len(failures) == len(results) else warning
        if outcome == "missing":
            yield level("files", text, MOUNT)
        elif rights == "own":
            yield warning("files", text.partition(" The site can")[0], INSTALL)
        else:
            yield level("files", text, HELPER if rights == "helper" else MOUNT)


def _jobs(subject: Subject, cluster: str) -> list[tuple[Row, str]]:
    """Each with a login that may read it. Running jobs first: their folders must still exist."""
    access = subject.settings.access
    admin = admin_login(access)
    chosen: dict[str, tuple[Row, str]] = {}
    for state in ("running", "completed,failed"):
        try:
            jobs = subject.rows("/jobs", viewer=admin, cluster=cluster, state=state, limit="200")
        except SourceError:  # history is down, which has a line of its own
            continue
        for job in jobs:
            if len(chosen) < USERS and (login := login_of(access, job["user"]) or admin):
                chosen.setdefault(job["user"], (job, login))
        if chosen:
            break
    return list(chosen.values())

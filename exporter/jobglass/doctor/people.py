"""Whether the admins can log in as admins, and the logins that other checks speak as."""

import grp

from jobglass.api.access import Access
from jobglass.doctor.findings import Findings, Subject, broken, ok, some, warning
from jobglass.settings import AccessSettings


def login_of(settings: AccessSettings, user: str) -> str | None:
    """A Grafana login that is this cluster user."""
    logins, access = settings.logins, Access(settings)
    tried = [user, *(f"{user}@{domain}" for domain in logins.domains), *logins.users]
    return next((login for login in tried if access.viewer(login).user == user), None)


def admin_login(settings: AccessSettings) -> str:
    """The empty login, which is nobody, if no admin has one."""
    users = (user for entry in settings.admins for user in _members(entry) or [])
    return next(filter(None, (login_of(settings, user) for user in users)), "")


def _members(entry: str) -> list[str] | None:
    if not entry.startswith("@"):
        return [entry]
    try:
        return grp.getgrnam(entry[1:]).gr_mem
    except (KeyError, ValueError):
        return None


def check(subject: Subject) -> Findings:
    access = subject.settings.access
    if not access.admins:
        text = "the settings name none, so only a job's owner reads its script, logs and files"
        yield warning("admins", text, "List cluster users under `access.admins`.")
        return
    groups = [entry for entry in access.admins if _members(entry) is None]
    users = [e for e in access.admins if not e.startswith("@") and not login_of(access, e)]
    if groups:
        yield broken("admins", f"there is no group {some(groups)}", "Correct `access.admins`.")
    if users:
        remedy = "`access.admins` lists cluster users. Map their logins under `access.logins`."
        yield broken("admins", f"no Grafana login maps to {some(users)}", remedy)
    login = admin_login(access)
    if login and not subject.rows("/viewer", viewer=login)[0]["admin"]:
        text = f"the server does not take {login} for an admin"
        yield broken("admins", text, "Restart it, so that it reads these settings.")
    elif not groups and not users:
        yield ok("admins", some(access.admins))

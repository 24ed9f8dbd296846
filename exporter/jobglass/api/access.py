"""Who a Grafana login is on the cluster, and what that person may see and do."""

import grp
import os
import pwd
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from jobglass.model import Job
from jobglass.settings import AccessSettings

# What Grafana sends for alert rules and for externally shared dashboards.
SERVICE_LOGINS = frozenset({"service", "grafana_scheduler"})
GROUP_CACHE_SECONDS = 60

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"
_DOMAIN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}"
_QUALIFIED = (
    re.compile(rf"(?P<name>{_NAME})@(?P<domain>{_DOMAIN})"),
    re.compile(rf"(?P<domain>{_DOMAIN})\\(?P<name>{_NAME})"),
)
_NO_USER = "(nobody)"  # no scheduler allows this name, so it matches no job


@dataclass(frozen=True)
class Viewer:
    login: str
    user: str | None = None  # None for anonymous screens, services and unmapped logins
    admin: bool = False
    support: bool = False
    leads: frozenset[str] = frozenset()  # projects
    own_jobs_only: bool = False

    def owns(self, job: Job) -> bool:
        return self.user is not None and job.user == self.user

    def may_read(self, job: Job) -> bool:
        """Its script, logs, files, command, directory and environment."""
        return self.admin or self.support or self.owns(job) or job.project in self.leads

    def may_read_hidden(self, job: Job) -> bool:
        """A job often runs in its owner's home, whose dot-files are no business of a project's."""
        return self.admin or self.support or self.owns(job)

    def shows_hidden(self, job: Job, asked: bool, *paths: str) -> bool:
        """Hidden names are left out unless asked for, or unless one of them has been opened."""
        return self.may_read_hidden(job) and (asked or any("/." in f"/{path}" for path in paths))

    def may_list(self, job: Job) -> bool:
        return not self.own_jobs_only or self.may_read(job)

    def may_control(self, job: Job) -> bool:
        return self.admin or self.owns(job)

    @property
    def visible_to(self) -> tuple[str, frozenset[str]] | None:
        """`may_list`, in the form that JobFilter takes."""
        if not self.own_jobs_only or self.admin or self.support:
            return None
        return self.user or _NO_USER, self.leads


class Access:
    def __init__(self, settings: AccessSettings, clock: Callable[[], float] = time.time) -> None:
        self._settings = settings
        self._clock = clock
        self._domains = {domain.lower() for domain in settings.logins.domains}
        self._users = {login.lower(): user for login, user in settings.logins.users.items()}

    def viewer(self, login: str) -> Viewer:
        """`login` must have come with the bearer token, or from a link that this server signed."""
        settings, user = self._settings, self._user(login)
        if user is None:
            return Viewer(login, own_jobs_only=settings.own_jobs_only)
        leads = settings.project_leads
        return Viewer(
            login,
            user,
            admin=self._among(user, settings.admins),
            support=self._among(user, settings.support),
            leads=frozenset(project for project in leads if self._among(user, leads[project])),
            own_jobs_only=settings.own_jobs_only,
        )

    def _user(self, login: str) -> str | None:
        # Outside ASCII, two logins can share a lower case: the Kelvin sign becomes k.
        folded = login.lower() if login.isascii() else login
        if not login or folded in SERVICE_LOGINS or "${" in login:
            return None
        if folded in self._users:
            return self._users[folded] or None
        if re.fullmatch(_NAME, login):
            return login if self._settings.logins.plain else None
        for form in _QUALIFIED:
            if (match := form.fullmatch(login)) and match["domain"].lower() in self._domains:
                return match["name"]
        return None

    def _among(self, user: str, role: Iterable[str]) -> bool:
        period = int(self._clock() // GROUP_CACHE_SECONDS)
        return any(
            _in_group(user, entry[1:], period) if entry.startswith("@") else entry == user
            for entry in role
        )


@lru_cache(maxsize=65536)
def _in_group(user: str, group: str, period: int) -> bool:
    """`period` only ages the cache: a directory service is slow, but memberships do change."""
    try:
        return grp.getgrnam(group).gr_gid in os.getgrouplist(user, pwd.getpwnam(user).pw_gid)
    except (KeyError, ValueError, OSError):
        return False

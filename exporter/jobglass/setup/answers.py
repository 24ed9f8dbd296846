"""What a new site tells `jobglass init`, and what follows from it."""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from jobglass.api.access import Access
from jobglass.errors import JobglassError
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.registry import make_scheduler
from jobglass.settings import AccessSettings, ClusterSettings, LoginSettings, Settings, TlsSettings

SERVICE_PATH = ("/usr/local/bin", "/usr/bin", "/bin")  # what systemd gives the server
_SECRET_NAME = re.compile(r"JWT|TOKEN|SECRET|PASSW")


@dataclass(frozen=True, kw_only=True)
class Answers:
    cluster: ClusterSettings
    public_url: str
    listen: str
    data_dir: Path
    admins: tuple[str, ...] = ()  # cluster users and groups
    logins: LoginSettings = field(default_factory=LoginSettings)
    grafana_url: str | None = None
    prometheus_url: str | None = None  # set when there are agents
    tls: TlsSettings | None = None
    metrics_token: bool = False


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def listen_for(public_url: str, tls: bool) -> str:
    """The public address's own port, unless that address can only be a reverse proxy's."""
    url = urlsplit(public_url)
    if not url.port or url.port < 1024 or url.path.strip("/") or (url.scheme == "https") != tls:
        return Settings().listen
    host = url.hostname or ""
    if ":" in host:
        return f"[{'::1' if is_loopback(public_url) else '::'}]:{url.port}"
    if is_loopback(public_url):
        return f"{host.replace('localhost', '127.0.0.1')}:{url.port}"
    return f"0.0.0.0:{url.port}"


def domain_of(login: str) -> str | None:
    """Of ada@example.org or EXAMPLE\\ada."""
    match = re.fullmatch(r"[^@\\]+@([^@\\]+)|([^@\\]+)\\[^@\\]+", login)
    return match[1] or match[2] if match else None


def admin_users(admins: tuple[str, ...], logins: LoginSettings) -> tuple[str, ...]:
    """Roles name cluster users, while people know their Grafana logins."""
    access, users = Access(AccessSettings(logins=logins)), []
    for login in admins:
        user = login if login.startswith("@") else access.viewer(login).user
        if not user:
            domain = domain_of(login)
            raise JobglassError(
                f"the admin {login} would be nobody on the cluster. Add "
                + (f"--domain {domain}, or " if domain else "")
                + "--login LOGIN=USER for that one login."
            )
        users.append(user)
    return tuple(dict.fromkeys(users))


def surroundings(cluster: ClusterSettings) -> tuple[str | None, dict[str, str]]:
    """`bin_dir` and `env`: what makes the commands work in this shell, and a service lacks."""
    scheduler = make_scheduler(Context(cluster, Path()))
    if (runner := scheduler.runner) is None:
        return None, {}
    env = {
        name: value
        for name, value in runner.env.items()
        if value
        and os.environ.get(name) == value
        and name not in ("PATH", "LC_ALL")
        and not _SECRET_NAME.search(name)
    }
    for program in scheduler.user_commands:
        with suppress(JobglassError):
            folder = str(Path(runner.locate(program)).absolute().parent)
            return None if folder in SERVICE_PATH else folder, env
    return None, env

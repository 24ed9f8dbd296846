"""The settings of one cluster."""

from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from jobglass.settings.values import Amount, Count, Duration, FilePath, Name, Pattern, Url, Zone


class Price(Struct, frozen=True, kw_only=True):
    """Prices for an hour of allocation: by resource, or by node."""

    queue: str | None = None
    """The queue that these apply to. Unset, every queue without prices of its own."""
    cpu_hour: Amount = 0
    """One CPU."""
    gb_hour: Amount = 0
    """One GiB of memory."""
    gpu_hour: Amount = 0
    """One GPU."""
    node_hour: Amount = 0
    """One node."""

    def __post_init__(self) -> None:
        if self.node_hour and (self.cpu_hour or self.gb_hour or self.gpu_hour):
            raise ValueError("give node_hour or the prices by resource, not both")


class Application(Struct, frozen=True, kw_only=True):
    """Names the application that a job runs. The first match wins."""

    name: str
    """What to call it."""
    pattern: Pattern
    """A regular expression. A group named `version` gives the version."""
    search: Literal["name", "script"] = "name"
    """Whether to search the job's name or its script."""


class ClusterSettings(Struct, frozen=True, kw_only=True):
    """One entry for each cluster."""

    name: Name
    """The `cluster` label. Agents must be started with the same."""
    scheduler: str
    """`slurm`, `gridengine`, `lsf`, `hpcpack`, `yarn` or `simulated`."""
    interval: Duration = Duration(30)
    """Time between polls of the queue, the nodes and accounting."""
    slow_interval: Duration = Duration(300)
    """Time between polls of queues, priorities, shares and licences."""
    timeout: Duration = Duration(60)
    """The time limit of one command or request."""
    max_records: Count = 2_000_000
    """The most records in one command's reply. More fails the poll, which bounds its memory."""
    timezone: Zone | None = None
    """The cluster's time zone, such as `Europe/Berlin`. Unset, the server's."""

    env: dict[str, str] = {}
    """Variables for the scheduler's commands, such as `SLURM_CONF` or `SGE_ROOT`."""
    bin_dir: FilePath | None = None
    """Where those commands are. Unset, on `PATH`."""
    accounting: bool = True
    """Off, history holds only what the controller showed."""
    accounting_file: FilePath | None = None
    """Grid Engine's `accounting` or LSF's `lsb.acct`, if it is not in the usual place."""
    manager_log: FilePath | None = None
    """The manager daemon's log, if it is not where the scheduler says."""
    usage_budget: Count = 0
    """Running jobs to ask `sstat` about in each poll, for a Slurm site without agents."""
    lmstat: tuple[str, ...] = ()
    """The FlexNet command, such as `[lmutil, lmstat, -a, -c, 27000@licences]`."""
    memory_unit: Literal["KB", "MB", "GB", "TB"] | None = None
    """LSF's `LSF_UNIT_FOR_LIMITS`. Unset, the one in `lsf.conf`, or else `MB`."""
    memory_per: Literal["host", "slot", "job"] = "host"
    """What one LSF memory reservation is for."""

    url: Url | None = None
    """The HPC Pack head node, or YARN's ResourceManager."""
    standby_urls: tuple[Url, ...] = ()
    """Others to fail over to."""
    auth: Literal["basic", "ntlm", "kerberos"] = "basic"
    """How to log in there. The last two need the extra of that name."""
    username: str | None = None
    """The account to log in as."""
    password_file: FilePath | None = None
    """A file that holds its password."""
    password_env: str | None = None
    """Or the variable that holds it."""
    ca_file: FilePath | None = None
    """Certificates to trust in place of the usual ones."""
    application_types: tuple[str, ...] = ()
    """The YARN application types to show. Unset, all."""
    timeline_url: Url | None = None
    """YARN's timeline server, for the containers and logs of applications that have ended."""
    domain: str | None = None
    """The Windows domain of HPC Pack's users. Unset, the one in `username`."""
    shares: dict[str, FilePath] = {}
    """Each HPC Pack user's folder on a Windows share, and its mount, with `{user}` in both."""
    public_shares: dict[str, FilePath] = {}
    """Shares, and their mounts, that everyone who can submit a job may read whole."""

    provider: str | None = None
    """Shown on the job page, like the next three."""
    resource_type: str | None = None
    """Such as `HPC cluster`."""
    account: str | None = None
    """The cloud or billing account."""
    region: str | None = None
    """The region or the building."""
    instance_types: dict[Pattern, str] = {}
    """Patterns over a node's name or features, and the instance type that each stands for."""
    applications: tuple[Application, ...] = ()
    prices: tuple[Price, ...] = ()

    @property
    def zone(self) -> ZoneInfo | None:
        """None stands for the server's, as it does in `datetime`."""
        return ZoneInfo(self.timezone) if self.timezone else None

    def __post_init__(self) -> None:
        if self.scheduler in ("hpcpack", "yarn") and not self.url:
            raise ValueError(f"url is missing; {self.scheduler} is reached at an http(s) address")
        for share, mount in self.shares.items():
            if "{user}" not in share or "{user}" not in mount:
                raise ValueError(
                    f"shares: every user could read all of {mount}; put {{user}} in both paths, "
                    "or move the entry to public_shares"
                )
        for key in ("interval", "slow_interval", "timeout"):
            if not 0.1 <= getattr(self, key) <= 7 * 86400:
                raise ValueError(f"{key} must be at least 100ms, and at most 7d")

"""Every setting. The text under each becomes its entry in the settings reference."""

from typing import Literal

from msgspec import Struct, field

from jobglass.settings.alerts import AlertSettings
from jobglass.settings.cluster import ClusterSettings
from jobglass.settings.values import (
    Address,
    Amount,
    Count,
    Duration,
    FilePath,
    Fraction,
    Member,
    Port,
    Url,
)


class LoginSettings(Struct, frozen=True, kw_only=True):
    """How Grafana logins map to cluster users."""

    plain: bool = True
    """A login with no domain is the cluster user of that name."""
    domains: tuple[str, ...] = ()
    """Domains whose logins (`ada@example.org`, `EXAMPLE\\ada`) are the user of that name.
    List only domains that share one set of names. Any other domain maps to nobody."""
    users: dict[str, str] = {}
    """Single logins and their cluster users. These win over the rules above."""


class AccessSettings(Struct, frozen=True, kw_only=True):
    """Who sees and does what. A role lists cluster users, or Unix groups as `"@group"`."""

    admins: tuple[Member, ...] = ()
    """Read everything, daemon logs too, and control any job."""
    support: tuple[Member, ...] = ()
    """Read every job's private data."""
    project_leads: dict[str, tuple[Member, ...]] = {}
    """For each project, who reads its jobs' private data."""
    logins: LoginSettings = field(default_factory=LoginSettings)
    own_jobs_only: bool = False
    """Job lists hold only the jobs whose private data the viewer may read."""
    control: bool = False
    """Allow cancel, hold and the other actions."""
    helper: FilePath | None = None
    """The installed helper, run through sudo to act with a user's rights."""
    token_file: FilePath | None = None
    """Grafana's bearer token. `$JOBGLASS_GRAFANA_TOKEN` wins over it. With neither, one is
    generated as `token` in `data_dir`."""


class HistorySettings(Struct, frozen=True, kw_only=True):
    """Ended jobs."""

    backfill: Duration = Duration(7 * 86400)
    """How far back the first start reads."""
    retention: Duration = Duration(400 * 86400)
    """How long a job is kept after its end. `0` keeps it for ever."""


class MetricsSettings(Struct, frozen=True, kw_only=True):
    """What `/metrics` holds."""

    min_job_age: Duration = Duration(0)
    """A running job gets its own series once it is this old."""
    max_jobs: Count = 50_000
    """The most jobs of one cluster that get their own series; the largest are kept."""
    user_label: bool = True
    """Off, no series names a user. Every Grafana viewer can read every label."""
    token_file: FilePath | None = None
    """A bearer token that scrapes must send."""


class PrometheusSettings(Struct, frozen=True, kw_only=True):
    """How the agents' figures are read back from `prometheus_url`."""

    token_file: FilePath | None = None
    """A bearer token."""
    username: str | None = None
    """The user for basic authentication."""
    password_file: FilePath | None = None
    """That user's password."""
    tenant: str | None = None
    """The tenant, for Mimir or Thanos."""
    tenant_header: str = "X-Scope-OrgID"
    """The header that names the tenant. Thanos uses `THANOS-TENANT`."""
    ca_file: FilePath | None = None
    """Certificates to trust in place of the usual ones."""
    window: Duration = Duration(600)
    """The span of "recent" efficiency."""


class AgentSettings(Struct, frozen=True, kw_only=True):
    """How the server reaches node agents."""

    port: Port = 9751
    """The port that agents listen on."""
    scheme: Literal["http", "https"] = "http"
    """Whether agents serve TLS."""
    ca_file: FilePath | None = None
    """Certificates to trust in place of the usual ones."""
    token_file: FilePath | None = None
    """The agents' token, needed for process lists, daemon logs and task files."""
    addresses: dict[str, Address] = {}
    """HOST:PORT for single nodes whose agent is elsewhere."""


class FlagSettings(Struct, frozen=True, kw_only=True):
    """When a job is flagged."""

    grace: Duration = Duration(300)
    """Run time before a job can be flagged idle, or under its memory."""
    idle_below: Fraction = 0.01
    """Idle: the share of one CPU that the whole job stays under."""
    memory_under: Fraction = 0.5
    """Memory under: the peak is below this share of the reservation."""
    memory_over: Amount = 1.2
    """Memory over: the peak is above this multiple of the reservation."""


class TlsSettings(Struct, frozen=True, kw_only=True):
    """Serve HTTPS."""

    cert_file: FilePath
    """The certificate chain, as PEM."""
    key_file: FilePath
    """Its private key."""


class Settings(Struct, frozen=True, kw_only=True):
    listen: Address = "127.0.0.1:9750"
    """Where the server listens."""
    public_url: Url | None = None
    """The address that browsers reach, sub-path included: the base of signed links.
    Unset, it follows `listen`."""
    grafana_url: Url | None = None
    """Grafana's address in a browser, for links in alerts and back from expired links."""
    data_dir: FilePath | None = None
    """Holds the token and the SQLite history. Unset, it is `/var/lib/jobglass` for root and
    `~/.local/state/jobglass` for others."""
    database_url: str | None = None
    """`postgresql+psycopg://…` to keep history in PostgreSQL."""
    prometheus_url: Url | None = None
    """The Prometheus that scrapes the node agents."""
    currency: str = "USD"
    """The unit of all prices."""
    tls: TlsSettings | None = None
    access: AccessSettings = field(default_factory=AccessSettings)
    history: HistorySettings = field(default_factory=HistorySettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    prometheus: PrometheusSettings = field(default_factory=PrometheusSettings)
    agents: AgentSettings = field(default_factory=AgentSettings)
    flags: FlagSettings = field(default_factory=FlagSettings)
    alerts: AlertSettings = field(default_factory=AlertSettings)
    clusters: tuple[ClusterSettings, ...] = ()

    def __post_init__(self) -> None:
        names = [cluster.name for cluster in self.clusters]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two clusters are named {name}; each needs its own name")

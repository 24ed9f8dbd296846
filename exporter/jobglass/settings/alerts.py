"""Thresholds and grace periods of the alert rules, which the NOC screen shares."""

from msgspec import Struct

from jobglass.settings.values import Amount, Count, Duration, Fraction, Url


class AlertSettings(Struct, frozen=True, kw_only=True):
    """Thresholds of the alert rules. A `_for` is how long the condition must hold."""

    job_grace: Duration = Duration(900)
    """Run time before any rule looks at a job's usage."""
    idle_below: Fraction = 0.01
    """Idle job: the share of one CPU that the whole job stays under."""
    idle_for: Duration = Duration(900)
    """How long a job is idle before it alerts."""
    cpu_below: Fraction = 0.25
    """Low CPU efficiency, over the recent window."""
    memory_below: Fraction = 0.1
    """Low memory efficiency, at the run's peak."""
    memory_unused_gb: Amount = 8
    """And only when at least this many GiB lie unused."""
    gpu_below: Fraction = 0.15
    """Low GPU efficiency, over the recent window."""
    efficiency_for: Duration = Duration(1800)
    """How long any of the three efficiencies is low before it alerts."""
    memory_near_limit: Fraction = 0.95
    """Memory in use, as a share of the allocation."""
    memory_near_limit_for: Duration = Duration(300)
    """How long memory is near the limit."""
    dependency_for: Duration = Duration(1800)
    """A job waits on a dependency that can never be met."""
    failure_ratio: Fraction = 0.3
    """Failure surge: the share of the last hour's ended jobs that failed."""
    failure_min_jobs: Count = 20
    """And only with at least this many failures."""
    failure_for: Duration = Duration(600)
    """How long the surge lasts."""
    backlog_growth: Amount = 0.5
    """Growing backlog: the rise in pending jobs over an hour, as a share."""
    backlog_min_jobs: Count = 100
    """And only with at least this many pending."""
    backlog_for: Duration = Duration(1800)
    """How long the growth lasts."""
    nodes_down: Count = 1
    """Nodes down in one cluster."""
    nodes_down_for: Duration = Duration(600)
    """How long they are down."""
    stale_after: Duration = Duration(300)
    """Stale data: the age of the last good listing."""
    unreported_ratio: Fraction = 0.1
    """The share of running jobs with no usage reported."""
    unreported_for: Duration = Duration(1800)
    """How long that share is unreported."""
    user_waste_cpu_hours: Amount = 1000
    """CPU hours that one user left unused over the last day."""
    project_waste_cpu_hours: Amount = 5000
    """The same for one project."""
    waste_for: Duration = Duration(900)
    """How long either limit is passed."""
    runbook_url: Url | None = None
    """A site's own copy of the runbooks. Unset, alerts link to `/runbooks` below `public_url`."""

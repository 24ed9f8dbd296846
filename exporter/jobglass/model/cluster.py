"""What a cluster has besides jobs: nodes, queues, priorities, shares and licences."""

from msgspec import Struct

from jobglass.model.states import NodeState


class ClusterInfo(Struct, frozen=True, kw_only=True):
    version: str | None = None
    manager_host: str | None = None
    manager_port: int | None = None
    manager_log: str | None = None  # a path on the manager's host
    has_accounting: bool = True
    narrowed_view: str | None = None  # why this account cannot see every job, and the remedy


class Node(Struct, frozen=True, kw_only=True, gc=False):
    """One record a node, however many queues it serves."""

    name: str
    state: NodeState
    native_state: str
    reason: str | None = None
    address: str | None = None  # where its agent is reached, if not by its name
    queues: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    cpus: int | None = None
    cpus_allocated: int | None = None
    load: float | None = None  # in CPUs
    memory_bytes: int | None = None
    memory_allocated_bytes: int | None = None
    memory_used_bytes: int | None = None
    gpus: int | None = None
    gpus_allocated: int | None = None


class Queue(Struct, frozen=True, kw_only=True):
    name: str
    open: bool  # accepts and starts jobs
    native_state: str
    default: bool = False
    cpus: int | None = None
    node_count: int | None = None
    time_limit_seconds: int | None = None


class Priority(Struct, frozen=True, kw_only=True, gc=False):
    """The parts of one job's priority. A scheduler fills the ones that it has."""

    run_id: str
    queue: str | None = None
    total: float | None = None

    # Weighted factors, which add up to the total.
    age: float | None = None
    fair_share: float | None = None
    size: float | None = None
    queue_factor: float | None = None
    qos: float | None = None
    resources: float | None = None
    nice: float | None = None

    # Tickets and urgency.
    share: float | None = None
    tickets: float | None = None
    override_tickets: float | None = None
    functional_tickets: float | None = None
    share_tree_tickets: float | None = None
    normalised_tickets: float | None = None
    urgency: float | None = None
    resource_urgency: float | None = None
    wait_urgency: float | None = None
    deadline_urgency: float | None = None
    normalised_urgency: float | None = None
    posix_priority: float | None = None
    normalised_posix_priority: float | None = None


class Share(Struct, frozen=True, kw_only=True):
    """One line of a fair-share tree."""

    project: str | None = None
    user: str | None = None
    queue: str | None = None
    shares: float | None = None
    entitled_ratio: float | None = None
    used_ratio: float | None = None
    priority: float | None = None  # higher goes first


class Checkout(Struct, frozen=True, kw_only=True):
    user: str
    count: int
    host: str | None = None
    job_id: str | None = None


class Licence(Struct, frozen=True, kw_only=True):
    feature: str
    total: int | None
    used: int | None
    server: str | None = None  # None for a licence that the scheduler counts itself
    checkouts: tuple[Checkout, ...] = ()  # empty where the holders are read from Job.licences

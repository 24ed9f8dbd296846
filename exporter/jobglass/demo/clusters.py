"""The demo's settings: three simulated clusters that share out the jobs."""

from msgspec.structs import replace

from jobglass.schedulers.simulated.layout import Layout
from jobglass.schedulers.simulated.setup import JOBS_PER_LANE, Setup
from jobglass.settings import (
    AccessSettings,
    Application,
    ClusterSettings,
    Duration,
    HistorySettings,
    Price,
    Settings,
)

DEFAULT_JOBS = 1500
DEFAULT_SEED = 1
ADMIN = "admin"
MAX_BACKFILL_JOBS = 100_000  # a large demo starts with fewer days
_WEEK_HOURS = 7 * 24
_SMALL = 20_000  # up to this many jobs, polls are cheap enough to come often

_PROGRAMS = {
    "earthsim": "EarthSim",
    "flowsolve": "FlowSolve",
    "gatesmith": "GateSmith",
    "gridtool": "GridTool",
    "latticeq": "LatticeQ",
    "logicsim": "LogicSim",
    "meshkit": "MeshKit",
    "moldyn": "MolDyn",
    "seqalign": "SeqAlign",
    "statlab": "StatLab",
    "tensorkit": "TensorKit",
    "varcall": "VarCall",
}
_APPLICATIONS = (
    Application(name="Notebook", pattern="notebook|-shell"),
    *(
        Application(
            name=name, pattern=rf"module load {module}/(?P<version>[\d.]+)", search="script"
        )
        for module, name in _PROGRAMS.items()
    ),
)

# The zones are eight hours apart, as the clusters' working days are.
_CPU = ClusterSettings(
    name="sim-cpu",
    scheduler="simulated",
    timezone="Europe/Berlin",
    resource_type="General CPU cluster",
    region="europe",
    prices=(
        Price(cpu_hour=0.03, gb_hour=0.002),
        Price(queue="mpi", node_hour=0.72),
    ),
)
_GPU = ClusterSettings(
    name="sim-gpu",
    scheduler="simulated",
    timezone="America/Denver",
    resource_type="GPU cluster",
    region="america",
    prices=(
        Price(cpu_hour=0.02, gb_hour=0.002, gpu_hour=1.1),
        Price(queue="train", cpu_hour=0.02, gb_hour=0.002, gpu_hour=2.4),
    ),
)
_TICKETS = ClusterSettings(
    name="sim-tickets",
    scheduler="simulated",
    timezone="Asia/Tokyo",
    resource_type="Engineering farm",
    region="asia",
    prices=(Price(cpu_hour=0.04, gb_hour=0.003),),
)


def _setups(jobs: int, seed: int) -> list[tuple[ClusterSettings, Setup]]:
    """All but the first take whole lanes, so that a fifth of the sum is running."""
    lanes = jobs // JOBS_PER_LANE
    shared = lanes * 30 // 100
    gpu, tickets = (lanes * share // 100 * JOBS_PER_LANE for share in (14, 21))
    cpu = jobs - shared * JOBS_PER_LANE - gpu - tickets
    return [
        (_CPU, Setup(kind="cpu", jobs=cpu, seed=seed, shared_lanes=shared)),
        (_GPU, Setup(kind="gpu", jobs=gpu, seed=seed, shared_lanes=shared)),
        (_TICKETS, Setup(kind="tickets", jobs=tickets, seed=seed, shared_lanes=shared)),
    ]


def demo_settings(jobs: int = DEFAULT_JOBS, seed: int = DEFAULT_SEED) -> Settings:
    clusters, ends_per_hour = [], 0.0
    for cluster, setup in _setups(jobs, seed):
        layout = Layout(cluster.name, setup)
        ends_per_hour += layout.ends_per_hour()
        kinds = (queue.hardware for queue in layout.profile.queues.values())
        clusters.append(
            replace(
                cluster,
                env=setup.to_env(),
                interval=Duration(10 if jobs <= _SMALL else 30),
                slow_interval=Duration(60 if jobs <= _SMALL else 300),
                provider="Simulated",
                account="demo",
                instance_types={f"^{kind.prefix}": kind.instance_type for kind in kinds},
                applications=_APPLICATIONS,
            )
        )
    hours = min(_WEEK_HOURS, int(MAX_BACKFILL_JOBS / max(1, ends_per_hour)))
    return Settings(
        access=AccessSettings(admins=(ADMIN,), control=True),
        history=HistorySettings(backfill=Duration(hours * 3600), retention=Duration(30 * 86400)),
        clusters=tuple(clusters),
    )

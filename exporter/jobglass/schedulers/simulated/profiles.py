"""The three kinds of simulated cluster. Every user, project and program here is invented."""

from jobglass.model import Reason
from jobglass.schedulers.simulated.profile import (
    Habit,
    Hardware,
    Partition,
    Pattern,
    Profile,
    Style,
    Workload,
)

BUSY = Style(cpu=(0.86, 0.96), memory=(0.6, 0.85), gpu=(0.78, 0.95))
FAIR = Style(cpu=(0.55, 0.8), memory=(0.5, 0.75), gpu=(0.45, 0.7))
SERIAL = Style(cpu=(0.06, 0.12), memory=(0.2, 0.55), gpu=(0.2, 0.4))
HOARDER = Style(cpu=(0.6, 0.9), memory=(0.03, 0.09), gpu=(0.5, 0.8))
TIGHT = Style(cpu=(0.8, 0.95), memory=(0.93, 0.99), gpu=(0.7, 0.9))
OVER = Style(cpu=(0.75, 0.95), memory=(1.1, 1.6))  # where memory is not enforced
STARVED = Style(cpu=(0.85, 0.96), memory=(0.5, 0.7), gpu=(0.03, 0.12))
IDLE = Style(cpu=(0.0001, 0.0004), memory=(0.02, 0.2))

DEPARTMENTS = {
    "aero": "engineering",
    "chips": "engineering",
    "climate": "earth-science",
    "genomics": "life-science",
    "language": "computing",
    "materials": "physics",
    "platform": "computing",
    "proteins": "life-science",
    "vision": "computing",
}

# The run time of the daytime workloads, which all clusters must agree on.
DAYTIME_MINUTES = 100

_STANDARD = Hardware("cn", "c2.64xlarge", cpus=64, memory_gb=256)
_LARGE = Hardware("hm", "m2.64xlarge", cpus=64, memory_gb=1024)
_FABRIC = Hardware("ib", "h1.16xlarge", cpus=16, memory_gb=64)
_TRAINING = Hardware("gt", "g8.64xlarge", cpus=64, memory_gb=512, gpus=8)
_INFERENCE = Hardware("gi", "g4.32xlarge", cpus=32, memory_gb=192, gpus=4)
_FARM = Hardware("farm", "c1.32xlarge", cpus=32, memory_gb=256)

# fmt: off
CPU = Profile(
    shift=0,
    queues={
        "batch": Partition(_STANDARD, 72, 1000),
        "short": Partition(_STANDARD, 4, 3000),
        "himem": Partition(_LARGE, 96, 1500),
        "mpi": Partition(_FABRIC, 96, 2000),
    },
    licences=("flowsolve", "meshkit"),
    daytime=Workload("batch", 8, 32, DAYTIME_MINUTES, (
        Habit("amber", "genomics", "call-variants", "varcall-4.2", BUSY, 6),
        Habit("birch", "climate", "regrid", "gridtool-2.1", FAIR, 12),
        Habit("admin", "platform", "build-stack", "buildkit-1.9", FAIR, 4),
        Habit("cedar", "materials", "relax-cell", "latticeq-7.3", BUSY, 4),
    )),
    workloads=(
        Workload("batch", 4, 16, 70, share=8, pattern=Pattern.ARRAY, habits=(
            Habit("amber", "genomics", "align-reads", "seqalign-2.8", BUSY, 4),
            Habit("admin", "genomics", "checksum-archive", "archiver-3.0", FAIR, 8),
        )),
        Workload("batch", 16, 64, 380, share=30, backlog=1.3, habits=(
            Habit("cedar", "materials", "band-structure", "latticeq-7.3", BUSY, 12),
            Habit("dune", "materials", "phonon-scan", "latticeq-6.8", SERIAL, 48),
            Habit("ember", "aero", "wing-polar", "flowsolve-24.1", BUSY, 24, "flowsolve"),
            Habit("admin", "climate", "downscale", "gridtool-2.1", BUSY, 24),
            Habit("fern", "proteins", "dock-ligands", "moldyn-2025.2", HOARDER, 24),
        )),
        Workload("batch", 2, 8, 210, share=24, backlog=1.5, habits=(
            Habit("garnet", "climate", "station-stats", "statlab-4.4", BUSY, 8, None, Reason.LIMIT),
            Habit("hazel", "genomics", "annotate", "varcall-4.2", TIGHT, 12),
            Habit("admin", "platform", "index-metadata", "archiver-3.0", HOARDER, 48),
            Habit("iris", "aero", "mesh-refine", "meshkit-11", FAIR, 8, "meshkit"),
        )),
        Workload("short", 4, 8, 22, share=5, backlog=0.25, habits=(
            Habit("admin", "platform", "smoke-test", "buildkit-1.9", BUSY, 1),
            Habit("birch", "climate", "plot-anomaly", "statlab-4.4", FAIR, 2),
            Habit("amber", "genomics", "quality-check", "seqalign-2.8", BUSY, 1),
        )),
        Workload("himem", 16, 240, 560, share=10, backlog=0.6, habits=(
            Habit("hazel", "genomics", "assemble-genome", "seqalign-2.8", TIGHT, 24),
            Habit("juniper", "proteins", "cluster-families", "statlab-4.4", HOARDER, 72),
            Habit("admin", "genomics", "build-index", "seqalign-2.8", FAIR, 24),
        )),
        Workload("mpi", 16, 56, 420, share=8, nodes=4, backlog=0.8, habits=(
            Habit("ember", "aero", "rotor-wake", "flowsolve-24.1", BUSY, 12, "flowsolve"),
            Habit("admin", "climate", "ocean-spinup", "earthsim-5.1", BUSY, 24),
            Habit("dune", "materials", "melt-quench", "moldyn-2025.2", SERIAL, 48),
        )),
        Workload("mpi", 16, 56, 900, share=0, backlog=0.3, pattern=Pattern.WIDE, habits=(
            Habit("birch", "climate", "global-ensemble", "earthsim-5.1", BUSY, 24, None,
                  Reason.RESERVATION),
        )),
        Workload("batch", 8, 32, 480, share=4, backlog=0, habits=(
            Habit("juniper", "proteins", "notebook", "notebook-7.2", IDLE, 24),
            Habit("admin", "platform", "debug-shell", "notebook-7.2", IDLE, 24),
        )),
        Workload("batch", 8, 16, 240, share=4, backlog=0.5, pattern=Pattern.SLICED, habits=(
            Habit("admin", "platform", "scrub-scratch", "archiver-3.0", FAIR, 24),
            Habit("fern", "proteins", "fold-screen", "moldyn-2025.2", BUSY, 12),
        )),
    ),
)

GPU = Profile(
    shift=1,
    queues={
        "train": Partition(_TRAINING, 96, 1000, "Normal"),
        "infer": Partition(_INFERENCE, 24, 2000, "High"),
        "interactive": Partition(_INFERENCE, 24, 4000, "Highest"),
    },
    daytime=Workload("infer", 4, 32, DAYTIME_MINUTES, gpus=1, habits=(
        Habit("kelp", "vision", "evaluate", "tensorkit-2.6", FAIR, 4),
        Habit("lark", "language", "embed-corpus", "tensorkit-2.6", BUSY, 6),
        Habit("admin", "vision", "score-images", "tensorkit-2.5", BUSY, 8),
    )),
    workloads=(
        Workload("train", 8, 60, 110, share=8, gpus=1, pattern=Pattern.ARRAY, habits=(
            Habit("kelp", "vision", "tune-rates", "tensorkit-2.6", BUSY, 6),
        )),
        Workload("train", 16, 120, 430, share=12, gpus=2, backlog=1.3, habits=(
            Habit("lark", "language", "finetune", "tensorkit-2.6", BUSY, 24),
            Habit("maple", "vision", "segment-train", "tensorkit-2.5", STARVED, 48),
            Habit("admin", "language", "distil-model", "tensorkit-2.6", FAIR, 24),
        )),
        Workload("train", 64, 480, 1000, share=3, gpus=8, nodes=2, backlog=0.7, habits=(
            Habit("nova", "language", "pretrain", "tensorkit-2.6", BUSY, 48, None, Reason.LIMIT),
        )),
        Workload("infer", 8, 48, 150, share=10, gpus=1, habits=(
            Habit("fern", "proteins", "predict-fold", "moldyn-2025.2", TIGHT, 6),
            Habit("maple", "vision", "render-views", "tensorkit-2.5", HOARDER, 12),
        )),
        Workload("interactive", 4, 32, 300, share=4, gpus=1, backlog=0, habits=(
            Habit("nova", "language", "notebook", "notebook-7.2", IDLE, 12),
            Habit("admin", "platform", "gpu-shell", "notebook-7.2", IDLE, 12),
            Habit("kelp", "vision", "notebook", "notebook-7.2", SERIAL, 12),
        )),
    ),
)

TICKETS = Profile(
    shift=2,
    tickets=True,
    queues={
        "all.q": Partition(_FARM, 48, 1000),
        "regress.q": Partition(_FARM, 12, 2000),
        "long.q": Partition(_FARM, 168, 500),
    },
    licences=("logicsim", "timing", "layout"),
    daytime=Workload("all.q", 4, 16, DAYTIME_MINUTES, (
        Habit("onyx", "chips", "synthesise", "gatesmith-25.3", BUSY, 4),
        Habit("pearl", "chips", "check-timing", "gatesmith-25.3", FAIR, 6, "timing"),
        Habit("admin", "chips", "lint-design", "logicsim-12.0", FAIR, 8),
    )),
    workloads=(
        Workload("regress.q", 2, 8, 55, share=8, pattern=Pattern.ARRAY, habits=(
            Habit("quartz", "chips", "nightly-regress", "logicsim-12.0", BUSY, 2, "logicsim"),
        )),
        Workload("all.q", 4, 24, 200, share=26, backlog=1.3, habits=(
            Habit("onyx", "chips", "gate-sim", "logicsim-12.0", BUSY, 8, "logicsim"),
            Habit("reed", "aero", "crash-case", "flowsolve-23.2", OVER, 12),
            Habit("admin", "chips", "power-estimate", "gatesmith-25.3", OVER, 12, "timing"),
            Habit("sage", "materials", "fit-potential", "statlab-4.4", SERIAL, 24),
            Habit("iris", "aero", "fatigue-sweep", "meshkit-11", BUSY, 8),
        )),
        Workload("long.q", 8, 64, 1100, share=18, backlog=0.6, habits=(
            Habit("pearl", "chips", "place-route", "gatesmith-25.3", BUSY, 72, "layout"),
            Habit("reed", "aero", "thermal-soak", "flowsolve-23.2", HOARDER, 96),
        )),
        Workload("long.q", 4, 16, 300, share=5, backlog=0.5, pattern=Pattern.SLICED, habits=(
            Habit("sage", "materials", "monte-carlo", "statlab-4.4", BUSY, 24),
            Habit("admin", "chips", "formal-proof", "logicsim-12.0", BUSY, 24),
        )),
    ),
)
# fmt: on

PROFILES = {"cpu": CPU, "gpu": GPU, "tickets": TICKETS}

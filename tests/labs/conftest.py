from tests.labs.gridengine_lab import gridengine_lab  # noqa: F401
from tests.labs.slurm_lab import slurm_lab  # noqa: F401

from tests.labs.slurm_lab import slurm_lab  # noqa: F401

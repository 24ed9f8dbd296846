"""The licences that a job asks its scheduler for."""

from jobglass.model import Job


def licences_of(job: Job) -> dict[str, int]:
    """From text such as `solver:2,viewer`. A feature's own name may hold a colon."""
    found: dict[str, int] = {}
    for part in filter(None, (job.licences or "").split(",")):
        feature, _, count = part.rpartition(":")
        name, held = (feature, int(count)) if feature and count.isdecimal() else (part, 1)
        found[name] = found.get(name, 0) + held
    return found

"""Waits for a scheduler to show that an action took effect."""

import time
from collections.abc import Callable

from jobglass.errors import SourceError
from jobglass.model import Job

PAUSES = (0, 0.1, 0.3, 0.6, 1, 1, 2)


def confirm(read: Callable[[], Job], done: Callable[[Job], bool], title: str) -> Job:
    for pause in PAUSES:
        time.sleep(pause)
        try:
            job = read()
        except SourceError as error:
            raise SourceError(f"{title} took the request, but then: {error}") from None
        if done(job):
            return job
    raise SourceError(
        f"{title} took the request, but {sum(PAUSES):g} s later the job is {job.native_state} "
        "and shows no effect. Look again shortly."
    )

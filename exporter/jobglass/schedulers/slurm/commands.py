"""Runs Slurm's commands, several of which exit 0 when they fail."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing

from jobglass import process
from jobglass.errors import SourceError
from jobglass.model import Rejected
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.runner import Runner
from jobglass.schedulers.slurm import framing
from jobglass.schedulers.slurm.framing import Row

_INHERITED = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "LD_LIBRARY_PATH")
_FIXED = {
    "SLURM_TIME_FORMAT": "%s",
    "SLURM_BITSTR_LEN": "0",  # whole lists of array tasks
    # Or squeue folds held and requeued tasks into their array's range, and joins the reasons.
    "SQUEUE_ARRAY_UNIQUE": "1",
    # In a federation, each cluster counts its own jobs.
    **{f"{program}_LOCAL": "1" for program in ("SQUEUE", "SACCT", "SINFO", "SPRIO")},
}
NOT_THE_OWNER = "job script retrieval failed: Invalid user id"
# Other lines on stderr are warnings, which a working site may print on every call.
_FAILURE = re.compile(
    r"^.*(Invalid \w+( \w+)? format specification|Unable to contact|Socket timed out|Zero Bytes"
    r"|Connection refused|Problem talking to the database|Protocol authentication error"
    rf"|Access/permission denied|slurm_load_\w+ error|fatal:|{NOT_THE_OWNER}).*$",
    re.MULTILINE,
)
UNKNOWN_JOB = "Invalid job id"


def _check(program: str, stderr: str) -> None:
    if failure := _FAILURE.search(stderr):
        raise SourceError(f"{program} failed: {failure[0][:300]}")


class Commands:
    def __init__(self, context: Context) -> None:
        self.runner = Runner(
            context.cluster, context.calls, context.as_user, inherit=_INHERITED, fixed=_FIXED
        )

    def stream(
        self, argv: Sequence[str], user: str | None = None, mark: bytes | None = b"\n"
    ) -> Iterator[bytes]:
        ended = process.Exit()
        with closing(self.runner.stream(argv, ended, mark=mark, user=user)) as chunks:
            yield from chunks
        _check(argv[0], ended.stderr)

    def read(self, argv: Sequence[str], user: str | None = None) -> bytes:
        reply = self.runner.run(argv, user=user)
        _check(argv[0], reply.stderr)
        return reply.stdout

    def lines(self, argv: Sequence[str], user: str | None = None) -> Iterator[bytes]:
        """For output that holds no text of users' choosing."""
        for lines in framing.split(self.stream(argv, user), b"\n", argv[0]):
            yield from filter(None, lines)

    def table(self, argv: Sequence[str], fields: Sequence[str]) -> Iterator[Row | Rejected]:
        """These fields from squeue, sinfo or sacct."""
        token = framing.new_token()
        if argv[0] == "sacct":
            layout = ["-n", "-p", f"--delimiter={token}", "-o", ",".join(fields)]
        else:
            layout = ["-h", "-O", ",".join(f"{field}:{token}" for field in fields)]
        chunks = self.stream([*argv, *layout], mark=f"{token}\n".encode())
        return framing.rows(chunks, token, fields, argv[0])

    def about_job(self, argv: Sequence[str], fields: Sequence[str]) -> list[Row]:
        """Like `table`, but a job that the controller has forgotten gives no rows."""
        try:
            return [row for row in self.table(argv, fields) if not isinstance(row, Rejected)]
        except SourceError as error:
            if UNKNOWN_JOB in str(error):
                return []
            raise

    def owner_if_possible(self, user: str) -> str | None:
        """Whom to ask as. Without the helper, the server's own account may still be let in."""
        return user if self.runner.can_act_as(user) else None

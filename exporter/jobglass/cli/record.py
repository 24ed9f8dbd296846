"""`jobglass record`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from jobglass.capture.recording import INDEX, files_of
from jobglass.capture.survey import survey
from jobglass.cli.options import config_option, one_cluster, settings_from, with_clusters
from jobglass.errors import JobglassError
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.registry import make_scheduler

ADVICE = """\
Users, groups, projects, job names, commands, paths, environments and e-mail addresses were
replaced. Host, queue and licence names were not, and a message can quote anything.
Read the files before you send them."""


@click.command()
@config_option
@click.option("--cluster", "name", metavar="NAME", help="Needed if there are several.")
@click.option(
    "--job",
    "job_ids",
    multiple=True,
    metavar="ID",
    help="A job to open; may be repeated. Default: one in each state.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="jobglass-recording",
    show_default=True,
    metavar="DIR",
    help="A new or empty folder.",
)
def record(config: Path | None, name: str | None, job_ids: tuple[str, ...], out: Path) -> None:
    """Save the scheduler's replies, anonymised, for a bug report."""
    settings = with_clusters(settings_from(config))
    cluster = one_cluster(settings, name)
    try:
        if out.exists() and any(out.iterdir()):
            raise JobglassError(f"{out} is not empty; choose another folder with --out")
        # Not the server's data folder: a scheduler may keep notes there, which this would replace.
        with TemporaryDirectory(prefix="jobglass-record-") as scratch:
            context = Context(cluster, Path(scratch))
            found = survey(make_scheduler(context), context, job_ids)
        if not found.exchanges:
            cause = found.problems[0][1] if found.problems else "this scheduler makes no calls"
            raise JobglassError(f"nothing to save: {cause}")
        files = files_of(found, cluster)
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file, content in files.items():
            (out / file).write_bytes(content)
    except OSError as error:
        raise JobglassError(f"cannot write to {out}: {error.strerror}") from None
    for step, problem in found.problems:
        click.echo(f"{step}: {problem}", err=True)
    click.echo(f"Saved {len(found.exchanges)} replies in {out}; {INDEX} lists them.\n{ADVICE}")

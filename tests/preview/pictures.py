"""Redraws the pictures in docs/images from the demo, and checks every dashboard on the way.

    python -m tests.preview.pictures [NAME]...

Each picture says in its corner that it is a preview. It needs what the preview needs, and
Prometheus and pngquant.
"""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from jobglass_dashboards import boards
from jobglass_dashboards.kit import Sources
from jobglass_dashboards.kit.links import BOARDS
from jobglass_dashboards.provisioning import write_files
from tests.preview.demo_stack import demo_stack

PREVIEW = Path(__file__).with_name("preview")
IMAGES = Path(__file__).parents[2] / "docs" / "images"
DETAILED_SECONDS = 3 * 3600  # how far back the stack has series for single jobs


def wasteful_job(demo):
    """A running job with advice to give, whose whole life is in Prometheus."""
    running = demo.rows("/jobs", state="running", sort="-elapsed_seconds", limit=1000)
    young = [job for job in running if job["elapsed_seconds"] < DETAILED_SECONDS]
    return min(young[:50], key=lambda job: abs((job["cpu_efficiency"] or 1) - 0.2))


def arguments(name, demo):
    if name == "queue":
        (job,) = demo.rows("/jobs", state="running", q="_", limit=1)
        tasks = [f"--var=tasks_cluster={job['cluster']}", f"--var=tasks_of={job['family_id']}"]
        return ["--var=sort=-elapsed_seconds", *tasks]
    if name not in ("job", "task"):
        return []
    job = wasteful_job(demo)
    chosen = [f"--var={key}={job[key]}" for key in ("cluster", "job_id")]
    return [*chosen, "--from", job["from_ms"], "--to", "now"]


def draw(names, demo, prometheus_url, folder):
    files = boards.dashboard_files(boards.dashboards(Sources()))
    write_files(folder / "json", files)
    IMAGES.mkdir(exist_ok=True)
    faulty = []
    for name in names:
        argv = [PREVIEW, "--prometheus", prometheus_url, "--api", f"{demo.url}/api/v1", "--folded"]
        argv += ["--header", f"Authorization: Bearer {demo.token}", "--out", folder]
        argv += ["--only", f"jobglass-{name}", *arguments(name, demo)]
        if subprocess.run([*argv, *(folder / "json" / file for file in files)]).returncode:
            faulty.append(name)
        shrink = ["pngquant", "--force", "--strip", "--nofs", "--output", IMAGES / f"{name}.png"]
        subprocess.run([*shrink, "128", folder / f"jobglass-{name}.png"], check=True)
    if faulty:
        raise click.ClickException(f"the preview found faults in {', '.join(faulty)}")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BOARDS)))
def main(names):
    for program in ("prometheus", "pngquant"):
        if not shutil.which(program):
            raise click.ClickException(f"needs {program}: apt-get install {program}")
    with (
        TemporaryDirectory(prefix="jobglass-pictures-") as folder,
        demo_stack(folder, detailed_hours=DETAILED_SECONDS / 3600) as (demo, prometheus),
    ):
        draw(names or BOARDS, demo, prometheus.url, Path(folder))


if __name__ == "__main__":
    main()

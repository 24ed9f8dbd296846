"""`jobglass node`."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from jobglass.node.exposition import Exposition
from jobglass.node.gpus import load_gpus
from jobglass.node.layouts.gridengine import find_spool
from jobglass.node.routes import Routes
from jobglass.node.sampler import Sampler
from jobglass.node.server import Server, repeat, tls_context
from jobglass.settings.secrets import read_secret
from jobglass.settings.values import Duration, split_address

log = logging.getLogger(__name__)

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False)


def _checked(parse: Callable[[str], object]) -> Callable[[object, object, str], object]:
    def callback(context: object, parameter: object, text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(f"{text!r} is not {error}") from None

    return callback


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,252}", text):
        raise ValueError("a name of letters, digits and _ . -")
    return text


def _interval(text: str) -> float:
    if not 0.1 <= (seconds := Duration.parse(text)) <= 60:
        raise ValueError("between 100ms and 1m")
    return seconds


@click.command(context_settings={"show_default": True})
@click.option(
    "--cluster",
    required=True,
    metavar="NAME",
    callback=_checked(_name),
    help="The cluster's name in the server's settings.",
)
@click.option(
    "--node",
    "name",
    metavar="NAME",
    default=lambda: socket.gethostname().partition(".")[0],
    show_default="the host's short name",
    callback=_checked(_name),
    help="The scheduler's name for this node.",
)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:9751",
    callback=_checked(split_address),
    help="Prometheus and the server must reach it.",
)
@click.option("--cgroup-root", type=_FOLDER, default="/sys/fs/cgroup", help="The cgroup mount.")
@click.option("--proc-root", type=_FOLDER, default="/proc", help="The host's /proc.")
@click.option(
    "--interval",
    metavar="TIME",
    default="2s",
    callback=_checked(_interval),
    help="Time between samples of peak memory and of GPUs.",
)
@click.option(
    "--min-job-age",
    metavar="TIME",
    default="0",
    callback=_checked(Duration.parse),
    help="A job gets series once it is this old, such as 2m.",
)
@click.option(
    "--max-jobs",
    type=click.IntRange(min=0),
    default=1024,
    help="The most jobs that get series; the largest are kept.",
)
@click.option("--gpu/--no-gpu", default=True, help="Watch NVIDIA GPUs, if there are any.")
@click.option("--token-file", type=_FILE, help="Turns on process lists, the log and task files.")
@click.option("--metrics-token-file", type=_FILE, help="A bearer token that scrapes must send.")
@click.option(
    "--log",
    "log_file",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="The daemon log to serve, such as slurmd's.",
)
@click.option(
    "--spool",
    type=_FOLDER,
    help="Grid Engine's spool for this host. Its task files are served only if this is given.",
)
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
def node(
    cluster: str,
    name: str,
    listen: tuple[str, int],
    cgroup_root: Path,
    proc_root: Path,
    interval: float,
    min_job_age: float,
    max_jobs: int,
    gpu: bool,
    token_file: str | None,
    metrics_token_file: str | None,
    log_file: Path | None,
    spool: Path | None,
    tls_cert: str | None,
    tls_key: str | None,
) -> None:
    """Publish each job's use of this compute node."""
    if bool(tls_cert) != bool(tls_key):
        raise click.UsageError("give both --tls-cert and --tls-key")
    if log_file and not token_file:
        raise click.UsageError("--log is served only with a --token-file")
    if spool and not (spool / "active_jobs").is_dir():
        raise click.UsageError(f"{spool} holds no active_jobs: give <execd_spool_dir>/<host>")

    sampler = Sampler(name, cgroup_root, proc_root, spool or find_spool(name, os.environ))
    gpus = load_gpus(sampler, interval) if gpu else None
    routes = Routes(
        Exposition(cluster, name, sampler, str(proc_root), gpus, min_job_age, max_jobs),
        token=read_secret(token_file) if token_file else None,
        metrics_token=read_secret(metrics_token_file) if metrics_token_file else None,
        log=log_file,
        task_folder=spool / "active_jobs" if spool else None,
    )
    tls = tls_context(tls_cert, tls_key) if tls_cert and tls_key else None
    stop = threading.Event()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Server(*listen, routes, tls) as server:
        repeat(sampler.watch_peaks, interval, stop)
        if gpus:
            repeat(gpus.sample, interval, stop)
        log.info(
            "node %s of %s, on port %d of %s", name, cluster, server.server_address[1], listen[0]
        )
        server.serve_forever(poll_interval=60)
    stop.set()

"""Options that several commands share, and the settings that they add up to."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import click
import msgspec
from msgspec.structs import replace

from jobglass.errors import JobglassError
from jobglass.schedulers.registry import SCHEDULERS, detect_schedulers
from jobglass.settings import ClusterSettings, Settings
from jobglass.settings.loader import load_settings
from jobglass.settings.values import Url, split_address

SYSTEM_FILE = Path("/etc/jobglass/jobglass.yaml")
LOCAL_FILE = Path("jobglass.yaml")


def _address(_context: click.Context, _parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None:
        try:
            split_address(value)
        except ValueError as error:
            raise click.BadParameter(f"expected {error}") from None
    return value


def grafana_uid(_context: click.Context, _parameter: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", value):
        raise click.BadParameter("a uid takes 1 to 40 letters, digits, _ and -")
    return value


class WebAddress(click.ParamType):  # type: ignore[type-arg]
    name = "url"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            url = msgspec.convert(value.strip(), Url).rstrip("/")
            if urlsplit(url).hostname and urlsplit(url).port != 0:
                return url
        except ValueError:
            pass
        raise click.BadParameter("expected an http:// or https:// address without a password")


config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    envvar="JOBGLASS_CONFIG",
    metavar="FILE",
    help="The settings file. Default: $JOBGLASS_CONFIG, else the scheduler found on PATH.",
)
listen_option = click.option(
    "--listen", callback=_address, metavar="HOST:PORT", help="Default: 127.0.0.1:9750."
)
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, resolve_path=True),
    metavar="DIR",
    help="Where the token and the history are kept.",
)


def settings_from(
    config: Path | None, *, listen: str | None = None, data_dir: str | None = None
) -> Settings:
    """The file's settings, with the flags laid over them."""
    settings = load_settings(config) if config else Settings()
    # `init` writes to one of these, and it is easy to take that for a default.
    if not config and (unread := next(filter(os.path.exists, (LOCAL_FILE, SYSTEM_FILE)), None)):
        click.echo(f"Warning: {unread} is not read without --config or $JOBGLASS_CONFIG.", err=True)
    for index, cluster in enumerate(settings.clusters):
        if cluster.scheduler not in SCHEDULERS:
            raise JobglassError(
                f"{config}: clusters[{index}].scheduler: expected one of "
                f"{', '.join(SCHEDULERS)}, but found {cluster.scheduler!r}"
            )
    return replace(
        settings, listen=listen or settings.listen, data_dir=data_dir or settings.data_dir
    )


def with_clusters(settings: Settings) -> Settings:
    """With none in the settings, one cluster for each scheduler on PATH, named after it."""
    if settings.clusters:
        return settings
    found = tuple(ClusterSettings(name=name, scheduler=name) for name in detect_schedulers())
    if not found:
        raise JobglassError(
            "no scheduler found on PATH. Name one in a settings file (`jobglass init`), "
            "or try `jobglass demo`, which needs none."
        )
    return replace(settings, clusters=found)


def one_cluster(settings: Settings, name: str | None) -> ClusterSettings:
    """The one that --cluster names, or the only one."""
    named = [cluster for cluster in settings.clusters if name in (None, cluster.name)]
    if len(named) != 1:
        names = ", ".join(cluster.name for cluster in settings.clusters)
        raise JobglassError(f"--cluster must be one of: {names}")
    return named[0]

"""`jobglass init`."""

import os
import pwd
import re
import sys
import textwrap
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
import msgspec
from msgspec.structs import replace

from jobglass.cli.options import LOCAL_FILE, SYSTEM_FILE, WebAddress, data_dir_option, listen_option
from jobglass.errors import JobglassError
from jobglass.schedulers.protocol import Ability
from jobglass.schedulers.registry import SCHEDULERS, detect_schedulers, scheduler_class
from jobglass.settings import ClusterSettings, LoginSettings, Settings, TlsSettings, loader
from jobglass.settings.values import Name
from jobglass.setup import answers as rules
from jobglass.setup.answers import Answers
from jobglass.setup.next_steps import next_steps
from jobglass.setup.settings_file import backup_path, token_files, write_settings

ACCOUNT = "jobglass"
SSTAT_BUDGET = 50
OVER_HTTP = ("hpcpack", "yarn")

_FILE = click.Path(exists=True, dir_okay=False, readable=False, resolve_path=True)


def _public_url(text: str) -> str:
    url = WebAddress().convert(text, None, None)
    if urlsplit(url).hostname in ("0.0.0.0", "::"):
        raise click.BadParameter("nobody can reach that address; give this host's name")
    return url


@click.command()
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="JOBGLASS_CONFIG",
    metavar="FILE",
    help=f"The file to write. Default: $JOBGLASS_CONFIG, else {SYSTEM_FILE} for root and "
    "./jobglass.yaml for others.",
)
@click.option("--scheduler", type=click.Choice(list(SCHEDULERS)), help="Default: the one on PATH.")
@click.option("--scheduler-url", type=WebAddress(), help="For HPC Pack and YARN.")
@click.option("--cluster", metavar="NAME", help="Its name in Grafana. Default: the scheduler's.")
@click.option(
    "--public-url",
    type=_public_url,
    metavar="URL",
    help="Where Grafana and browsers reach jobglass.",
)
@click.option("--grafana-url", type=WebAddress(), help="Grafana's address in a browser.")
@click.option(
    "--admin", multiple=True, metavar="LOGIN", help="A Grafana login or @group; repeat it."
)
@click.option(
    "--domain",
    multiple=True,
    metavar="NAME",
    help="ada@NAME and NAME\\ada are the cluster user ada; repeat it.",
)
@click.option("--login", multiple=True, metavar="LOGIN=USER", help="Maps one login; repeat it.")
@click.option(
    "--usage",
    type=click.Choice(["agents", "sstat", "none"]),
    help="What measures running jobs, besides the scheduler. Default: agents, if it needs them.",
)
@click.option("--prometheus-url", type=WebAddress(), help="The Prometheus that scrapes agents.")
@listen_option
@data_dir_option
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@click.option("--metrics-token", is_flag=True, help="Make a token that scrapes must send.")
@click.option(
    "--account",
    metavar="USER",
    help=f"As root: the server's account, which gets the tokens. Default: {ACCOUNT}, if it exists.",
)
@click.option("--ask/--no-ask", default=None, help="Ask what no flag says. Default: on a terminal.")
@click.option("--force", is_flag=True, help="Replace the file, and keep the old one as FILE.old.")
def init(
    config: Path | None, account: str | None, ask: bool | None, force: bool, **given: Any
) -> None:
    """Write a settings file and tokens, and say what to do next."""
    path = (config or (SYSTEM_FILE if os.geteuid() == 0 else LOCAL_FILE)).absolute()
    replacing = os.path.lexists(path)
    if replacing and not force:
        raise JobglassError(f"{path} exists. Edit it, or give --force to replace it.")
    owner = _account(account)
    answers = _Interview(given, sys.stdin.isatty() if ask is None else ask).answers()
    settings = write_settings(path, answers, overwrite=force, account=owner)
    click.echo(f"Wrote {path}" + (f"; the old one is {backup_path(path)}" if replacing else ""))
    tokens = ", ".join(map(str, token_files(settings, answers.data_dir)))
    click.echo(f"Tokens{f', for the account {owner.pw_name}' if owner else ''}: {tokens}")
    for number, (what, lines) in enumerate(next_steps(path, settings, owner), 1):
        click.echo(f"\n{number}. {what}\n\n{textwrap.indent(lines.rstrip(), '  ')}")


def _account(name: str | None) -> pwd.struct_passwd | None:
    if os.geteuid() != 0:
        if name:
            raise click.UsageError("--account needs root")
        return None
    try:
        return pwd.getpwnam(name or ACCOUNT)
    except (KeyError, ValueError):
        if name:
            raise click.BadParameter(
                f"there is no account {name}", param_hint="--account"
            ) from None
        return None


class _Interview:
    """Each answer is its flag's value, else what is typed, else the default."""

    def __init__(self, given: dict[str, Any], interactive: bool) -> None:
        self._given, self._interactive = given, interactive

    def answers(self) -> Answers:
        given = self._given
        if bool(given["tls_cert"]) != bool(given["tls_key"]):
            raise click.UsageError("give both --tls-cert and --tls-key")
        tls = None
        if given["tls_cert"]:
            tls = TlsSettings(cert_file=given["tls_cert"], key_file=given["tls_key"])
        cluster = self._cluster()
        public_url = self._get(
            "public_url",
            "The address at which Grafana and browsers will reach jobglass",
            loader.local_url(Settings(listen=given["listen"] or Settings().listen, tls=tls)),
            _public_url,
        )
        grafana_url = self._get("grafana_url", "Grafana's address (optional)", "", _optional_url)
        admins, logins = self._people()
        usage = self._usage(cluster.scheduler)
        prometheus_url = None
        if usage == "agents":
            question = "The Prometheus that will scrape them"
            prometheus_url = self._get(
                "prometheus_url", question, "http://127.0.0.1:9090", WebAddress()
            )
        elif given["prometheus_url"]:
            raise click.UsageError("--prometheus-url goes with --usage agents")
        return Answers(
            cluster=replace(cluster, usage_budget=SSTAT_BUDGET if usage == "sstat" else 0),
            public_url=public_url,
            listen=given["listen"] or rules.listen_for(public_url, bool(tls)),
            data_dir=loader.data_dir(Settings(data_dir=given["data_dir"])),
            admins=admins,
            logins=logins,
            grafana_url=grafana_url or None,
            prometheus_url=prometheus_url,
            tls=tls,
            metrics_token=given["metrics_token"],
        )

    def _get(self, flag: str, question: str, default: str | None, kind: Any = None) -> Any:
        if self._given[flag]:
            return self._given[flag]
        if self._interactive:
            return click.prompt(question, default, type=kind, show_default=bool(default))
        if default is None:
            raise click.UsageError(f"give --{flag.replace('_', '-')}: {question}")
        return default

    def _words(self, flag: str, question: str, default: str = "") -> tuple[str, ...]:
        answer = self._get(flag, question, default)
        return tuple(
            re.findall(r"[^\s,]+", answer if isinstance(answer, str) else " ".join(answer))
        )

    def _cluster(self) -> ClusterSettings:
        scheduler = self._given["scheduler"]
        if not scheduler:
            found = detect_schedulers()
            if len(found) == 1:
                (scheduler,) = found
                click.echo(f"Found {scheduler_class(scheduler).title}.")
            else:
                question = f"PATH has {' and '.join(found) or 'no scheduler'}. Which one is it"
                scheduler = self._get("scheduler", question, None, click.Choice(list(SCHEDULERS)))
        url = self._given["scheduler_url"]
        if scheduler in OVER_HTTP:
            url = self._get("scheduler_url", "The scheduler's address", None, WebAddress())
        elif url:
            title = scheduler_class(scheduler).title
            raise click.UsageError(f"--scheduler-url: {title} is read through its commands")
        name = _name(self._get("cluster", "A name for the cluster", scheduler, _name))
        cluster = ClusterSettings(name=name, scheduler=scheduler, url=url)
        bin_dir, env = rules.surroundings(cluster)
        return replace(cluster, bin_dir=bin_dir, env=env)

    def _people(self) -> tuple[tuple[str, ...], LoginSettings]:
        admins = self._words("admin", "The admins' Grafana logins, with commas between them")
        users = {}
        for pair in self._given["login"]:
            if not (match := re.fullmatch(r"(\S+) *= *(\S+)", pair.strip())):
                raise click.BadParameter("expected LOGIN=USER", param_hint="--login")
            users[match[1]] = match[2]
        by_rule = [login for login in admins if login not in users and not login.startswith("@")]
        # Only a suggestion: a domain lets in everyone who has a login there.
        seen = dict.fromkeys(filter(None, map(rules.domain_of, by_rule)))
        domains = self._words(
            "domain",
            "If the login ada@DOMAIN or DOMAIN\\ada is the cluster user ada, the domains",
            ", ".join(seen) if self._interactive else "",
        )
        # Where logins have a domain, one without is a local account that anyone might name.
        plain = not domains or any(not rules.domain_of(login) for login in by_rule)
        domains = tuple(domain.removeprefix("@") for domain in domains)
        logins = LoginSettings(plain=plain, domains=domains, users=users)
        return rules.admin_users(admins, logins), logins

    def _usage(self, scheduler: str) -> str:
        kind = scheduler_class(scheduler)
        needs = {"agents": Ability.AGENTS, "sstat": Ability.POLLED_USAGE}
        offered = [*(name for name in needs if needs[name] in kind.abilities), "none"]
        by_itself = Ability.LIVE_USAGE in kind.abilities and not self._given["prometheus_url"]
        usage: str = self._given["usage"] or "none"
        if len(offered) > 1:
            question = "What will measure running jobs" + (", besides the scheduler" * by_itself)
            default = "none" if by_itself else offered[0]
            usage = self._get("usage", question, default, click.Choice(offered))
        if usage not in offered:
            raise click.UsageError(f"--usage {usage}: not offered by {kind.title}")
        return usage


def _name(text: str) -> str:
    try:
        return str(msgspec.convert(text.strip(), Name))
    except msgspec.ValidationError:
        raise click.BadParameter("a cluster's name takes letters, digits and _ . -") from None


def _optional_url(text: str) -> str:
    return text.strip() and WebAddress().convert(text, None, None)

"""What the helper may run for each cluster, as its scheduler declares."""

from collections.abc import Callable

from jobglass.errors import JobglassError
from jobglass.files.install import Rules
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.registry import make_scheduler
from jobglass.settings import Settings
from jobglass.settings.loader import data_dir


def helper_rules(settings: Settings, warn: Callable[[str], None]) -> dict[str, Rules]:
    rules = {}
    for cluster in settings.clusters:
        scheduler = make_scheduler(Context(cluster, data_dir(settings)))
        if (runner := scheduler.runner) is None or not scheduler.user_commands:
            continue
        commands = {}
        for name, pattern in scheduler.user_commands.items():
            try:
                commands[runner.locate(name)] = pattern
            except JobglassError as error:
                warn(f"{cluster.name}: {error}")
        env = {k: v for k, v in runner.env.items() if k != "PATH" or k in cluster.env}
        rules[cluster.name] = Rules(commands, env, cluster.timeout)
    return rules

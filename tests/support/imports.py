"""Runs `jobglass history` over made-up `sacct -P` output."""

import yaml
from click.testing import CliRunner

from jobglass.cli import main

HEADER = "JobID|JobIDRaw|JobName|User|Partition|State|Submit|Start|End|ElapsedRaw|AllocCPUS\n"


def sacct_lines(numbers):
    times = "2026-09-21T15:00:00|2026-09-21T15:01:00|2026-09-21T15:02:00"
    lines = (f"{n}|{n}|fit|ada|batch|COMPLETED|{times}|60|2\n" for n in numbers)
    return (HEADER + "".join(lines)).encode()


class Importer:
    def __init__(self, folder, **settings):
        self.folder, self.config = folder, folder / "jobglass.yaml"
        clusters = [
            {"name": "lab", "scheduler": "slurm"},
            {"name": "spark", "scheduler": "simulated"},
        ]
        defaults = {"data_dir": str(folder), "clusters": clusters}
        self.config.write_text(yaml.safe_dump(defaults | settings))

    def write(self, name, content):
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def command(self, name, *arguments):
        argv = ["history", name, "--config", self.config, *arguments]
        return CliRunner().invoke(main, list(map(str, argv)), catch_exceptions=False)

    def run(self, *files, cluster="lab"):
        return self.command("import", "--cluster", cluster, *files)

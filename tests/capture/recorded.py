"""Runs `jobglass record`, and checks what it saved."""

import re

import yaml
from click.testing import CliRunner
from msgspec.structs import asdict

from jobglass.cli import main
from tests.capture.replay import replay

REPLACED = ("user", "name", "project", "department", "command", "work_dir", "message", "tags")
REPLACED += ("stdout_path", "stderr_path")


def record(folder, *clusters, options=()):
    (folder / "servers-data").mkdir(exist_ok=True)
    settings = {"data_dir": "servers-data", "clusters": list(clusters)}
    (folder / "settings.yaml").write_text(yaml.safe_dump(settings))
    argv = ["record", "--config", str(folder / "settings.yaml"), "--out", str(folder / "out")]
    return CliRunner().invoke(main, [*argv, *options], catch_exceptions=False)


def saved(folder):
    return "\n".join(file.read_text(errors="replace") for file in (folder / "out").iterdir())


def check_recording(folder, cluster, make_scheduler, monkeypatch, private, drifting=()):
    """Nothing private is left, and the recording still reads as the same jobs."""
    result = record(folder, cluster)
    assert result.exit_code == 0 and "before you send" in result.output, result.output
    assert not list((folder / "servers-data").iterdir())
    scheduler = make_scheduler()
    before, nodes = scheduler.jobs().records, scheduler.nodes().records
    words = {*private, *(job.user for job in before), *(job.work_dir for job in before)}
    text = saved(folder)
    for word in words - {None, "root"}:
        found = re.search(rf"(?i).{{0,60}}(?<![a-z]){re.escape(word)}(?![a-z]).{{0,60}}", text)
        assert not found, found[0]

    assert replay(folder / "out", monkeypatch)["problems"] == []
    scheduler = make_scheduler()
    after = scheduler.jobs()
    assert before and after.rejected == []
    aliases = set()
    for old, new in zip(map(asdict, before), map(asdict, after.records), strict=True):
        aliases.add((old["user"], new["user"]))
        for field in (*REPLACED, *drifting):
            assert bool(old.pop(field)) == bool(new.pop(field)) or field in drifting, field
        assert old == new
    assert len(aliases) == len(dict(aliases)) == len({alias for _, alias in aliases})
    assert [node.name for node in scheduler.nodes().records] == [node.name for node in nodes]
    return scheduler

from zoneinfo import ZoneInfo

import pytest

from jobglass.insight import words
from jobglass.insight.identity import application, instance_type, series
from jobglass.insight.masking import MASK, masked
from jobglass.model import Node, NodeState
from jobglass.settings import Application
from tests.support import make_job


def test_numbers():
    sizes = [words.size(n) for n in (0, 1536, 200 << 20, 10 << 30, 3 << 50)]
    assert sizes == ["0 bytes", "1.5 KiB", "200 MiB", "10 GiB", "3,072 TiB"]
    spans = [words.span(n) for n in (-5, 59, 60, 3725, 90000)]
    assert spans == ["under 1 s", "59 s", "1 min", "1 h 2 min", "1 d 1 h"]
    assert [words.percent(r) for r in (0, 0.004, 0.5)] == ["0%", "under 1%", "50%"]
    assert words.listed(list("abcd"), 2) == "a, b and 2 more"
    assert words.moment(1_790_000_000, ZoneInfo("Europe/Berlin")) == "2026-09-21 16:13:20 CEST"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("AWS_SECRET_ACCESS_KEY", "abc", MASK),
        ("hf_token", "abc", MASK),
        ("PGPASSWORD", "abc", MASK),
        ("MYSQL_PWD", "abc", MASK),
        ("WANDB_KEY", "abc", MASK),
        ("X", "ghp_" + "a" * 36, MASK),
        ("DB", "postgresql://ada:p@ss@db/x", f"postgresql://ada:{MASK}@db/x"),
        ("env_list", "A=1,API_TOKEN=abc,B=2", f"A=1,API_TOKEN={MASK},B=2"),
        ("OPTS", "--export=PASSWORD='a b' -v", f"--export=PASSWORD={MASK} -v"),
        ("PWD", "/home/ada", "/home/ada"),
        ("OLDPWD", "/home/ada", "/home/ada"),
        ("PATH", "/bin:/usr/bin", "/bin:/usr/bin"),
        ("KEYMAP", "us", "us"),
        ("URL", "http://host:80/a@b", "http://host:80/a@b"),
    ],
)
def test_masking(name, value, shown):
    assert masked(name, value) == shown


def test_the_first_application_wins_and_the_script_is_read_only_when_needed():
    patterns = [
        Application(name="OpenFOAM", pattern="^foam"),
        Application(name="GROMACS", pattern=r"^module load gmx/(?P<version>\S+)", search="script"),
    ]
    assert application(make_job(name="foam-1"), patterns, pytest.fail) == ("OpenFOAM", None)
    script = "#!/bin/sh\nmodule load gmx/2024.1\n"
    assert application(make_job(), patterns, lambda: script) == ("GROMACS", "2024.1")
    assert application(make_job(application="SPARK"), patterns, str) == ("SPARK", None)


def test_instance_types():
    node = Node(name="gpu7", state=NodeState.IDLE, native_state="", features=("ib", "c6i.8xlarge"))
    assert instance_type(node, {}) == "c6i.8xlarge"
    assert instance_type(node, {"^cpu": "thin", "^gpu": "DGX"}) == "DGX"
    names = ("c6i.8xlarge", "Standard_HB120rs_v3", "c2-standard-60", "DGX", "rhel8.6")
    assert list(map(series, names)) == ["c6i", "HBv3", "c2", None, None]


def test_masking_a_huge_value_ends():
    assert masked("X", "a=" * 200_000 + "token=abc").endswith(f"a=token={MASK}")

"""The installed helper, started as sudo would start it. The Slurm lab's test uses sudo itself."""

import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from jobglass.cli import main
from jobglass.errors import JobglassError
from jobglass.files import install
from jobglass.files.helper import PROTOCOL, REFUSED, policy_path
from tests.support import need, need_root

PYTHON = Path("/usr/bin/python3")
COMMANDS = {"/usr/bin/env": "", "/bin/echo": "[0-9]+", "/bin/sleep": "60"}


def put(folder, python=PYTHON, never=()):
    need_root()
    need("visudo", "sudo")
    need(str(PYTHON), "python3")
    helper = folder / "libexec/helper"
    policy = install.policy({"lab": install.Rules(COMMANDS, {"CONF": "fixed"}, 1)}, 1000, never)
    install.install(helper, python, policy, install.sudoers("jobglass", helper), folder / "rule")
    return helper


@pytest.fixture
def helper(open_dir):
    return put(open_dir)


def run(helper, *arguments, user="nobody", **options):
    return subprocess.run(
        [helper, *arguments], user=user, capture_output=True, text=True, env={"X": "y"}, **options
    )


def test_an_allowed_command_runs_in_the_policys_environment(helper):
    assert run(helper, "run", "lab", "/bin/echo", "7").stdout == "7\n"
    seen = run(helper, "run", "lab", "/usr/bin/env").stdout.split()
    assert seen == [f"PATH={install.SYSTEM_PATH}", "CONF=fixed"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("lab", "/bin/echo", "--help"),
        ("lab", "/bin/echo", "7", "8"),
        ("lab", "/bin/echo", "7\n"),
        ("lab", "echo", "7"),
        ("lab", "/usr/bin/id"),
        ("other", "/bin/echo", "7"),
    ],
)
def test_any_other_command_is_refused(helper, arguments):
    done = run(helper, "run", *arguments)
    assert (done.returncode, done.stdout) == (REFUSED, "")
    assert "policy does not allow" in done.stderr


@pytest.mark.parametrize("user", ["root", "daemon"])
def test_it_never_acts_as_root_or_a_system_account(helper, user):
    done = run(helper, "run", "lab", "/bin/echo", "7", user=user)
    assert (done.returncode, done.stdout) == (REFUSED, "")
    assert "never acts as root" in done.stderr


def test_it_never_acts_as_a_named_account_whatever_its_uid(open_dir):
    helper = put(open_dir, never=["nobody"])
    assert "scheduler's own account" in run(helper, "run", "lab", "/bin/echo", "7").stderr
    assert "slurm" in json.loads(policy_path(helper).read_text())["never"]


def test_it_ends_a_command_that_hangs(helper):
    assert "did not answer within 1 s" in run(helper, "run", "lab", "/bin/sleep", "60").stderr


def test_it_does_not_trust_a_policy_that_others_can_write(helper):
    policy_path(helper).chmod(0o664)
    assert "must belong to root" in run(helper, "run", "lab", "/bin/echo", "7").stderr


def test_it_reads_files_with_nothing_but_its_own_code(helper, open_dir):
    (open_dir / "out").write_text("größe\n")
    tree = {"root": str(open_dir), "only_uid": None, "never": [], "hidden": False}
    request = {"protocol": PROTOCOL, "operation": "log", "tree": tree, "arguments": {"path": "out"}}
    reply = json.loads(run(helper, "read", input=json.dumps(request)).stdout)
    assert reply["lines"] == [[0, "größe"]]


def test_it_is_not_installed_where_others_could_change_it(open_dir):
    open_dir.chmod(0o777)
    with pytest.raises(JobglassError, match="writable by nobody else"):
        put(open_dir)
    assert not list(open_dir.iterdir())


def test_it_is_not_installed_with_a_python_that_users_cannot_run(open_dir):
    (open_dir / "closed").mkdir(0o700)
    (open_dir / "closed/python").touch(0o755)
    with pytest.raises(JobglassError, match="users cannot reach"):
        put(open_dir, open_dir / "closed/python")


def test_a_rule_that_visudo_refuses_leaves_the_old_one(helper, open_dir):
    before = (open_dir / "rule").read_text()
    with pytest.raises(JobglassError, match="visudo refused"):
        install.install(helper, PYTHON, "{}", "not a rule\n", open_dir / "rule")
    assert (open_dir / "rule").read_text() == before


@pytest.mark.parametrize(("account", "path"), [("a ALL", "/h"), ("ALL", "/h"), ("a", "/h, ALL")])
def test_a_name_cannot_widen_the_rule(account, path):
    with pytest.raises(JobglassError):
        install.sudoers(account, Path(path))


def test_the_command_prints_the_policy_of_the_settings_and_writes_nothing(tmp_path):
    for name in ("scancel", "scontrol", "sacct", "sstat"):
        (tmp_path / name).touch(0o755)
    (tmp_path / "settings.yaml").write_text(
        "access: {helper: helper}\n"
        "clusters: [{name: lab, scheduler: slurm, bin_dir: ., env: {SLURM_CONF: /etc/lab.conf}}]"
    )
    done = CliRunner().invoke(main, ["helper", "--config", str(tmp_path / "settings.yaml")])
    assert f'"{tmp_path}/scancel": ' in done.output
    assert '"SLURM_CONF": "/etc/lab.conf"' in done.output
    assert f"jobglass ALL=(ALL,!root) NOPASSWD: {tmp_path}/helper\n" in done.output
    assert not (tmp_path / "helper").exists()

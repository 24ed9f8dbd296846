import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from jobglass.cli import main
from tests.support import need

UNITS = Path(__file__).parents[2] / "provisioning/systemd"
PROGRAM = "/opt/jobglass/bin/jobglass"
# Each stops sudo in a service that is not root's (systemd.exec), or hides the jobs' files.
BREAK_THE_HELPER = """NoNewPrivileges DynamicUser LockPersonality MemoryDenyWriteExecute
PrivateDevices PrivateUsers ProtectClock ProtectHome ProtectHostname ProtectKernelLogs
ProtectKernelModules ProtectKernelTunables RestrictAddressFamilies RestrictNamespaces
RestrictRealtime RestrictSUIDSGID SystemCallArchitectures SystemCallFilter SystemCallLog"""


@pytest.mark.parametrize(
    "files",
    [["jobglass.service"], ["jobglass.service", "no-helper.conf"], ["jobglass-node.service"]],
)
def test_systemd_has_nothing_to_say_about_a_unit(tmp_path, files):
    text = "".join((UNITS / name).read_text() for name in files)
    unit = tmp_path / files[0]
    unit.write_text(text.replace(PROGRAM, sys.executable))  # it checks that the program exists
    verify = [need("systemd-analyze", "systemd"), "verify", unit]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert files[0] not in done.stdout + done.stderr


def test_the_servers_unit_lets_the_helper_work():
    keys = re.findall(r"^(\w+)=", (UNITS / "jobglass.service").read_text(), re.MULTILINE)
    assert "ProtectSystem" in keys
    assert not set(keys) & set(BREAK_THE_HELPER.split())


@pytest.mark.parametrize("name", ["jobglass.service", "jobglass-node.service"])
def test_a_units_command_line_is_accepted(name):
    line = re.search(r"^ExecStart=(.*)", (UNITS / name).read_text(), re.MULTILINE)[1]
    program, command, *options = shlex.split(line.replace("$OPTIONS", "--cluster lab"))
    assert program == PROGRAM
    assert main.get_command(None, command).make_context(command, options).params

"""The reports here are written by hand."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import Checkout
from jobglass.schedulers.flexnet import LicenceServers, parse_lmstat
from jobglass.schedulers.protocol import Context
from jobglass.settings import ClusterSettings
from tests.support.standins import StandIns

HEAD = """\
Flexible License Manager status on Mon 9/21/2026 14:13

License server status: 27000@a,27000@b,27000@c
    License file(s) on a: /opt/flex/site.lic:

a: license server UP (MASTER) v11.19.6
b: license server UP v11.19.6
c: Cannot connect to license server system. (-15,570:115 "Operation now in progress")

Vendor daemon status (on a):

    acme: UP v11.19.6
"""
REPORT = f"""{HEAD}Feature usage info:

Users of cfd:  (Total of 40 licenses issued;  Total of 19 licenses in use)

  "cfd" v9.0, vendor: acme, expiry: 1-jan-2030
  floating license

\t1 RESERVATION for GROUP design (a/27000)
    ada n1 /dev/pts/1 (v9.0) (a/27000 101), start Mon 9/21 9:05, 16 licenses  (linger: 30)
    bob n2 (v9.0) (a/27000 102), start Mon 9/21 9:06, PID: 44
    Cy Young PC7 PC7.0 (v9.0) (a/27000 103), start Mon 9/21 9:07
    dee n3 n3 9.0 (v9.0) (a/27000 104) queued for 30 licenses

Users of mesh:  (Total of 1 license issued;  Total of 0 licenses in use)

Users of viewer:  (Uncounted, node-locked)
    ada n1 :0 (v1.0) (a/27000 201), start Mon 9/21 9:05

Users of old:  (Error: 2 licenses, unsupported by licensed server)
"""
DOWN = """\
License server status: 27000@d
    License file(s) on d: /opt/flex/other.lic:

lmgrd is not running: License server machine is down or not responding. (-96,7:2 "No such file")
"""


def test_counts_and_holders():
    batch = parse_lmstat(REPORT)
    counts = [(each.feature, each.total, each.used) for each in batch.records]
    assert counts == [("cfd", 40, 19), ("mesh", 1, 0), ("viewer", None, 1), ("old", None, None)]
    assert batch.records[0].server == "27000@a,27000@b,27000@c"
    assert batch.records[0].checkouts == (
        Checkout(user="ada", host="n1", count=16),
        Checkout(user="bob", host="n2", count=1),
        Checkout(user="Cy Young", host="PC7", count=1),
    )
    assert batch.rejected == []


def test_windows_line_ends_and_a_server_reported_twice_change_nothing():
    assert parse_lmstat(REPORT.replace("\n", "\r\n") * 2) == parse_lmstat(REPORT)


def test_one_bad_feature_costs_one():
    batch = parse_lmstat(REPORT.replace("Total of 1 license issued", "Total of some"))
    assert (len(batch.records), len(batch.rejected)) == (3, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DOWN, "27000@d: lmgrd is not running"),
        (REPORT + DOWN, "27000@d: lmgrd is not running"),
        (REPORT.replace("acme: UP", "acme: The desired vendor daemon is down."), "daemon is down"),
        ("Error getting status: Cannot find license file. (-1,359:2)\n", "Cannot find license"),
        (HEAD.partition("c: Cannot")[0], "no vendor daemon is up"),
        ("", "no licence server"),
    ],
)
def test_no_counts_is_a_fault_and_never_zero(text, cause):
    with pytest.raises(SourceError, match=cause):
        parse_lmstat(text)


def test_the_command_is_found_on_path_and_its_failure_is_named(tmp_path):
    commands = StandIns(tmp_path)
    cluster = ClusterSettings(
        name="lab",
        scheduler="slurm",
        bin_dir="/nowhere",
        env={"PATH": commands.bin_dir},
        lmstat=("lmutil", "lmstat", "-a"),
    )
    servers = LicenceServers(Context(cluster, tmp_path))
    commands.add("lmutil", REPORT, when="^lmstat -a$")
    assert len(servers.licences().records) == 4
    commands.add("lmutil", DOWN, code=160)
    with pytest.raises(SourceError, match="exited with 160: lmgrd is not running"):
        servers.licences()


def test_a_server_with_no_features_is_up_unless_they_were_not_asked_for(tmp_path):
    assert parse_lmstat(HEAD).records == []
    commands = StandIns(tmp_path)
    commands.add("lmstat", HEAD)
    cluster = ClusterSettings(name="lab", scheduler="lsf", lmstat=(f"{commands.bin_dir}/lmstat",))
    with pytest.raises(SourceError, match="give it -a"):
        LicenceServers(Context(cluster, tmp_path)).licences()


@given(st.integers(0, len(REPORT)), st.integers(0, 40), st.text(max_size=20))
def test_a_damaged_report_is_read_or_refused(at, length, junk):
    with suppress(SourceError):
        for licence in parse_lmstat(REPORT[:at] + junk + REPORT[at + length :]).records:
            assert licence.feature and all(each.user for each in licence.checkouts)

import grp
import pwd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.api.access import Access
from jobglass.settings import AccessSettings, LoginSettings
from tests.support import make_job

LOGINS = LoginSettings(
    domains=("example.org", "EXAMPLE"),
    users={"A.Lovelace@partner.org": "ada", "kay": "kay2", "service": "ada", "left": ""},
)


@pytest.mark.parametrize(
    ("login", "user"),
    [
        ("ada", "ada"),
        ("ada@example.org", "ada"),
        ("ada@Example.ORG", "ada"),
        ("example\\ada", "ada"),
        ("a.lovelace@partner.org", "ada"),
        ("ada@partner.org", None),
        ("ada@example.org.evil.org", None),
        ("ada@sub.example.org", None),
        ("ada@evil.org@example.org", None),
        ("EVIL\\ada@example.org", None),
        ("EXAMPLE\\ada@evil.org", None),
        ("\u212aay", None),
        ("ada\n", None),
        (" ada", None),
        ("ada,bob", None),
        ("-ada", None),
        ("left", None),
        ("", None),
        ("service", None),
        ("grafana_scheduler", None),
        ("${__user.login}", None),
    ],
)
def test_a_login_maps_to_one_user_or_to_nobody(login, user):
    assert Access(AccessSettings(logins=LOGINS)).viewer(login).user == user


def test_plain_logins_can_be_turned_off():
    access = Access(AccessSettings(logins=LoginSettings(plain=False, domains=("example.org",))))
    assert [access.viewer(login).user for login in ("ada", "ada@example.org")] == [None, "ada"]


@given(st.text())
def test_by_default_a_login_is_itself_or_nobody(login):
    assert Access(AccessSettings()).viewer(login).user in (login, None)


@pytest.mark.parametrize(
    ("login", "reads", "controls"),
    [
        ("ada", True, True),
        ("boss", True, True),
        ("desk", True, False),
        ("lead", True, False),
        ("other-lead", False, False),
        ("boss@evil.org", False, False),
        ("service", False, False),
    ],
)
@pytest.mark.parametrize("own_jobs_only", [False, True])
def test_each_role(login, reads, controls, own_jobs_only):
    settings = AccessSettings(
        admins=("boss", "service"),
        support=("desk",),
        project_leads={"physics": ("lead",), "biology": ("other-lead",)},
        own_jobs_only=own_jobs_only,
    )
    viewer, job = Access(settings).viewer(login), make_job()
    assert (viewer.may_read(job), viewer.may_control(job)) == (reads, controls)
    assert viewer.may_list(job) == (reads or not own_jobs_only)
    user, projects = viewer.visible_to or (job.user, ())
    assert viewer.may_list(job) == (job.user == user or job.project in projects)


def test_nobody_does_not_own_a_job_without_a_user():
    assert not Access(AccessSettings()).viewer("").may_read(make_job(user="", project=None))


def test_a_role_can_be_a_unix_group():
    group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid).gr_name
    access = Access(AccessSettings(admins=("@no-such-group", f"@{group}")))
    assert [access.viewer(name).admin for name in ("nobody", "root", "ada")] == [True, False, False]

"""Cases that the lab does not reach."""

import sys
import threading

import pytest
import trustme
from msgspec.structs import replace
from werkzeug.utils import redirect
from werkzeug.wrappers import Response

from jobglass.doctor import Level, Subject, examine, files, links, people, sources
from jobglass.model import JobFiles
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AccessSettings, LoginSettings, Settings
from tests.support import NOW, FakeScheduler, make_job, make_site
from tests.support.commands import Diagnosis, jobglass
from tests.support.grafana import Serving
from tests.support.servers import Process


def subject(local, **settings):
    return Subject(settings=replace(local.site.settings, **settings), rows=local.rows, timeout=0.1)


def test_a_listing_that_hangs_shows_by_its_age(tmp_path):
    now = [NOW]
    local = make_site(tmp_path, FakeScheduler(), clock=lambda: now[0])
    assert next(sources.check(subject(local))).level is Level.OK
    now[0] += 200
    finding = next(sources.check(subject(local)))
    assert (finding.level, finding.text) == (Level.BROKEN, "lab: no answer for 200 s")


def test_a_scheduler_over_http_gets_no_advice_about_commands(tmp_path):
    now = [NOW]
    local = make_site(tmp_path, FakeScheduler(), clock=lambda: now[0])
    now[0] += 200
    (cluster,) = local.site.settings.clusters
    remote = subject(local, clusters=(replace(cluster, url="https://head.example.org"),))
    assert "`bin_dir`" in next(sources.check(subject(local))).remedy
    assert next(sources.check(remote)).remedy == sources.LOGIN


def test_a_check_that_never_ends_does_not_hold_up_the_report(tmp_path):
    local, release = make_site(tmp_path, FakeScheduler()), threading.Event()

    def rows(path, **parameters):
        if path != "/checkup/clusters":
            release.wait(30)
        return local.rows(path, **parameters)

    found = list(examine(Subject(settings=Settings(), rows=rows, timeout=0.02)))
    release.set()
    assert [f.link for f in found if "not finished" in f.text] == ["scheduler", "links"]
    assert found[-1].link == "grafana"


@pytest.mark.parametrize(
    ("access", "level", "words"),
    [
        (AccessSettings(admins=("admin",)), Level.OK, "admin"),
        (AccessSettings(), Level.WARNING, "name none"),
        (AccessSettings(admins=("@no-such-group",)), Level.BROKEN, "no group"),
        (AccessSettings(admins=("ada@example.org",)), Level.BROKEN, "no Grafana login maps"),
        (AccessSettings(admins=("ada",)), Level.BROKEN, "does not take ada for an admin"),
    ],
)
def test_admins(tmp_path, access, level, words):
    (finding,) = people.check(subject(make_site(tmp_path, FakeScheduler()), access=access))
    assert finding.level is level and words in finding.text


@pytest.mark.parametrize(
    ("present", "level"), [("ab", Level.OK), ("a", Level.WARNING), ("", Level.BROKEN)]
)
def test_files_are_tried_as_each_owner(tmp_path, present, level):
    scheduler = FakeScheduler([make_job("1", user="a"), make_job("2", user="b")])
    scheduler.abilities |= {Ability.FILES}
    scheduler.files = lambda job: JobFiles(
        owner=None, root=str(tmp_path), directory=str(tmp_path / job.user)
    )
    for name in present:
        (tmp_path / name).mkdir()
    access = AccessSettings(logins=LoginSettings(plain=False, domains=("example.org",)))
    local = make_site(tmp_path, scheduler, access=access)
    (finding,) = files.check(subject(local), local.rows("/checkup/clusters")[0])
    assert finding.level is level
    assert ("Mount" in finding.remedy) == (level is not Level.OK)
    assert local.get("/checkup/files", "b@example.org", job_id="1").status_code == 403


def test_a_link_must_lead_to_this_server(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    behind = []
    with Serving(lambda *request: behind[-1](*request)) as proxy:
        ours, other = (
            make_site(tmp_path / name, FakeScheduler(), public_url=f"{proxy.url}/jobs")
            for name in "ab"
        )
        for app, level, words in (
            (ours.app, Level.OK, "works at"),
            (other.app, Level.BROKEN, "another jobglass server"),
            (Response("Welcome"), Level.BROKEN, "not with the file"),
            (redirect("/login"), Level.WARNING, "302"),
        ):
            behind.append(app)
            (finding,) = links.check(Subject(settings=Settings(), rows=ours.rows, timeout=30))
            assert finding.level is level and words in finding.text
            assert "/link/" not in finding.text


def test_https_and_the_scrape_token_work_from_init_to_doctor(tmp_path):
    authority, server = trustme.CA(), Process(tmp_path)
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    server.url, server.http.verify = f"https://{server.address}", str(ca)
    config = ["--config", tmp_path / "jobglass.yaml"]
    made = jobglass(
        *("init", *config, "--data-dir", tmp_path / "data", "--public-url", server.url),
        *("--scheduler", "slurm", "--usage", "none", "--admin", "ada"),
        *("--tls-cert", cert, "--tls-key", key, "--metrics-token"),
        env={"PATH": str(tmp_path)},
    )
    assert made.exit_code == 0, made.output
    server.argv = [sys.executable, "-m", "jobglass", "serve", *config]
    server.options = {"env": {"PATH": str(tmp_path)}}  # as a service that lacks Slurm's folder
    with server:
        assert server.http.get(f"{server.url}/discovery/agents").status_code == 401
        found = Diagnosis(jobglass("doctor", *config, "--ca-file", ca, "--timeout=60"))
        assert "--ca-file" in Diagnosis(jobglass("doctor", *config)).broken["links"]
    assert found.ok["links"].endswith(server.url)
    assert "squeue was not found" in found.broken["scheduler"]

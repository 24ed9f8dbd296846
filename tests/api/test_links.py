import csv
import io
import string

import pytest
from msgspec.structs import replace

from jobglass.api.links import LIFE_SECONDS
from jobglass.api.pages.export import cell
from jobglass.errors import SourceError
from tests.api.private import link, private_site
from tests.support import make_job


@pytest.fixture
def local(tmp_path):
    return private_site(tmp_path)


def status(local, url):
    return local.client.get(url, buffered=True).status_code


def exported(local, viewer="ada", **filters):
    reply = local.client.get(link(local, "csv", viewer, "/jobs/links", **filters))
    return list(csv.DictReader(io.StringIO(reply.data.decode("utf-8-sig"), newline="")))


def test_a_link_lasts_15_minutes_and_then_leads_back_to_its_dashboard(local):
    job, jobs = link(local, "script"), link(local, "csv", route="/jobs/links", user="ada,bob")
    local.now[0] += LIFE_SECONDS - 1
    assert status(local, job) == 200
    local.now[0] += 1
    reply = local.client.get(job)
    assert reply.status_code == 410
    board = "https://grafana.example.org/g/d/jobglass-job"
    assert f"{board}?var-cluster=lab&amp;var-job_id=1&amp;var-attempt=1.1" in reply.text
    assert "jobglass-queue?var-user=ada&amp;var-user=bob" in local.client.get(jobs).text


def test_any_change_to_a_link_is_refused(local):
    url = link(local, "script")
    start = url.index("/link/v1") + len("/link/v1")
    changed = [url[:at] + "AB"[url[at] == "A"] + url[at + 1 :] for at in range(start, len(url), 7)]
    changed += [url[:-1] + last for last in string.ascii_letters + string.digits if last != url[-1]]
    changed += [url + "=", url + "%C3%A9", url[:-1], url.rpartition(".")[0]]
    assert {status(local, each) for each in changed} == {403}


def test_a_link_outlives_a_restart_but_not_its_viewers_rights(local, tmp_path):
    url = link(local, "script", "helpdesk")
    assert status(private_site(tmp_path), url) == 200
    assert status(private_site(tmp_path, access={"support": ()}), url) == 403


def test_the_key_is_the_servers_own_and_not_grafanas_token(local, tmp_path):
    assert status(private_site(tmp_path / "same-token"), link(local, "script")) == 403
    assert (tmp_path / "data/link-key").stat().st_mode & 0o777 == 0o600


def test_a_link_does_not_follow_its_id_to_another_attempt(local):
    url = link(local, "script")
    local.scheduler.listed[0] = replace(local.scheduler.listed[0], attempt="1.2")
    local.site.poll()
    local.site.recorder.ended = lambda cluster: ()
    assert status(local, url) == 404


def test_links_work_below_a_sub_path_whether_or_not_the_proxy_strips_it(tmp_path):
    local = private_site(tmp_path, public_url="https://hpc.example.org/jobs/")
    url = link(local, "script")
    assert url.startswith("https://hpc.example.org/jobs/link/v1")
    assert status(local, url) == status(local, url.replace("/jobs/", "/")) == 200


def test_pages_and_files_carry_the_protective_headers(local):
    urls = [row["url"] for row in local.rows("/job/links", "ada", job_id="1")]
    for url in [*urls, "/link/v1x"]:
        headers = local.client.get(url, buffered=True).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")


def test_the_csv_is_the_whole_filtered_list(tmp_path):
    local = private_site(tmp_path, [make_job(str(n), name='größe, "x"\ny') for n in range(700)])
    rows = exported(local, sort="job_id", limit=5)
    assert [row["job_id"] for row in rows] == [str(n) for n in range(700)]
    assert (rows[0]["name"], rows[0]["exit_code"]) == ('größe, "x"\ny', "")
    assert rows[0]["submit_time"] == local.rows("/jobs")[0]["submit_time"]
    assert exported(local, state="pending") == []


def test_the_csv_holds_private_text_only_for_those_who_may_read_it(local):
    assert {row["message"] for row in exported(local, "ada")} == {"PLANTED-message"}
    assert {row["message"] for row in exported(local, "")} == {""}


def test_a_csv_that_would_lack_history_is_refused(local):
    def down(*_):
        raise SourceError("the database is down")

    local.site.history.page = down
    assert status(local, link(local, "csv", route="/jobs/links")) == 503


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("  =1", "'  =1"),
        ("\t=1", "'\t'=1"),
        ("＝1", "'＝1"),
        ("a;=1", "a;'=1"),
        ("a\n=1", "a\n'=1"),
        ("a-b=c", "a-b=c"),
        (-1, -1),
    ],
)
def test_no_cell_can_become_a_formula(value, written):
    assert cell(value) == written

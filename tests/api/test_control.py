import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from jobglass.errors import SourceError
from tests.api.private import job_keys, link, private_site
from tests.support import NOW, make_job


@pytest.fixture
def local(tmp_path):
    return private_site(tmp_path)


def key(job_id):
    return f'["lab","{job_id}","{job_id}.1"]'


def post(local, url, action="cancel", jobs=("1",), **more):
    form = {"action": action, "job": [key(job_id) for job_id in jobs], **more}
    return local.app.test_client().post(url, data=form)


def offered(local, viewer="ada", **params):
    page = local.client.get(link(local, "actions", viewer, **params)).text
    return re.findall(r'name="action" value="(\w+)"', page)


def outcomes(local, viewer="admin"):
    return [(row["job_id"], row["outcome"]) for row in local.rows("/audit", viewer)]


def test_control_is_off_until_the_site_turns_it_on(local, tmp_path):
    url = link(local, "actions")
    off = private_site(tmp_path, access={"control": False})
    rows = off.rows("/job/links", "admin", job_id="1") + off.rows("/jobs/links", "admin")
    assert "actions" not in {row["kind"] for row in rows}
    assert (post(off, url).status_code, off.scheduler.done) == (403, [])


def test_only_what_the_state_and_the_role_allow_is_offered(local):
    assert offered(local) == ["signal", "cancel"]
    assert offered(local, "admin") == ["signal", "cancel", "kill"]
    assert offered(local, job_id="2") == ["hold", "switch_queue", "cancel"]
    for reader in ("helpdesk", "lead"):
        assert local.rows("/job/links", reader, job_id="1", kind="actions")[0]["url"] is None


def test_only_the_post_acts_as_the_viewer_and_it_is_recorded(local):
    url = link(local, "actions", "admin@example.org")
    local.client.get(url, query_string={"action": "cancel", "job": key("1")})
    assert local.scheduler.done == []
    assert "Signal: done" in post(local, url, "signal", signal="USR1").text
    assert local.scheduler.done == [("1", "signal", "USR1", "admin")]
    (row,) = local.rows("/audit", "ada")
    assert row | {"time": None} == {
        "time": None,
        "login": "admin@example.org",
        "user": "admin",
        "cluster": "lab",
        "job_id": "1",
        "attempt": "1.1",
        "owner": "ada",
        "action": "signal",
        "argument": "USR1",
        "outcome": "done",
        "message": "Job 1 obeyed. PLANTED-outcome",
    }
    assert row["time"].startswith("2026-09-21T")
    assert outcomes(local, "bob") == []


def test_a_link_acts_once_even_in_a_race_or_after_a_restart(local, tmp_path):
    url, together = link(local, "actions"), threading.Barrier(4)

    def click(_):
        together.wait()
        return post(local, url).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(click, range(4))) == [200, 409, 409, 409]
    restarted = private_site(tmp_path)
    assert post(restarted, url).status_code == restarted.client.get(url).status_code == 409
    assert (len(local.scheduler.done), restarted.scheduler.done) == (1, [])
    assert outcomes(restarted) == [("1", "done")]


@pytest.mark.parametrize(
    "form",
    [
        {"action": "kill"},
        {"action": "hold"},
        {"action": "signal", "signal": "USR1 --all"},
        {"action": "signal"},
        {"jobs": ["2"]},
    ],
)
def test_a_changed_form_is_refused_on_the_record(local, form):
    assert "refused" in post(local, link(local, "actions"), **form).text
    assert (local.scheduler.done, outcomes(local)[0][1]) == ([], "refused")


@pytest.mark.parametrize("form", [{"action": "dance"}, {"jobs": []}, {"jobs": ['"']}])
def test_an_incomplete_form_does_not_use_up_the_link(local, form):
    url = link(local, "actions")
    assert post(local, url, **form).status_code == 400
    assert post(local, url).status_code == 200


def test_rights_and_state_are_checked_again(local, tmp_path):
    hold, cancel = link(local, "actions", job_id="2"), link(local, "actions", "admin")
    local.scheduler.listed[1] = make_job("2")
    local.site.poll()
    post(local, hold, "hold", ["2"])
    demoted = private_site(tmp_path, access={"admins": ()})
    post(demoted, cancel)
    assert local.scheduler.done == demoted.scheduler.done == []


def test_an_old_attempt_offers_nothing_once_its_id_means_another(tmp_path):
    old = make_job("7", "failed")
    assert offered(private_site(tmp_path, [old]), job_id="7") == ["requeue"]
    local = private_site(tmp_path, [old, make_job("7", attempt="7.2", user="bob", submit_time=NOW)])
    assert (
        local.rows("/job/links", "ada", job_id="7", attempt="7.1", kind="actions")[0]["url"] is None
    )


def test_a_list_offers_the_viewers_own_jobs_that_match(local):
    local.scheduler.listed.append(replace(make_job("9", "pending"), user="bob"))
    local.site.poll()
    url = link(local, "actions", route="/jobs/links", state="pending")
    assert set(job_keys(local.client.get(url).text)) == {"2", "4_3"}
    reply = post(local, url, "switch_queue", ["2", "2", "9", "1"], switch_queue="short")
    assert "done for 1 of 3 jobs" in reply.text
    assert local.scheduler.done == [("2", "switch_queue", "short", "ada")]


def test_an_arrays_page_acts_on_its_tasks(local):
    page = local.client.get(link(local, "actions", job_id="4")).text
    assert set(job_keys(page)) == {"4_1", "4_2", "4_3"}


@pytest.mark.parametrize(
    ("error", "outcome"), [(SourceError("no effect"), "failed"), (RuntimeError(), "unknown")]
)
def test_a_failure_is_shown_and_recorded(local, error, outcome):
    local.scheduler.refusal = error
    assert f"Cancel: {outcome}" in post(local, link(local, "actions")).text
    assert outcomes(local) == [("1", outcome)]


def test_nothing_is_done_that_cannot_be_recorded(local):
    (local.site.data_dir / "audit.db").write_text("not a database" * 100)
    assert (post(local, link(local, "actions")).status_code, local.scheduler.done) == (503, [])


@pytest.mark.parametrize(
    ("now", "done"), [("5-9", True), ("9", True), ("2-9", False), ("20-29", False)]
)
@pytest.mark.parametrize("opened", ["4", "4_[3-9]"])
def test_what_is_left_of_a_confirmed_range_is_acted_on_and_no_more(tmp_path, opened, now, done):
    def waiting(indexes):
        fields = {"array_id": "4", "array_index": indexes, "attempt": "4.1"}
        return make_job(f"4_[{indexes}]", "pending", **fields)

    local = private_site(tmp_path, [waiting("3-9")])
    url = link(local, "actions", job_id=opened)
    form = {"action": "cancel", "job": job_keys(local.client.get(url).text)["4_[3-9]"]}
    local.scheduler.listed = [waiting(now)]
    local.site.poll()
    local.client.post(url, data=form)
    assert local.scheduler.done == [(f"4_[{now}]", "cancel", None, "ada")] * done
    assert outcomes(local) == [(f"4_[{now}]", "done") if done else ("4_[3-9]", "refused")]
    assert ("were left alone" in local.rows("/audit", "ada")[0]["message"]) == done


def test_a_range_of_many_scattered_tasks_can_be_acted_on(tmp_path):
    fields = {"array_id": "4", "array_index": ",".join(str(n * n) for n in range(5000))}
    local = private_site(tmp_path, [make_job("4_[0,1,...]", "pending", **fields)])
    url = link(local, "actions", job_id="4")
    (job,) = job_keys(local.client.get(url).text).values()
    assert "Cancel: done" in local.client.post(url, data={"action": "cancel", "job": job}).text

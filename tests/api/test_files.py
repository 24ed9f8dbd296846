import os

import pytest

from jobglass.api.pages import results, send
from tests.api.private import link, private_site, unzip


@pytest.fixture
def local(tmp_path):
    return private_site(tmp_path)


def listed(local, viewer="ada", **params):
    return {row["name"]: row for row in local.rows("/job/files", viewer, job_id="1", **params)}


def test_a_folder_lists_its_files_with_links(local):
    os.utime(local.work / "out.log", (86400, 86400))
    rows = listed(local)
    assert list(rows) == ["sub", "err.log", "out.log"]
    row = rows["out.log"]
    assert (row["size_bytes"], row["modified"], row["type"]) == (25, "1970-01-02T00:00:00Z", "file")
    reply = local.client.get(row["download_url"])
    assert reply.data == (local.work / "out.log").read_bytes()
    assert reply.headers["Content-Disposition"].startswith('attachment; filename="out.log"')
    inside = listed(local, path=rows["sub"]["folder"])
    assert [(name, row["folder"]) for name, row in inside.items()] == [
        ("..", ""),
        ("PLANTED-name.html", "sub"),
    ]
    assert list(unzip(local.client.get(rows["sub"]["download_url"]).data)) == [
        "sub/PLANTED-name.html"
    ]


def test_search_pages_and_hidden_files(local):
    assert list(listed(local, q="OUT")) == ["out.log"]
    assert list(listed(local, limit=2, page=2)) == ["out.log"]
    assert local.get("/job/files", "ada", job_id="1", limit=1).json["total"] == 3
    hidden = listed(local, hidden="true")[".env"]
    assert local.client.get(hidden["view_url"]).text == "PLANTED-hidden"


def test_a_project_lead_does_not_get_hidden_files(local):
    assert ".env" not in listed(local, "lead", hidden="true")
    pick = link(local, "pick", "lead")
    assert local.client.get(pick, query_string={"path": ".env", "do": "view"}).status_code == 403
    assert ".env" not in unzip(local.client.get(f"{pick}?do=zip&hidden=1").data)


@pytest.mark.parametrize("path", ["..", "sub/../..", "/", "way-out", "out.log"])
def test_a_path_that_leaves_the_folder_is_refused(local, path):
    (local.work / "way-out").symlink_to(local.work.parent)
    (row,) = listed(local, path=path).values()
    assert (row["type"], row["download_url"]) == (None, None)
    pick = link(local, "pick")
    for reply in (
        local.client.get(pick, query_string={"path": f"{path}/manager.log", "do": "download"}),
        local.client.post(pick, data={"path": f"{path}/manager.log"}),
    ):
        assert reply.status_code in (400, 403)


def test_a_file_swapped_or_deleted_after_its_link_was_made_is_refused(local):
    url = listed(local)["out.log"]["download_url"]
    (local.work / "out.log").unlink()
    assert local.client.get(url).status_code == 404
    (local.work / "out.log").symlink_to("../manager.log")
    assert local.client.get(url).status_code == 403
    assert listed(local)["out.log"]["download_url"] is None


@pytest.mark.parametrize("name", ['a"b\r\nX: y', "größe 100%25 & #1?.txt", os.fsdecode(b"caf\xe9")])
def test_any_name_can_be_downloaded(local, name):
    (local.work / "odd").mkdir()
    (local.work / "odd" / name).write_text("content")
    row = list(listed(local, path="odd").values())[1]
    reply = local.client.get(row["download_url"])
    assert (reply.text, reply.headers.get("X")) == ("content", None)
    pick = link(local, "pick", path="odd")
    value = (
        local.client.get(pick).text.split('type="checkbox" name="path" value="')[1].split('"')[0]
    )
    assert list(unzip(local.client.post(pick, data={"path": value}).data).values()) == ["content"]


def test_viewing_a_large_file_shows_its_start_and_says_so(local, monkeypatch):
    monkeypatch.setattr(results, "MAX_VIEW_BYTES", 5)
    assert local.client.get(listed(local)["out.log"]["view_url"]).text.startswith("start\n\n[These")


def test_downloads_are_bounded_and_give_their_place_back(local, monkeypatch):
    monkeypatch.setattr("jobglass.files.owner.WAIT_SECONDS", 0)
    url = link(local, "script")
    held = [local.client.get(url) for _ in range(send.MAX_DOWNLOADS_PER_USER)]
    assert local.client.get(url).status_code == 503
    for reply in held:
        reply.close()
    assert local.client.get(url, buffered=True).status_code == 200


@pytest.mark.parametrize("name", [" lead", "trail ", "a%20b", "a,b"])
def test_a_folder_with_an_odd_name_opens_from_its_row(local, name):
    def row(wanted, path):
        return next(r for r in local.rows("/job/files", "ada", **at(path)) if r["name"] == wanted)

    def at(path):
        return {"job_id": "1", "path": path}

    (local.work / name / "inner").mkdir(parents=True)
    there = row(name, "")["folder"]
    assert row("..", row("inner", there)["folder"])["folder"] == there

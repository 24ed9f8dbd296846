import io
import os
import zipfile

import pytest

from jobglass.files import archive, reader
from jobglass.files.reader import Refusal, Tree


@pytest.fixture
def work(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("secret")
    work = tmp_path / "work"
    (work / "sub").mkdir(parents=True)
    for name, text in {"b.txt": "bb", "A.txt": "aaa", ".env": "e", "sub/c.txt": "c"}.items():
        (work / name).write_text(text)
    (work / "to-file").symlink_to(tmp_path / "outside/secret")
    (work / "to-folder").symlink_to(tmp_path / "outside")
    os.mkfifo(work / "pipe")
    return work


def tree(root, **options):
    return Tree(str(root), **{"only_uid": None, "never": [], "hidden": False} | options)


def names(tree, path="", search="", sort="name", limit=100, offset=0):
    return [entry.name for entry in tree.page(path, search, sort, limit, offset)["entries"]]


def zipped(tree, *paths):
    out = io.BytesIO()
    archive.write(tree, "", *archive.plan(tree, list(paths)), out)
    with zipfile.ZipFile(out) as found:
        return {name: found.read(name).decode() for name in found.namelist()}


@pytest.mark.parametrize(
    ("path", "kind", "words"),
    [
        ("../outside/secret", "invalid", "inside"),
        ("sub/../b.txt", "invalid", "inside"),
        ("/b.txt", "invalid", "inside"),
        ("b.txt\0", "invalid", "inside"),
        ("to-file", "denied", "symbolic link"),
        ("to-folder/secret", "denied", "symbolic link"),
        ("pipe", "denied", "not a regular file"),
        (".env", "denied", "Hidden"),
        ("gone", "missing", "does not exist"),
        ("b.txt/x", "denied", "Not a directory"),
    ],
)
def test_what_is_not_a_plain_file_below_the_folder_is_refused(work, path, kind, words):
    for attempt in (tree(work).open, lambda path: zipped(tree(work), path)):
        with pytest.raises(Refusal, match=words) as refusal:
            attempt(path)
        assert refusal.value.kind == kind


def test_a_linked_folder_is_not_listed(work):
    with pytest.raises(Refusal, match="symbolic link"):
        names(tree(work), "to-folder")


def test_the_working_directory_itself_may_be_reached_through_a_link(work, tmp_path):
    (tmp_path / "scratch").symlink_to(work)
    assert names(tree(tmp_path / "scratch"), "sub") == ["c.txt"]


def test_the_opened_file_is_checked_and_not_only_its_name(work, monkeypatch):
    real_open = os.open

    def swapped_first(name, *arguments, **options):
        if name == "b.txt":
            (work / "pipe").replace(work / "b.txt")
        return real_open(name, *arguments, **options)

    monkeypatch.setattr(os, "open", swapped_first)
    with pytest.raises(Refusal, match="not a regular file"):
        tree(work).open("b.txt")


def test_a_listing_sorts_searches_and_pages(work):
    assert names(tree(work)) == ["sub", "A.txt", "b.txt", "pipe", "to-file", "to-folder"]
    assert names(tree(work, hidden=True), limit=2) == ["sub", ".env"]
    assert names(tree(work), search=".TXT", sort="size") == ["b.txt", "A.txt"]
    assert names(tree(work), search=".txt", sort="-name") == ["b.txt", "A.txt"]
    page = tree(work).page("", "", "name", 2, 3)
    assert ([entry.type for entry in page["entries"]], page["total"]) == (["other", "link"], 6)


def test_a_folder_past_the_limit_says_that_it_is_incomplete(work, monkeypatch):
    monkeypatch.setattr(reader, "MAX_ENTRIES", 3)
    page = tree(work, hidden=True).page("", "", "name", 100, 0)
    assert (page["total"], page["complete"]) == (3, False)


def test_a_zip_holds_the_plain_files_and_names_the_rest(work):
    found = zipped(tree(work), "")
    assert found.pop(archive.LEFT_OUT).count("\n") == 3
    assert found == {"A.txt": "aaa", "b.txt": "bb", "sub/c.txt": "c"}
    assert zipped(tree(work), "sub", "sub/c.txt") == {"sub/c.txt": "c"}


def test_a_zip_takes_odd_names_and_times(tmp_path):
    for name in ("a\\..\\..\\up", os.fsdecode(b"caf\xe9"), "größe"):
        (tmp_path / name).write_text("x")
        os.utime(tmp_path / name, (0, 0))
    assert set(zipped(tree(tmp_path), "")) == {"a_.._.._up", "caf\ufffd", "größe"}


@pytest.mark.parametrize("limit", ["MAX_ZIP_BYTES", "MAX_ZIP_FILES"])
def test_a_zip_past_a_limit_is_refused_before_it_starts(work, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 2)
    with pytest.raises(Refusal) as refusal:
        archive.plan(tree(work), [""])
    assert refusal.value.kind == "too_large"

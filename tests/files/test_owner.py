import getpass
import io
import os
import pwd
import subprocess
import zipfile

import pytest

from jobglass.errors import SourceError
from jobglass.files import as_user, helper, rights
from jobglass.files.owner import FileRefused, OwnerFiles, Slots
from jobglass.model import JobFiles
from jobglass.settings import AccessSettings, Settings
from tests.support import need_root

NOBODY = pwd.getpwnam("nobody")


def files(folder, owner, log="out", **more):
    found = JobFiles(owner=owner, directory=str(folder), stdout=str(folder / log), **more)
    return OwnerFiles(Settings(), folder, found)


def content(download):
    return b"".join(download.chunks)


@pytest.fixture
def mixed(open_dir):
    """Files of nobody's, and one that only root may read."""
    need_root()
    for name, uid in {"out": NOBODY.pw_uid, "roots": 0}.items():
        (open_dir / name).write_text(f"{name}\n")
        (open_dir / name).chmod(0o640)
        os.chown(open_dir / name, uid, 0)
    return open_dir


def test_a_root_server_reads_with_the_owners_rights_alone(mixed):
    assert files(mixed, "nobody").log("stdout").lines[0].text == "out"
    with pytest.raises(FileRefused, match="Permission denied"):
        files(mixed, "nobody", log="roots").log("stdout")
    archive = zipfile.ZipFile(io.BytesIO(content(files(mixed, "nobody").zip([""], hidden=False))))
    assert archive.namelist() == ["out", "jobglass-left-out.txt"]


def test_a_root_server_runs_commands_with_the_users_groups_alone():
    need_root()
    argv = as_user(Settings(), "lab")("nobody", ["/usr/bin/id", "-G"], {})
    assert subprocess.check_output(argv, text=True).split() == [str(NOBODY.pw_gid)]


def test_without_the_helper_only_the_owners_files_are_served(mixed, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 4321)  # the subprocess can still read them all
    assert [entry.name for entry in files(mixed, "nobody").listing(limit=9).entries] == ["out"]
    assert content(files(mixed, "nobody").download("out", hidden=False)) == b"out\n"
    with pytest.raises(FileRefused, match="does not belong to the job's owner"):
        files(mixed, "nobody", log="roots").log("stdout")


def test_an_unprivileged_server_goes_through_sudo_and_passes_no_environment(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    assert as_user(Settings(), "lab") is None
    run = as_user(Settings(access=AccessSettings(helper="/opt/helper")), "lab")
    expected = ["-n", "-u", "ada", "--", "/opt/helper", "run", "lab", "/bin/scancel", "7"]
    assert run("ada", ["/bin/scancel", "7"], {"A": "b"})[1:] == expected


def test_an_owner_without_an_account_gets_nothing(tmp_path):
    with pytest.raises(SourceError, match="no account not-a-user"):
        files(tmp_path, "not-a-user").log("stdout")


def test_the_servers_own_rights_end_at_the_root(tmp_path):
    root = tmp_path / "share"
    (root / "job").mkdir(parents=True)
    (root / "job/out").write_text("inside")
    (tmp_path / "out").write_text("outside")
    (root / "link").symlink_to(tmp_path)
    inside = files(root / "job", None, root=str(root))
    assert zipfile.ZipFile(io.BytesIO(content(inside.zip([""], hidden=False)))).namelist() == [
        "out"
    ]
    for folder in (tmp_path, root / "..", root / "link"):
        with pytest.raises(FileRefused):
            files(folder, None, root=str(root)).log("stdout")
    with pytest.raises(FileRefused):
        files(root / "job", None).log("stdout")


@pytest.mark.parametrize("secret", ["token", "link-key"])
def test_a_job_of_the_servers_own_account_does_not_lead_to_its_secrets(tmp_path, secret):
    (tmp_path / secret).write_text("secret")
    with pytest.raises(FileRefused, match="secrets"):
        files(tmp_path, getpass.getuser()).download(secret, hidden=True)


def test_a_file_system_that_hangs_is_given_up_on(tmp_path, monkeypatch):
    hang = "h.READ_SECONDS = 0.05; h.Tree.open = lambda *_: __import__('time').sleep(60); h.local()"
    monkeypatch.setattr(rights, "_START", rights._START.replace("h.local()", hang))
    with pytest.raises(SourceError, match="did not answer in time"):
        files(tmp_path, getpass.getuser()).log("stdout")


def test_a_helper_from_another_version_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(helper, "PROTOCOL", 0)
    with pytest.raises(SourceError, match="jobglass helper --install"):
        files(tmp_path, getpass.getuser()).log("stdout")


def test_a_download_ends_where_the_growing_file_did(tmp_path):
    (tmp_path / "out").write_bytes(b"x" * (5 << 20))
    download = files(tmp_path, getpass.getuser()).download_log("stdout")
    with (tmp_path / "out").open("ab") as file:
        file.write(b"later")
    assert download.size == len(content(download)) == 5 << 20


def test_one_user_cannot_take_every_slot(monkeypatch):
    monkeypatch.setattr("jobglass.files.owner.WAIT_SECONDS", 0)
    slots = Slots(2, 1, "busy")
    with slots.hold("ada"):
        with pytest.raises(FileRefused, match="busy"), slots.hold("ada"):
            pass
        with slots.hold("bob"), pytest.raises(FileRefused), slots.hold("cy"):
            pass
    with slots.hold("ada"):
        pass


def test_a_log_is_sought_at_its_other_path_if_the_first_is_missing_or_a_folder(tmp_path):
    def log(first, other):
        return files(tmp_path, getpass.getuser(), first, stdout_else=str(tmp_path / other))

    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.o1").write_text("inside\n")
    (tmp_path / "plain").write_text("plain\n")
    assert log("logs", "logs/a.o1").log("stdout").lines[0].text == "inside"
    assert content(log("absent", "logs/a.o1").download_log("stdout")) == b"inside\n"
    assert log("plain", "logs/a.o1").log("stdout").lines[0].text == "plain"
    with pytest.raises(FileRefused, match="/absent does not exist"):
        log("absent", "logs/a.o2").log("stdout")
    with pytest.raises(FileRefused, match=r"logs/a\.o2 does not exist"):
        log("logs", "logs/a.o2").log("stdout")


def test_no_two_members_of_a_zip_share_a_name(tmp_path):
    names = ["a\\b", "a_b", os.fsdecode(b"x\xe8"), os.fsdecode(b"x\xe9"), "jobglass-left-out.txt"]
    for number, name in enumerate(names):
        (tmp_path / name).write_text(str(number))
    (tmp_path / "link").symlink_to("a_b")
    zipped = content(files(tmp_path, getpass.getuser()).zip([""], hidden=False))
    archive = zipfile.ZipFile(io.BytesIO(zipped))
    found = sorted(archive.read(name).decode() for name in set(archive.namelist()))
    assert found == [*"01234", "link is a symbolic link, which is not followed.\n"]

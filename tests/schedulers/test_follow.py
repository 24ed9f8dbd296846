import gzip
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.schedulers import follow


def time_of(line):
    return int(line[:10]) if line[:10].isdigit() else None


class Reader:
    def __init__(self, path, since=0):
        self.path = path
        self.place = follow.first_place(path, since, time_of)

    def drain(self, page_bytes=follow.PAGE_BYTES):
        lines = []
        while True:
            page = follow.read_lines(self.path, self.place, page_bytes)
            lines += page.lines
            self.place = page.place
            if not page.more:
                return lines


def append(path, data, at=None):
    with path.open("ab") as file:
        file.write(data)
    if at:
        os.utime(path, (at, at))


def rename(path, target):
    path.rename(target)


def copy_and_truncate(path, target):
    shutil.copy2(path, target)
    path.write_bytes(b"")


def compress(path, target):
    target.with_name(target.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


def test_a_half_written_line_waits_for_its_end(path):
    append(path, b"one\r\ntw")
    reader = Reader(path)
    assert reader.drain() == [b"one"]
    assert reader.drain() == []
    append(path, b"o\n")
    assert reader.drain() == [b"two"]


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
def test_lines_written_just_before_rotation_are_read_once(path, rotate):
    append(path.with_name("log.1"), b"read long ago\n", at=1000)
    append(path, b"# header\none\n")
    reader = Reader(path, since=2000)
    assert reader.drain() == [b"# header", b"one"]
    append(path, b"two\n")
    rotate(path, path.with_name("log.0"))
    append(path, b"# header\nthree, which is longer than the rest\n")
    assert reader.drain() == [b"two", b"# header", b"three, which is longer than the rest"]
    assert reader.drain() == []


def test_two_rotations_while_nobody_reads(path):
    append(path, b"one\n", at=1000)
    reader = Reader(path)
    reader.drain()
    append(path, b"two", at=2000)
    path.rename(path.with_name("log-20250101"))
    append(path.with_name("log-20250102"), b"three\n", at=3000)
    append(path.with_name("log.jsonl"), b"another file\n", at=3500)
    append(path, b"four\n", at=4000)
    assert reader.drain() == [b"two", b"three", b"four"]


def test_the_new_file_may_appear_later(path):
    append(path, b"one\n")
    reader = Reader(path)
    path.rename(path.with_name("log.0"))
    assert reader.drain() == [b"one"]
    append(path, b"two\n")
    assert reader.drain() == [b"two"]


def test_a_replaced_file_is_read_from_its_start(path):
    append(path, b"one\n")
    reader = Reader(path)
    reader.drain()
    path.write_bytes(b"new\nlines\n")
    assert reader.drain() == [b"new", b"lines"]


def test_an_endless_line_is_cut_and_costs_one_line(path):
    append(path, b"x" * (3 * follow.MAX_LINE_BYTES) + b"\nnext\n")
    assert [len(line) for line in Reader(path).drain()] == [follow.MAX_LINE_BYTES, 4]


def test_old_lines_of_a_large_file_are_skipped(path):
    times = range(1_000_000_000, 1_060_000_000, 1000)
    append(path, b"".join(b"%d %s\n" % (time, b"x" * 200) for time in times))
    read = [int(line[:10]) for line in Reader(path, since=times[-100]).drain()]
    assert read == list(times[-len(read) :])
    assert 100 <= len(read) < len(times) / 4


def test_a_missing_file_is_named(path):
    assert not follow.exists(path)
    with pytest.raises(SourceError, match=r"cannot read .*log.*No such file"):
        Reader(path)


@given(st.lists(st.binary(max_size=20)), st.integers(1, 40))
def test_any_split_of_writes_and_pages_gives_the_same_lines(writes, page_bytes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        path.touch()
        reader, lines = Reader(path), []
        for data in [*writes, b"\n"]:
            append(path, data)
            lines += reader.drain(page_bytes)
        assert lines == [line.rstrip(b"\r") for line in b"".join(writes).split(b"\n")]

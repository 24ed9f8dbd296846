import codecs
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.files import logs
from jobglass.files.logs import MAX_LINE_BYTES, display, read_page


def texts(content, **options):
    return [line.text for line in read_page(io.BytesIO(content), **options).lines]


class Counting(io.FileIO):
    total = largest = 0

    def read(self, size=-1):
        data = super().read(size)
        self.total, self.largest = self.total + len(data), max(self.largest, len(data))
        return data


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", []),
        (b"\n", [""]),
        (b"a", ["a"]),
        (b"a\n\n  b\n", ["a", "", "  b"]),
        (b"a\r\n\tb\r\n", ["a", "\tb"]),
        (codecs.BOM_UTF8 + "größe\n".encode(), ["größe"]),
        ("größe\n".encode("latin-1"), ["gr\ufffd\ufffde"]),
        (b"\x1b[1;31merror\x1b[0m\x1b]0;title\x07\x1b(B!\n", ["error!"]),
        (b" 10%\r 50%\r100%\r\ndone\n", ["100%", "done"]),
        (b" 10%\r 50%\r\x1b[K", [" 50%"]),
        (b"step 1\b2\b3\n", ["step 3"]),
        ("a\u202eb\x07".encode(), ["a\ufffdb\ufffd"]),
        (bytes(range(128, 256)) + b"\ntext", ["[binary data]", "text"]),
        (b"\0" * 5000 + b"after a truncation\n", ["[binary data] after a truncation"]),
    ],
)
def test_lines_read_as_a_terminal_would_have_left_them(content, expected):
    assert texts(content) == expected


@given(
    lines=st.lists(st.text("abAB ", max_size=12), max_size=40),
    limit=st.integers(1, 7),
    search=st.sampled_from(["", "a", "Ab", "b a"]),
    last=st.sampled_from(["\n", "\nab"]),
)
def test_pages_join_up_to_the_matching_lines(monkeypatch, lines, limit, search, last):
    monkeypatch.setattr(logs, "BLOCK_BYTES", 16)
    whole = "\n".join(lines) + last
    file, found, before, number = io.BytesIO(whole.encode()), [], None, 1
    while number == 1 or before is not None:
        page = read_page(file, before=before, limit=limit, search=search)
        assert read_page(file, page=number, limit=limit, search=search).lines == page.lines
        found, before, number = page.lines + found, page.older, number + 1
    assert [line.text for line in found] == [
        line for line in whole.splitlines() if search.lower() in line.lower()
    ]
    assert all(whole.startswith(line.text, line.offset) for line in found)


@given(st.binary(max_size=300), st.sampled_from(["", "a", "é"]))
def test_any_bytes_give_printable_lines(monkeypatch, content, search):
    monkeypatch.setattr(logs, "BLOCK_BYTES", 32)
    for text in texts(content, search=search):
        assert not set(text) & set("\0\x1b\r\n\b\x9b")
        text.encode()


def test_a_search_is_plain_text_in_any_case():
    content = "x.*y\nxzy\nGRÖSSE\nОшибка\n".encode()
    assert texts(content, search=".*") == ["x.*y"]
    assert texts(content, search="grösse") == ["GRÖSSE"]
    assert texts(content, search="ошибка") == ["Ошибка"]


def test_a_search_shows_the_state_of_a_progress_bar_that_matched():
    assert texts(b"loss 3\rloss nan\rloss 1\n", search="NaN") == ["loss nan"]


def test_a_pattern_and_a_search_must_both_match():
    content = b"JobId=7 start\nJobId=77 start\nJobId=7 end\n"
    assert texts(content, pattern=r"=7\b") == ["JobId=7 start", "JobId=7 end"]
    assert texts(content, pattern=r"=7\b", search="start") == ["JobId=7 start"]


def test_the_tail_of_ten_gigabytes_is_one_block_of_reading(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.seek(10 << 30)
        file.write(b"".join(b"\nline %d" % n for n in range(2000)))
    with Counting(tmp_path / "log") as file:
        page = read_page(file)
    assert (page.lines[0].text, page.lines[-1].text) == ("line 1000", "line 1999")
    assert file.total == logs.BLOCK_BYTES


def test_a_line_of_100_megabytes_is_one_short_row_among_its_neighbours(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.write(b"first\n" + b"x" * 5000)
        file.seek(6 + 100_000_000)
        file.write(b"\nlast\n")
    with Counting(tmp_path / "log") as file:
        first, long, last = (line.text for line in read_page(file).lines)
    assert (first, last) == ("first", "last")
    assert long == "x" * MAX_LINE_BYTES + " … [part of a line of 100,000,000 bytes]"
    assert file.largest == logs.BLOCK_BYTES


def test_an_endless_line_is_not_followed_to_its_start(monkeypatch):
    monkeypatch.setattr(logs, "LONGEST_LINE_BYTES", 2 << 20)
    page = read_page(io.BytesIO(b"x" * (5 << 20)))
    assert page.lines[0].text.endswith("[part of a line of over 2,097,152 bytes]")
    assert (len(page.lines), page.older, page.cut_short) == (1, 3 << 20, False)


@pytest.mark.parametrize("after", range(56, 70))
def test_a_match_in_a_long_line_is_found_across_blocks(monkeypatch, after):
    monkeypatch.setattr(logs, "BLOCK_BYTES", 64)
    (text,) = texts(b"a\n" + b"x" * 200 + b"needle" + b"y" * after + b"\nb", search="needle")
    assert "needle" in text


def test_a_long_line_is_cut_around_the_match():
    assert "needle" in display(b"x" * 50_000 + b"needle" + b"y" * 50_000, b"needle")


def test_a_search_that_runs_out_of_time_says_so_and_can_go_on(monkeypatch):
    monkeypatch.setattr(logs, "BLOCK_BYTES", 64)
    file = io.BytesIO(b"needle\n" + b"hay\n" * 100)
    page = read_page(file, search="needle", seconds=-1)
    assert (page.lines, page.cut_short) == ([], True)
    rest = read_page(file, search="needle", before=page.older)
    assert ([line.text for line in rest.lines], rest.cut_short) == (["needle"], False)


def test_a_page_of_long_lines_is_bounded():
    page = read_page(io.BytesIO((b"x" * 4000 + b"\n") * 2000), limit=2000)
    assert len(page.lines) == logs.MAX_PAGE_BYTES // 4000 + 1
    assert page.older == page.lines[0].offset

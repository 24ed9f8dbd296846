"""The log reader, against a plain split of the whole file. The first line is what to search for."""

import io
import re
from unittest.mock import patch

from jobglass.files import logs

BLOCK_BYTES = 64  # so that short inputs cross blocks, and have lines longer than one


def all_pages(content, search):
    lines, before = [], None
    while True:
        page = logs.read_page(
            io.BytesIO(content), before=before, limit=3, search=search, seconds=99
        )
        lines[:0] = page.lines
        if page.older is None:
            return lines
        assert before is None or page.older < before, "paging must get somewhere"
        before = page.older


class Reader:
    def __init__(self, folder):
        pass

    def seeds(self):
        return [
            b"error\nstep 1\r\nstep 2\n\nERROR: \x1b[31mno space\x1b[0m\nlast",
            "zürich\nZÜRICH\n10%\r50%\r100%\r\x1b[K\nab\bc\n".encode(),
            b"x\n" + b"\0" * 100 + b"after a hole\n" + b"long " * 40 + b"x\n\xff\xfe\x01\n",
        ]

    def check(self, data):
        typed, _, content = data.partition(b"\n")
        search = typed[:20].decode(errors="ignore")
        plain = {m.start(): m[0] for m in re.finditer(rb"[^\n]*\n|[^\n]+", content)}
        with patch.object(logs, "BLOCK_BYTES", BLOCK_BYTES):
            lines, found = all_pages(content, ""), all_pages(content, search)
        assert [line.offset for line in lines] == list(plain)
        for line in lines + found:
            assert not re.search(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", line.text), line
            assert len(line.text) < logs.MAX_LINE_BYTES + 100
        for line in lines:
            if re.fullmatch(rb"[ -~]{0,60}\n?", raw := plain[line.offset]):
                assert line.text == raw.decode().removesuffix("\n")
        offsets = [line.offset for line in found]
        assert offsets == sorted(set(offsets) & set(plain))
        if search.isascii():
            needle = search.lower().encode()
            assert offsets == [at for at, raw in plain.items() if needle in raw.lower()]
        return len(lines)

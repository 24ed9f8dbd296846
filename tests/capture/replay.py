"""Plays a recording back to a scheduler package, as one would with a bug report's."""

import json
import re
import shlex
from urllib.parse import urlsplit

from jobglass.schedulers.http import Client
from jobglass.schedulers.replies import HttpError, Reply
from jobglass.schedulers.runner import Runner

TOKEN = re.compile(r"~[0-9a-f]{6,16}")


def _shape(request):
    """Without what differs from one run to the next."""
    request = re.sub(
        r"^\S*/|uts\d+|(?<=TimeBegin=)\d+|(?<=TimeEnd=)\d+|user\.name=[^&]*", "", request
    )
    return TOKEN.sub("~", request)


def replay(folder, monkeypatch):
    """From now on, commands and requests get the replies in this folder. Gives its index."""
    index = json.loads((folder / "index.json").read_text())
    replies = {_shape(each["request"]): each for each in index["replies"]}

    def reply_to(request):
        if (found := replies.get(_shape(request))) is None:
            return None
        content = (folder / found["file"]).read_bytes()
        tokens = zip(TOKEN.findall(found["request"]), TOKEN.findall(request), strict=True)
        for old, new in set(tokens):
            content = content.replace(old.encode(), new.encode())
        return content

    def stream(runner, argv, ended, **options):
        ended.code = 0
        yield reply_to(shlex.join(argv)) or b""

    def exchange(client, url, request, deadline):
        parts = urlsplit(url)
        content = reply_to(f"GET {parts.path}{'?' * bool(parts.query)}{parts.query}")
        if content is None:  # refusals are not saved
            raise HttpError("not in the recording", 400)
        return Reply("The recording", 200, {}, content)

    monkeypatch.setattr(Runner, "stream", stream)
    monkeypatch.setattr(Client, "_exchange", exchange)
    return index

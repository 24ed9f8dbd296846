"""What a site sees of each fault of a REST scheduler, through a real `jobglass serve`."""

import base64
import time

import pytest

from tests.schedulers.hpcpack.headnode import PASSWORD, USERNAME, HeadNode
from tests.schedulers.loopback import Answer, Loopback
from tests.schedulers.yarn.manager import ResourceManager
from tests.support import Server, wait_for

TOKEN = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
PAGE = f"<html><title>Proxy error for Basic {TOKEN}</title></html>".encode()


def hang_up(file):
    file.write(b'HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n[{"Prop')


@pytest.mark.parametrize("kind", [HeadNode, ResourceManager])
def test_each_fault_is_named_and_loses_no_job_and_no_password(tmp_path, kind):
    (tmp_path / "password").write_text(PASSWORD)
    login = {"username": USERNAME, "password_file": str(tmp_path / "password")}
    with kind(tmp_path, int(time.time())) as source, Loopback() as stranger:
        cluster = source.settings(interval="200ms", accounting=False, **login)
        faults = [
            (Answer({"message": f"{PASSWORD} is wrong"}, 401), "rejected the login"),
            (Answer({"message": "Unknown field: State"}, 400), "400: Unknown field: State"),
            (hang_up, "cut short or damaged"),
            (Answer(b'[{"Properties": [' if kind is HeadNode else b'{"apps": {'), "short, after"),
            (Answer(PAGE), "a web page or XML in place of JSON"),
            (Answer(PAGE, 502), "502: Proxy error"),
            (Answer(b"", 307, {"Location": stranger.url}), "not in the settings"),
        ]
        with Server(tmp_path / "s", {"clusters": [cluster]}) as server:

            def queue():
                return server.health(cluster["name"], "queue")

            def active():
                return {row["job_id"] for row in server.rows("/jobs", state="pending,running")}

            before = wait_for(active, 60, "the queue")
            for answer, cause in faults:
                source.fault = lambda request, answer=answer: answer
                wait_for(lambda cause=cause: cause in str(queue()), 60, cause)
                assert not queue()["up"] and active() == before
                shown = server.log + server.metrics() + str(server.rows("/health"))
                assert PASSWORD not in shown and TOKEN not in shown
            source.fault = lambda request: None
            wait_for(lambda: queue()["up"], 60, "the recovery")
            assert not stranger.requests and "Traceback" not in server.log

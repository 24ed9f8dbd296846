import ssl
import threading
from contextlib import contextmanager

import pytest
import trustme
from click.testing import CliRunner
from werkzeug.serving import make_server

from jobglass.cli import main
from jobglass.model import ExitReason
from tests.support import TOKEN, FakeScheduler, free_port, make_job, make_site

FAILED = make_job(
    "3",
    "failed",
    name="größe\x1b]0;owned\x07\nx\u202e",
    exit_reason=ExitReason.OUT_OF_MEMORY,
    work_dir="/home/ada/\x9b2J",
)


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"), FakeScheduler(), [FAILED]).app


@contextmanager
def serving(app, tls=None):
    server = make_server("127.0.0.1", 0, app, ssl_context=tls)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


@pytest.fixture
def run(tmp_path):
    (tmp_path / "token").write_text(TOKEN)

    def invoke(address, *arguments, settings=""):
        config = tmp_path / "jobglass.yaml"
        config.write_text(
            f"listen: {address}\ndata_dir: .\naccess: {{admins: [admin]}}\n{settings}"
        )
        arguments = ["job", "--config", str(config), *arguments]
        return CliRunner().invoke(main, arguments, env={"JOBGLASS_GRAFANA_TOKEN": None}, color=True)

    return invoke


def test_prints_the_verdict_with_control_characters_spelled_out(app, run):
    with serving(app) as address:
        result, strangers = run(address, "3"), run(address, "3", "--viewer", "bob")
    assert result.exit_code == 0, result.output
    assert r"Job 3 on lab: größe\x1b]0;owned\x07\nx\u202e" in result.output
    assert "It was killed after 1 h for needing more than its 8 GiB of memory." in result.output
    assert r"/home/ada/\x9b2J" in result.output
    assert "Why it failed" in strangers.output
    assert "/home/ada" not in strangers.output


def test_each_failure_is_one_clear_line(app, run, tmp_path):
    with serving(app) as address:
        results = {"There is no job 4": run(address, "4"), "not a job id": run(address, "a b")}
        (tmp_path / "token").write_text("wrong")
        results["refused the token"] = run(address, "3")
    results["Is `jobglass serve` running"] = run(f"127.0.0.1:{free_port()}", "3")
    (tmp_path / "token").unlink()
    results["The server's token is needed"] = run(address, "3")
    for said, result in results.items():
        assert (result.exit_code, result.output.count("\n")) == (1, 1)
        assert said in result.output


def test_tls_trusts_the_servers_certificate_and_no_other(app, run, tmp_path):
    authority = trustme.CA()
    own, other = authority.issue_cert("jobs.example.org"), authority.issue_cert("localhost")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    own.configure_cert(context)
    results = []
    with serving(app, context) as address:
        for certificate in (own, other):
            chain = certificate.cert_chain_pems[0].bytes() + authority.cert_pem.bytes()
            (tmp_path / "cert.pem").write_bytes(chain)
            results.append(run(address, "3", settings="tls: {cert_file: cert.pem, key_file: k}"))
    assert "Why it failed" in results[0].output
    assert "does not show a valid copy of tls.cert_file" in results[1].output

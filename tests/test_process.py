import sys

import psutil
import pytest

from jobglass import process
from jobglass.errors import SourceError
from tests.support import wait_for


def run(code, **limits):
    ended = process.Exit()
    argv = [sys.executable, "-S", "-c", code]
    return process.stream(argv, ended, env={}, **{"timeout": 60} | limits), ended


def gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_output_errors_and_the_exit_code_are_kept_apart():
    chunks, ended = run("import sys; print('out'); sys.exit('err')")
    assert b"".join(chunks) == b"out\n"
    assert (ended.code, ended.stderr) == (1, "err")


def test_a_hung_program_is_ended_with_its_children():
    code = "import os, time; os.fork() and (print(os.getpid(), flush=True)); time.sleep(600)"
    chunks, _ = run(code, timeout=3)
    parent = psutil.Process(int(next(chunks)))
    (child,) = parent.children()
    with pytest.raises(SourceError, match="did not answer within 3 s"):
        list(chunks)
    wait_for(lambda: not psutil.pid_exists(parent.pid) and gone(child.pid))


def test_a_flood_is_refused():
    chunks, _ = run("while True: print('x' * 10000)", max_bytes=1 << 20)
    with pytest.raises(SourceError, match="printed more than 1 MiB"):
        list(chunks)


def test_a_missing_program_is_named():
    with pytest.raises(SourceError, match="cannot run squeue"):
        list(process.stream(["/nowhere/squeue"], process.Exit(), env={}, timeout=1))

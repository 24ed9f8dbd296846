"""Runs a program with a fixed environment, a time limit and a cap on its output."""

import contextlib
import fcntl
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jobglass.errors import SourceError

CHUNK_BYTES = 1 << 20
MAX_OUTPUT_BYTES = 2 << 30  # a million jobs print about a quarter of this
MAX_STDERR_BYTES = 1 << 16

_running: set[subprocess.Popen[bytes]] = set()


@dataclass
class Exit:
    """How a program ended. It is filled in once the output has been read to its end."""

    code: int | None = None
    stderr: str = ""


def stream(
    argv: Sequence[str],
    ended: Exit,
    *,
    env: Mapping[str, str],
    timeout: float,
    max_bytes: int | None = MAX_OUTPUT_BYTES,
    name: str | None = None,
    per_chunk: bool = False,
    stdin: int = subprocess.DEVNULL,
) -> Generator[bytes, None, None]:
    """Yields standard output as it comes. Closing the generator ends the program.

    The time limit counts only time spent waiting for the program, so a slow reader is not
    blamed on it. With `per_chunk` the limit starts anew at each chunk, as a download needs.
    """
    name = name or Path(argv[0]).name
    try:
        child = subprocess.Popen(
            argv,
            env=env,
            cwd="/",
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot run {name}: {error}") from None
    assert child.stdout and child.stderr
    _running.add(child)
    with contextlib.suppress(OSError):  # only a speed-up
        fcntl.fcntl(child.stdout, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
    too_slow = f"{name} did not answer within {timeout:g} s"
    left, size, stderr = timeout, 0, b""
    try:
        with selectors.PollSelector() as pipes:
            pipes.register(child.stdout, selectors.EVENT_READ)
            pipes.register(child.stderr, selectors.EVENT_READ)
            while pipes.get_map():
                began = time.monotonic()
                ready = pipes.select(left)
                left -= time.monotonic() - began
                if not ready or left <= 0:
                    raise SourceError(too_slow)
                for pipe, _ in ready:
                    chunk = os.read(pipe.fd, CHUNK_BYTES)
                    size += len(chunk)
                    if max_bytes is not None and size > max_bytes:
                        raise SourceError(f"{name} printed more than {max_bytes >> 20} MiB")
                    if not chunk:
                        pipes.unregister(pipe.fileobj)
                    elif pipe.fileobj is child.stderr:
                        stderr += chunk[: MAX_STDERR_BYTES - len(stderr)]
                    else:
                        yield chunk
                        left = timeout if per_chunk else left
        ended.code = child.wait(left)
        ended.stderr = stderr.decode(errors="replace").strip()
    except subprocess.TimeoutExpired:
        raise SourceError(too_slow) from None
    finally:
        _running.discard(child)
        child.stdout.close()
        child.stderr.close()
        _end(child)


def _end(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is not None:
        return
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    try:
        child.wait(0.2)
    except subprocess.TimeoutExpired:
        # Stuck on a network file system, or another user's: reap it whenever it does end.
        threading.Thread(target=child.wait, daemon=True).start()


def end_all() -> None:
    """Ends every program still running, at shutdown."""
    for child in list(_running):
        _end(child)

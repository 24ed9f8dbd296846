"""A real PostgreSQL server on loopback, run as an ordinary user."""

import os
import pwd
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest

from tests.support.basics import free_port

PASSWORD = "s3cr3t-pw"


class PostgreSql:
    def __init__(self):
        self._psycopg = pytest.importorskip("psycopg", reason="install jobglass[postgresql]")
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = found[-1] if found else shutil.which("initdb")
        if not initdb:
            pytest.skip("needs PostgreSQL: apt-get install postgresql")
        self._programs = Path(initdb).parent
        self._folder = Path(tempfile.mkdtemp(prefix="jobglass-postgresql-"))
        self._account = {}
        if os.geteuid() == 0:  # it refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._numbers = count()
        self.port = free_port()

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        # A language's collation, as most sites have, under which "a" sorts before "B".
        self._run(
            *("initdb", "--no-sync", "--username=jobglass", "--pwfile=password", "--auth=password"),
            *("--encoding=UTF8", "--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en"),
        )
        self.start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def url(self, name):
        return f"postgresql://jobglass:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """The URL of an empty schema, which is far quicker to make than a database."""
        name = f"history{next(self._numbers)}"
        with self._psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url('postgres')}?options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        argv = [self._programs / program, *arguments, "--pgdata=data"]
        done = subprocess.run(argv, cwd=self._folder, capture_output=True, **self._account)
        assert done.returncode == 0, done.stderr.decode()

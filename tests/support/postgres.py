"""A throwaway PostgreSQL server, and a team's database on it for each test."""

import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from ctxtoll.core.prices import PriceTable
from tests.support.client import unavailable
from tests.support.otlp import free_port

PASSWORD = "owner-s3cret"
# Debian keeps the server's programs off PATH.
INITDB = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
_numbers = itertools.count(1)


class Postgres:
    def __init__(self, port):
        self.port = port
        self.execute("postgres", f"CREATE ROLE boss LOGIN CREATEROLE PASSWORD '{PASSWORD}'")

    def url(self, database, role="boss"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, database, statement):
        """As the superuser."""
        return query(self.url(database, "postgres"), statement)

    def new_database(self):
        """Its name. Its owner is no superuser, as on a managed server."""
        self.execute("postgres", f"CREATE DATABASE {(name := f'team{next(_numbers)}')} OWNER boss")
        return name


def query(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True, options="-c search_path=ctxtoll") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else cursor.rowcount


@contextmanager
def running_postgres(*settings):
    # It refuses to run as root, and a test's own folder is closed to any other user.
    as_user = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="ctxtoll-postgres-") as folder:

        def run(program, *arguments):
            command = [Path(INITDB).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **as_user)

        Path(folder, "password").write_text(PASSWORD, encoding="utf-8")
        for path in (folder, Path(folder, "password")) if as_user else ():
            shutil.chown(path, **as_user)
        run("initdb", "-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")
        port = free_port()
        with open(Path(folder, "data", "postgresql.conf"), "a", encoding="utf-8") as file:
            print(
                f"port={port}",
                "listen_addresses='127.0.0.1'",
                "unix_socket_directories=''",
                *settings,
                sep="\n",
                file=file,
            )
        run("pg_ctl", "-l", "log", "start")
        try:
            yield Postgres(port)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Team:
    """`url` is the owner's."""

    def __init__(self, postgres):
        from ctxtoll.team.admin import init

        self.name = postgres.new_database()
        self.url = postgres.url(self.name)
        init(self.url, PriceTable())

    def member(self, name, lead=False):
        from ctxtoll.team.admin import add_member

        return add_member(self.url, name, lead)


@pytest.fixture(scope="session")
def postgres():
    from importlib.util import find_spec

    if not INITDB or not find_spec("psycopg"):
        unavailable("these tests need PostgreSQL's server (apt-get install postgresql) and the extra `team`")
    with running_postgres("fsync=off") as server:
        yield server


@pytest.fixture
def team(postgres):
    yield (team := Team(postgres))
    postgres.execute("postgres", f"DROP DATABASE {team.name} WITH (FORCE)")  # Or a run would leave them 8 MB each.

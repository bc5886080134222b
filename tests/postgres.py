"""This module starts a real PostgreSQL with pgvector, from PG_BIN or the PATH."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

_HAS_PGVECTOR = "SELECT name FROM pg_available_extensions WHERE name = 'vector'"
_HOW_TO_GET_ONE = (
    "needs PostgreSQL with pgvector: install conda-forge's or your system's `postgresql` and "
    "`pgvector`, and set PG_BIN to the folder that holds initdb"
)


class Server:
    """A running PostgreSQL, in which each test gets a database of its own."""

    def __init__(self, port, restart):
        self.port, self.restart = port, restart
        self._numbers = itertools.count()

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running_postgres():
    initdb = shutil.which("initdb", path=os.environ.get("PG_BIN"))
    if initdb is None:
        pytest.skip(_HOW_TO_GET_ONE)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -c fsync=off")
        server = Server(port, lambda: run("pg_ctl", "restart", "-l", "log", "-m", "immediate"))
        try:
            with psycopg.connect(server.url("postgres")) as connection:
                if not connection.execute(_HAS_PGVECTOR).fetchall():
                    pytest.skip(_HOW_TO_GET_ONE)
            yield server
        finally:
            run("pg_ctl", "stop", "-m", "immediate")

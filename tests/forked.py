"""This runs the command in a fork of a process that has done the imports, which saves time."""

import multiprocessing
import os
import signal
import sys
from tempfile import NamedTemporaryFile

_LIBRARIES = """openai anthropic ollama genai_prices.data httpcore2
    anyio._backends._asyncio bs4 encodings.idna
    concurrent.futures.thread psutil psycopg jsonschema jupyter_client"""
_OWN = """cli.main cli.runners.run cli.runners.batch cli.runners.test cli.render.recorded_run
    journal.replay run.threads models.apis.choice memory.adding memory.search
    memory.store
    memory.stores.sqlite"""
_PRELOADED = ["forked", *_LIBRARIES.split(), *(f"mentals.{name}" for name in _OWN.split())]


def forked(*args, **options):
    """Run the command, and return its exit status and stdout."""
    status, out, err = fork(*args, **options)
    sys.stderr.write(err.decode(errors="replace"))
    return status, out.decode()


def fork(*args, stdin=b"", env=None, kill_after=None, kill_at=None):
    """Run the command, and return its exit status, stdout and stderr.

    `kill_after` is in seconds. `kill_at` is the number of a journal's line, and the share of
    it that is written before the kill.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with NamedTemporaryFile() as given, NamedTemporaryFile() as out, NamedTemporaryFile() as err:
        given.write(stdin)
        given.flush()
        streams = given.name if stdin else os.devnull, out.name, err.name
        place = os.getcwd(), {**os.environ, **(env or {})}, streams
        process = context.Process(target=_command, args=(list(map(str, args)), *place, kill_at))
        process.start()
        process.join(120 if kill_after is None else kill_after)
        process.kill()
        process.join()
        return process.exitcode, out.read(), err.read()


def _command(args, folder, environment, streams, kill_at):
    from mentals.__main__ import main

    os.setsid()  # away from any terminal of the person who runs the tests
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, name in enumerate(streams):
        os.dup2(os.open(name, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.argv = ["mentals", *args]
    if kill_at:
        _die_at(*kill_at)
    main()


def _die_at(number, share):
    pwrite = os.pwrite

    def write_and_die(file, data, offset):
        lines = bytes(data).splitlines(keepends=True)
        index = number - 1 - os.pread(file, offset, 0).count(b"\n")
        if not 0 <= index < len(lines):
            return pwrite(file, data, offset)
        part = lines[index][: int(len(lines[index]) * share)]
        pwrite(file, b"".join(lines[:index]) + part, offset)
        return os.kill(os.getpid(), signal.SIGKILL)

    os.pwrite = write_and_die

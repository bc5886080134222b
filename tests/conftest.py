"""These fixtures and helpers run the command against a scripted endpoint, in an empty folder."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from forked import fork
from hypothesis import settings
from native_apis import NativeEndpoint
from plans import drafts
from postgres import running_postgres
from scripted import Endpoint, call, done
from served import Served
from website import Site

import mentals as package
from mentals.config.built_in_providers import KEY_VARIABLES

ROOT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("mentals"))
_OF_PROVIDERS = ("OPENAI_", "OLLAMA_", "ANTHROPIC_", "AZURE_", "AWS_")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing is skipped in CI: {report.longrepr}"
    return report


def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()
    assert server.faults == []


@pytest.fixture
def endpoint():
    yield from serving(Endpoint())


@pytest.fixture
def other_endpoint():
    yield from serving(Endpoint())


@pytest.fixture
def provider():
    yield from serving(NativeEndpoint())


@pytest.fixture
def ask(provider):
    """Run an agent on PROVIDER/NAME, with that provider at the scripted address."""

    def go(model, source, *replies, table="", llm="", args=(), **options):
        name = model.partition("/")[0]
        address = f"endpoint = '{provider.url}'\napi_key = 'key-0123456789'"
        users_config(f"[llm]\n{llm}\n[providers.{name}]\n{address}\n{table}")
        provider.script += replies
        return mentals(write("a.gen", source), "--model", model, "--json", *args, **options)

    return go


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("mentals.models.apis.endpoint.FIRST_WAIT", 0.001)


@pytest.fixture
def page():
    from browser import checked_page

    with checked_page() as opened:
        yield opened


@pytest.fixture
def site():
    yield from serving(Site())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, request):
    """Give the test an empty working folder, and none of the settings of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(
            (
                "MENTALS_",
                "OTEL_",
                "TRACEPARENT",
                *_OF_PROVIDERS,
                "NO_COLOR",
                "COLUMNS",
                "LINES",
                *KEY_VARIABLES,
            )
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("MENTALS_HOME", str(tmp_path / "home"))
    if not request.node.get_closest_marker("local_model"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setenv("MENTALS_VDB_EMBEDDER", "none")
    monkeypatch.setenv("PATH", f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, folder, monkeypatch):
    """Return the name of the memory store in force, which is empty."""
    if request.param == "postgres":
        monkeypatch.setenv("MENTALS_VDB_URL", request.getfixturevalue("postgres").new_database())
    return request.param


@pytest.fixture
def vectors(folder, endpoint, monkeypatch):
    """Take embeddings from the scripted endpoint."""
    monkeypatch.setenv("MENTALS_ENDPOINT", endpoint.url)
    monkeypatch.setenv("MENTALS_VDB_EMBEDDER", "toy")
    return endpoint


def agent_using(*tools):
    return f"# root\n## use: {', '.join(tools)}\n\nDo the work.\n"


def code(name, text, *directives, language="bash"):
    """Return the section of a code instruction."""
    head = "".join(f"## {each}\n" for each in [f"run: {language}", *directives])
    return f"\n# {name}\n{head}\nIt is {name}.\n\n```{language}\n{text}\n```\n"


def source_errors(source):
    """Write a.gen, and return each of its errors as its first line and its hint."""
    with pytest.raises(package.MentalsError) as caught:
        package.load(write("a.gen", source))
    return [each.lines()[0] + each.hint for each in caught.value.diagnostics]


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Finished:
    """This is a command that has ended, with its exit status and its output."""

    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out.decode(), err.decode()
        assert "Traceback" not in self.err.replace("│ Traceback", "").replace("] Traceback", "")

    @property
    def json(self):
        return json.loads(self.out)

    def __repr__(self):
        return f"exit {self.status}\n--- stdout\n{self.out}--- stderr\n{self.err}"


def start(*args, env=None, **options):
    """Start the installed command, away from any terminal of the person who runs the tests."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = {**os.environ, **(env or {})}
    command = [COMMAND, *map(str, args)]
    return subprocess.Popen(command, env=environment, start_new_session=True, **pipes | options)


def finish(process, data=None, seconds=120):
    try:
        out, err = process.communicate(data, timeout=seconds)
    finally:
        process.kill()
    return Finished(process.returncode, out or b"", err or b"")


def mentals(*args, **options):
    """Run the command. It is forked, unless an option shows that the real process matters."""
    are_settings = all(name.startswith("MENTALS_") for name in options.get("env", {}))
    if are_settings and options.keys() <= {"env"}:
        return Finished(*fork(*args, **options))
    return installed(*args, **options)


def installed(*args, piped=None, seconds=120, **options):
    if piped is None:
        return finish(start(*args, **options), seconds=seconds)
    data = piped.encode() if isinstance(piped, str) else piped
    return finish(start(*args, stdin=subprocess.PIPE, **options), data, seconds)


@pytest.fixture
def stage(endpoint, monkeypatch):
    """Write a.gen, script the endpoint, and name it in the environment."""

    def set_up(source, *replies):
        write("a.gen", source)
        endpoint.script += replies
        monkeypatch.setenv("MENTALS_MODEL", "scripted")
        monkeypatch.setenv("MENTALS_ENDPOINT", endpoint.url)

    return set_up


@pytest.fixture
def run(stage):
    """Run an agent through the command."""

    def go(source, *replies, args=(), **options):
        stage(source, *replies)
        return mentals("a.gen", *args, **options)

    return go


@pytest.fixture
def run_here(stage):
    """Run an agent through the Python API, which spares tables of cases a process each."""

    def go(source, *replies, **options):
        stage(source, *replies)
        return package.load("a.gen").run_sync(**options)

    return go


@pytest.fixture
def plan(stage, endpoint, monkeypatch):
    """Run an agent whose model writes that script or those drafts, and then gives those replies."""
    monkeypatch.setenv("MENTALS_PLAN", "true")

    def go(source, script, *replies, args=(), **options):
        stage(source, *drafts(script), *replies)
        result = mentals("a.gen", *args, **options)
        assert endpoint.script == [], result
        return result

    return go


@pytest.fixture
def use(run_here):
    """Make one call of a tool. Its result starts with `Failed: ` if it failed."""

    def go(tool, settings=None, /, **arguments):
        events = []
        options = {"on_event": events.append, "record": False, **(settings or {})}
        run_here(agent_using(tool), call(tool, **arguments), done(), **options)
        (event,) = (each for each in events if each.type == "finished")
        return f"Failed: {event.result}" if event.failed else event.result

    return go


@pytest.fixture
def serve(stage):
    """Start `mentals serve` on a.gen, which is written if it is given, or on these `paths`."""
    servers = []

    def go(source=None, *replies, args=(), paths=("a.gen",), **options):
        if source is not None:
            stage(source, *replies)
        servers.append(Served(start("serve", *paths, "--port", 0, "-q", *args, **options)))
        return servers[-1]

    yield go
    for server in servers:
        assert "Traceback" not in server.kill()


def thorough(case):
    """Mark a further case of a slow test, which is left to `make test-thorough`."""
    return pytest.param(case, marks=pytest.mark.thorough)


def users_config(text):
    return write(Path(os.environ["XDG_CONFIG_HOME"], "mentals/config.toml"), text)


def memory(*args, piped="", **options):
    """Run a `mentals memory` command that must succeed."""
    result = Finished(*fork("memory", *args, stdin=piped.encode(), **options))
    assert result.status == 0, result
    return result


def write_rows(path, *rows):
    rows = ({"text": row} if isinstance(row, str) else row for row in rows)
    return write(path, "".join(f"{json.dumps(row)}\n" for row in rows))


def found(query, field="text", collection="c", k=10):
    return [hit[field] for hit in memory("search", collection, "-k", k, "--", query).json]


def exported(collection="c", **options):
    """Return the header of an export, and its entries."""
    header, *entries = map(json.loads, memory("export", collection, **options).out.split("\n")[:-1])
    return header, entries


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

"""Check all but the model: storage, interpreters, the sandbox, MCP servers and extras."""

import asyncio
import tempfile
from collections.abc import Awaitable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from mentals.base.errors import MentalsError, StoreError
from mentals.base.extras import MODULES, has_modules, install_command, require_extra
from mentals.base.folders import ensure_state_folder
from mentals.base.text import count
from mentals.base.waiting import in_thread
from mentals.config.load import Config
from mentals.config.named_tables import TRUST_HINT
from mentals.config.sources import strongest
from mentals.config.tables import LOCAL, NO_EMBEDDER
from mentals.doctor.findings import Finding, problem
from mentals.memory.embedders import LOCAL_MODULES, LOCAL_NAME
from mentals.memory.store import Store
from mentals.models.pool import ModelPool
from mentals.run.loader import load_program
from mentals.run.session import Session
from mentals.run.spec import RunSpec
from mentals.tools.mcp.servers import McpServers
from mentals.tools.runtime.processes import Processes

SECONDS = 15  # for each check; they run side by side


async def check_parts(config: Config, folder: Path) -> list[Finding]:
    checks = [
        _checked("storage", _storage(), "set MENTALS_HOME to a folder that you can write to"),
        _checked("bash", _run_code(config, "bash"), "install bash, and put it on the PATH"),
        _python(config),
        _sandbox(config),
        _checked("memory", in_thread(lambda: _memory(config)), "check the settings under [vdb]"),
        *_servers(config, folder),
    ]
    return [*await asyncio.gather(*checks), *_extras()]


async def _checked(check: str, work: Awaitable[str], remedy: str, is_slow: bool = False) -> Finding:
    try:
        return Finding(check, "ok", await asyncio.wait_for(work, SECONDS))
    except TimeoutError:
        if is_slow:  # a server may be installing itself, and a run waits longer
            return Finding(check, "note", f"not ready in {SECONDS} s", "run the doctor again")
        return Finding(check, "problem", f"no answer in {SECONDS} s", remedy)
    except MentalsError as error:
        return problem(check, error, remedy)


async def _storage() -> str:
    home = ensure_state_folder()
    try:
        with tempfile.TemporaryFile(dir=home, buffering=0) as file:
            file.write(b"\n")
    except OSError as error:
        raise StoreError(f"cannot write in {home}: {error.strerror}") from None
    return f"journals, collections and threads are kept in {home}"


async def _run_code(config: Config, language: str, is_confined: bool = False) -> str:
    """Run an agent of one empty code instruction, in the way that any other is run."""
    rules = config.sandbox._replace(enabled=is_confined, deny=[], confirm=False)
    config = replace(config, sandbox=rules)
    with tempfile.TemporaryDirectory() as scratch:
        agent = Path(scratch, "doctor.gen")
        agent.write_text(f"# root\n## run: {language}\n\n```{language}\n# nothing\n```\n")
        spec = RunSpec(load_program(agent), config, agent.parent)
        await Session(spec, ModelPool(config), _ignore_event).run()
    return "runs code"


async def _python(config: Config) -> Finding:
    if (source := strongest(config.sources, "interpreter")) and not source.trusted:
        text = f"not started: only {source.describe('interpreter')} names it"
        return Finding("python", "note", text, TRUST_HINT)
    return await _checked(
        "python", _run_code(config, "python"), "check `interpreter` under [python]"
    )


async def _sandbox(config: Config) -> Finding:
    confined = _run_code(config, "bash", is_confined=True)
    found = await _checked("sandbox", confined, "check the rules of [sandbox]")
    is_optional = found.status == "problem" and not config.sandbox.enabled
    return found._replace(status="note") if is_optional else found


def _memory(config: Config) -> str:
    with closing(Store(config, _ignore_event)) as store:
        text = f"{count(len(store.names()), 'collection')} in {store.database.name}"
        embedder = store.embedder
        if config.vdb.embedder and config.vdb.embedder.lower() not in (LOCAL, NO_EMBEDDER):
            embedder.query("a test")
        elif embedder.model == LOCAL_NAME:
            require_extra("memory", "the local embedder", LOCAL_MODULES)
        for name in store.names():
            with store.reading(name) as rows:
                store.check_embedder(rows, name)
        return f"{text}; the embedder is {embedder.model}"


def _servers(config: Config, folder: Path) -> Iterator[Awaitable[Finding]]:
    tables = [t for source in config.sources for t in source.named if t.kind == "mcp" and t.is_ours]
    for name, table in {each.name: each for each in reversed(tables)}.items():
        check = f"mcp {name}"
        if table.trusted:
            yield _checked(check, _tools_of(name, config, folder), f"check {table}", is_slow=True)
        else:  # to look a checkout over must not run its commands
            text = f"not started: only {table.file} declares it"
            yield asyncio.sleep(0, Finding(check, "note", text, TRUST_HINT))


async def _tools_of(name: str, config: Config, folder: Path) -> str:
    processes = Processes(folder, config.environment([]), config.limits.tool_output)
    servers = McpServers(config, processes)
    try:
        return f"offers {count(len(await servers.list(name)), 'tool')}"
    finally:
        await servers.close()
        await processes.close()


def _extras() -> Iterator[Finding]:
    if installed := [extra for extra in MODULES if has_modules(MODULES[extra])]:
        yield Finding("extras", "ok", f"installed: {', '.join(installed)}")
    for extra in (each for each in MODULES if each not in installed):
        yield Finding("extras", "note", f"`{extra}` is not installed", install_command(extra))


def _ignore_event(event: object) -> None:
    pass

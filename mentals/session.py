"""The one place that assembles a run, and closes it."""

import asyncio
import datetime
import os
import platform
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mentals.config.load import Config
from mentals.core.context import State
from mentals.core.events import Emit, Notice
from mentals.core.executor import Executor
from mentals.core.limits import limit_reached
from mentals.core.ports import Journal, NoJournal, World
from mentals.core.turns import Usage
from mentals.documents import MEGABYTE
from mentals.errors import MentalsError, UsageError
from mentals.lang.program import INPUT, Program
from mentals.memory.service import MemoryService
from mentals.models.pool import ModelPool
from mentals.text import well_formed
from mentals.tools.functions import Function
from mentals.tools.toolbox import open_tools
from mentals.tools.user import AskPerson

if TYPE_CHECKING:
    from mentals.threads import Thread

INPUT_MEGABYTES = 20


def input_too_large() -> UsageError:
    return UsageError(
        f"the input is larger than the limit of {INPUT_MEGABYTES} MB",
        "save it as a file, and let the agent read the parts that it needs",
    )


@dataclass
class Session:
    """One run. The models belong to the caller, since many runs can share them."""

    program: Program
    config: Config
    models: ModelPool
    folder: Path
    emit: Emit
    ask: AskPerson | None = None
    functions: Sequence[Function] = ()
    thread: "Thread | None" = None
    journal: Journal = field(default_factory=NoJournal)
    _executor: Executor | None = None

    @property
    def usage(self) -> Usage:
        return self._executor.budget.spent if self._executor else Usage()

    @property
    def stack(self) -> str:
        """Where the agent was when the run stopped."""
        frame = self._executor and self._executor.stopped_in
        return frame.stack() if frame else ""

    async def run(
        self, read_input: Callable[[], Awaitable[str]], variables: Mapping[str, str]
    ) -> str:
        """The answer. Raises MentalsError; a UsageError comes before any request."""
        seconds = self.config.limits.timeout
        try:
            async with asyncio.timeout(seconds) as deadline:
                return await self._run(self.program.values(variables), await read_input())
        except TimeoutError:
            if seconds is None or not deadline.expired():
                raise
            error: MentalsError = limit_reached("timeout", seconds)
        except MentalsError as caught:
            error = caught
        error.stack = self.stack
        raise error

    async def _run(self, variables: Mapping[str, str], input: str) -> str:
        program, config = self.program, self.config
        given = {**variables, INPUT: self._checked(well_formed(input))}
        values = {name: config.secrets.hide(well_formed(text)) for name, text in given.items()}
        self.models.prepare(each.model for each in program.reachable())
        thread, state = self.thread, self._state()
        thread_id = thread.record.id if thread and thread.is_stored else ""
        async with aclosing(MemoryService(config, self.emit, thread_id)) as memory:
            async with open_tools(
                program.tools(), self.functions, config, self.folder, self.ask, memory
            ) as tools:
                ports = self.models, tools, memory, self.journal
                self._executor = Executor(program, values, *ports, config.limits, self.emit, state)
                answer = await self._executor.run(_look)
            if thread:
                if thread.is_stored:
                    await memory.keep_index()
                thread.keep(program, state, memory.index_name)
        return answer

    def _state(self) -> State:
        if self.thread is None:
            return State()
        record = self.thread.record
        if record.agent not in ("", os.path.realpath(self.program.file)):
            self.emit(Notice(f"the thread `{record.name}` was last used by {record.agent}"))
        return self.thread.state_for(self.program)

    def _checked(self, input: str) -> str:
        if len(input.encode()) > INPUT_MEGABYTES * MEGABYTE:
            raise input_too_large()
        if input.strip():
            return input
        if self.program.needs_input():
            raise UsageError(
                f"{self.program.file} needs an input, and got none",
                "give it after the file's name, or pipe it in",
            )
        return ""


async def _look() -> World:
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    return World(datetime.date.today().isoformat(), system)

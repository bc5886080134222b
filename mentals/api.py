"""The Python API."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, aclosing
from os import PathLike
from pathlib import Path
from typing import Any

from mentals.config.load import load_config
from mentals.config.tables import TABLE_OF
from mentals.core.events import Event
from mentals.errors import MentalsError, UsageError
from mentals.lang.program import Program
from mentals.loader import load_program
from mentals.models.pool import ModelPool
from mentals.result import Gathering, Result
from mentals.session import Session
from mentals.text import as_text, did_you_mean
from mentals.threads import held_thread
from mentals.tools.functions import Function, signature_of

__all__ = ["Agent", "Event", "MentalsError", "Result", "load"]


def load(path: str | PathLike[str], *, tools: Iterable[Function] = ()) -> "Agent":
    """Read and check a `.gen` file, whose `use` lines may name the functions in `tools`.

    Raises MentalsError with every source error.
    """
    functions = tuple(tools)
    names = [signature_of(function).name for function in functions]
    return Agent(Path(path).absolute(), load_program(Path(path), names), functions)


class Agent:
    """A loaded program, made by `load`. Its runs share nothing, and may overlap."""

    def __init__(self, path: Path, program: Program, functions: tuple[Function, ...]) -> None:
        self._path = path
        self._program = program
        self._functions = functions

    async def run(
        self,
        input: object = None,
        *,
        variables: Mapping[str, object] | None = None,
        on_event: Callable[[Event], object] | None = None,
        ask: Callable[[str], str | Awaitable[str | None] | None] | None = None,
        folder: str | PathLike[str] = ".",
        config: str | PathLike[str] | None = None,
        thread: str | None = None,
        **settings: object,
    ) -> Result:
        """Run it once. `settings` are keys of the configuration, as strong as flags.

        Raises MentalsError if the run cannot start. How it ended is in the result.
        """
        for key in settings.keys() - TABLE_OF.keys():
            raise UsageError(f"unknown setting `{key}`", did_you_mean(key, TABLE_OF))
        working = Path(folder).absolute()
        if not working.is_dir():
            raise UsageError(f"there is no folder {working}")
        in_force = load_config(settings, Path(config) if config else None, self._path, working)
        values = {name: as_text(value) for name, value in (variables or {}).items()}
        gathering = Gathering()

        def emit(event: Event) -> None:
            gathering.note(event)
            if on_event:
                on_event(event)

        async def read_input() -> str:
            return "" if input is None else as_text(input)

        async def answer(question: str) -> str | None:
            reply = ask(question) if ask else None
            return await reply if inspect.isawaitable(reply) else reply

        async with AsyncExitStack() as stack:
            held = None if thread is None else stack.enter_context(held_thread(thread))
            models = await stack.enter_async_context(aclosing(ModelPool(in_force)))
            session = Session(
                self._program, in_force, models, working, emit, answer, self._functions, held
            )
            try:
                return gathering.result(await session.run(read_input, values), session.usage)
            except UsageError:
                raise
            except MentalsError as error:
                return gathering.result(error, session.usage)

    def run_sync(self, input: object = None, **options: Any) -> Result:
        """`run`, for code that has no event loop."""
        return asyncio.run(self.run(input, **options))

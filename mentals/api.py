"""The Python API."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from mentals.config.load import load_config
from mentals.config.tables import TABLE_OF
from mentals.core.events import Emit, Event, Notice
from mentals.errors import MentalsError, UsageError
from mentals.inputs import briefing_from
from mentals.journal.recorder import new_recorder, reopened
from mentals.journal.runs import find
from mentals.lang.program import Program
from mentals.loader import load_program
from mentals.models.pool import ModelPool
from mentals.result import Result
from mentals.resuming import Answer, circumstances
from mentals.session import Session
from mentals.text import as_text, did_you_mean
from mentals.threads import held_thread
from mentals.tools.functions import Function, signature_of
from mentals.tools.user import AskPerson, Question

__all__ = ["Agent", "Event", "MentalsError", "Result", "load"]
Ask = Callable[[str], str | Awaitable[str | None] | None]
_Files = str | PathLike[str] | Iterable[str | PathLike[str]]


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
        ask: Ask | None = None,
        folder: str | PathLike[str] = ".",
        config: str | PathLike[str] | None = None,
        thread: str | None = None,
        record: str | PathLike[str] | bool = True,
        attach: _Files = (),
        instructions: _Files = (),
        **settings: object,
    ) -> Result:
        """Run it once. `settings` are keys of the configuration, as strong as flags.

        Raises MentalsError if the run cannot start. How it ended is in the result.
        """
        working, file = _working_folder(folder), Path(config) if config else None
        in_force = load_config(_known(settings), file, self._path, working)
        values = {name: as_text(value) for name, value in (variables or {}).items()}
        briefing = briefing_from(_paths(attach), _paths(instructions), in_force)
        journal = None if isinstance(record, bool) else os.fspath(record)
        recorder = new_recorder(journal, str(self._path), working) if record else None
        text = "" if input is None else as_text(input)
        models = ModelPool(in_force, keeps_prompts=bool(recorder))
        session = Session(
            self._program,
            in_force,
            models,
            working,
            _as_emit(on_event),
            _as_port(ask),
            functions=self._functions,
            recorder=recorder,
            briefing=briefing,
        )
        async with aclosing(models):
            return await _carry_out(session, thread, text, values)

    def run_sync(self, input: object = None, **options: Any) -> Result:
        """`run`, for code that has no event loop."""
        return asyncio.run(self.run(input, **options))

    async def resume(
        self,
        run: str | PathLike[str],
        *,
        answer: str | None = None,
        on_event: Callable[[Event], object] | None = None,
        ask: Ask | None = None,
        folder: str | PathLike[str] = ".",
        config: str | PathLike[str] | None = None,
        **settings: object,
    ) -> Result:
        """Go on with a stopped run, on the journal's program and this agent's functions."""
        place, file = find(os.fspath(run), Path()), Path(config) if config else None
        with reopened(place) as (recorder, past):
            if past.is_finished:
                raise UsageError(f"{place} has finished")
            have = {signature_of(function).name: function for function in self._functions}
            needed = [each.name for each in past.given.functions]
            for name in (name for name in needed if name not in have):
                raise UsageError(f"{place} needs the function `{name}` as a tool")
            port = _as_port(ask)
            port = port if answer is None else Answer(past, answer, None).before(port)
            here = _working_folder(folder)
            program, in_force, working = circumstances(place, past, _known(settings), file, here)
            async with aclosing(ModelPool(in_force, keeps_prompts=True)) as models:
                session = Session(
                    program,
                    in_force,
                    models,
                    working,
                    _as_emit(on_event),
                    port,
                    functions=[have[name] for name in needed],
                    recorder=recorder,
                )
                return await _carry_out(session, past.thread_name)


async def _carry_out(
    session: Session, thread: str | None, input: str = "", variables: Mapping[str, str] = {}
) -> Result:
    for line in session.config.notices:
        session.report(Notice(line, warning=False))
    with nullcontext() if thread is None else held_thread(thread) as session.thread:
        ending = await session.see_through(input, variables)
    if isinstance(ending, UsageError):
        raise ending
    return session.result(ending, gives_input_back=True)


def _as_emit(on_event: Callable[[Event], object] | None) -> Emit:
    def emit(event: Event) -> None:
        if on_event:
            on_event(event)

    return emit


def _paths(files: _Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(each) for each in files]


def _known(settings: dict[str, object]) -> dict[str, object]:
    settings = {"enabled" if key == "sandbox" else key: each for key, each in settings.items()}
    for key in settings.keys() - TABLE_OF.keys():
        raise UsageError(f"unknown setting `{key}`", did_you_mean(key, [*TABLE_OF, "sandbox"]))
    return settings


def _working_folder(folder: str | PathLike[str]) -> Path:
    if not (working := Path(folder).absolute()).is_dir():
        raise UsageError(f"there is no folder {working}")
    return working


def _as_port(ask: Ask | None) -> AskPerson:
    async def answer(question: Question) -> str | None:
        reply = ask(question.text) if ask else None
        return await reply if inspect.isawaitable(reply) else reply

    return answer

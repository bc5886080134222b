"""This is the Python API, which loads an agent and runs or resumes it."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from mentals.base.errors import MentalsError, Question, UsageError
from mentals.base.text import as_text, did_you_mean
from mentals.config.load import load_config
from mentals.config.tables import TABLE_OF
from mentals.core.events import Event, Notice, Stopped
from mentals.journal.recorder import new_recorder, reopen
from mentals.journal.runs import find
from mentals.lang.program import Program
from mentals.models.pool import ModelPool
from mentals.run.inputs import read_extra_inputs
from mentals.run.loader import load_program
from mentals.run.result import Result
from mentals.run.resume import resume_spec
from mentals.run.session import Session
from mentals.run.spec import Answer, RunSpec
from mentals.run.threads import open_thread
from mentals.tools.functions import Function, signature_of

__all__ = ["Agent", "Event", "MentalsError", "Result", "load"]
Ask = Callable[[str], str | Awaitable[str | None] | None]
OnEvent = Callable[[Event], object]
_Files = str | PathLike[str] | Iterable[str | PathLike[str]]


def load(
    path: str | PathLike[str], *, tools: Iterable[Function] = (), interpret: bool = False
) -> "Agent":
    """Read and check a `.gen` file, whose `use` lines may name the functions in `tools`.

    With `interpret`, its compiled flows are ignored. Raises MentalsError with every source error.
    """
    functions = tuple(tools)
    names = [signature_of(function).name for function in functions]
    program = load_program(Path(path), names, interpret=interpret)
    return Agent(Path(path).absolute(), program, functions)


class Agent:
    """An agent is a loaded program, made by `load`. Its runs share nothing, and may overlap."""

    def __init__(self, path: Path, program: Program, functions: tuple[Function, ...]) -> None:
        self._path = path
        self._program = program
        self._functions = functions

    async def run(
        self,
        input: object = None,
        *,
        variables: Mapping[str, object] | None = None,
        on_event: OnEvent | None = None,
        ask: Ask | None = None,
        folder: str | PathLike[str] = ".",
        config: str | PathLike[str] | None = None,
        thread: str | None = None,
        record: str | PathLike[str] | bool = True,
        attach: _Files = (),
        instructions: _Files = (),
        **settings: object,
    ) -> Result:
        """Run the agent once. `settings` are keys of the configuration, as strong as flags.

        Raises MentalsError if the run cannot start. How it ended is in the result.
        """
        working, config_file = _working_folder(folder), Path(config) if config else None
        configuration = load_config(_as_flags(settings), config_file, self._path, working)
        extras = read_extra_inputs(_paths(attach), _paths(instructions), configuration)
        journal_file = None if isinstance(record, bool) else os.fspath(record)
        recorder = new_recorder(journal_file, str(self._path), working) if record else None
        spec = RunSpec(self._program, configuration, working, recorder, extras, self._functions)
        texts = {name: as_text(value) for name, value in (variables or {}).items()}
        return await _run(
            spec, on_event, ask, thread, "" if input is None else as_text(input), texts
        )

    def run_sync(self, input: object = None, **options: Any) -> Result:
        """Do the same as `run`, from code that has no event loop."""
        return asyncio.run(self.run(input, **options))

    async def resume(
        self,
        run: str | PathLike[str],
        *,
        answer: str | None = None,
        on_event: OnEvent | None = None,
        ask: Ask | None = None,
        folder: str | PathLike[str] = ".",
        config: str | PathLike[str] | None = None,
        **settings: object,
    ) -> Result:
        """Go on with a stopped run, on the journal's program and this agent's functions."""
        recorder, recorded = reopen(find(os.fspath(run), Path()))
        with closing(recorder):
            if recorded.is_finished:
                raise UsageError(f"{recorded.name} has finished")
            spec = resume_spec(
                recorder,
                _as_flags(settings),
                Path(config) if config else None,
                _working_folder(folder),
                answer=None if answer is None else Answer(recorded, answer),
                functions=self._functions,
            )
            return await _run(spec, on_event, ask, recorded.thread_name)


async def _run(
    spec: RunSpec,
    on_event: OnEvent | None,
    ask: Ask | None,
    thread_name: str | None,
    input: str = "",
    variables: Mapping[str, str] = {},
) -> Result:
    def listener(event: Event) -> None:
        if on_event and not isinstance(event, Stopped):  # the result tells how the run stopped
            on_event(event)

    async def ask_person(question: Question) -> str | None:
        reply = ask(question.text) if ask else None
        return await reply if inspect.isawaitable(reply) else reply

    async with aclosing(ModelPool(spec.config, keeps_prompts=bool(spec.recorder))) as models:
        with nullcontext() if thread_name is None else open_thread(thread_name) as thread:
            session = Session(spec, models, listener, ask_person, thread=thread)
            for line in spec.config.notices:
                session.emit(Notice(line, warning=False))
            ending = await session.run_and_finish(input, variables)
    if isinstance(ending, UsageError):
        raise ending
    return session.result(ending, gives_input_back=True)


def _paths(files: _Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(each) for each in files]


def _as_flags(settings: dict[str, object]) -> dict[str, object]:
    """Return the settings under their keys in the configuration, or refuse an unknown one."""
    flags = {"enabled" if key == "sandbox" else key: value for key, value in settings.items()}
    if unknown := [key for key in flags if key not in TABLE_OF]:
        hint = did_you_mean(unknown[0], [*TABLE_OF, "sandbox"])
        raise UsageError(f"unknown setting `{unknown[0]}`", hint)
    return flags


def _working_folder(folder: str | PathLike[str]) -> Path:
    if not (working := Path(folder).absolute()).is_dir():
        raise UsageError(f"there is no folder {working}")
    return working

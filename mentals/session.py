"""The one place that assembles a run, and closes it."""

import asyncio
import datetime
import os
import platform
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from mentals.config.load import Config
from mentals.core.context import State
from mentals.core.events import Emit, Event, Notice, Streamed, each_warning_once
from mentals.core.executor import Executor
from mentals.core.limits import limit_reached
from mentals.core.offers import all_of
from mentals.core.ports import Briefing, Journal, Model, NoJournal, Ports, World
from mentals.core.reads import ReadLog
from mentals.core.turns import Usage
from mentals.denial import refuse_denied
from mentals.errors import Interrupted, MentalsError, UsageError
from mentals.inputs import checked_input
from mentals.journal.entries import FINISHED, Given, ThreadMark
from mentals.journal.past import SHAPING_LIMITS
from mentals.journal.recorder import Recorder
from mentals.lang.program import Program
from mentals.lang.sources import MAIN
from mentals.memory.service import MemoryService
from mentals.result import Gathering, Result
from mentals.resuming import changed_files, resume_command, sitting_for
from mentals.text import well_formed
from mentals.tools.functions import Function, signature_of
from mentals.tools.toolbox import open_tools
from mentals.tools.user import AskPerson

if TYPE_CHECKING:
    from mentals.threads import Thread


class Models(Protocol):
    def for_run(self, overrides: Iterable[str | None]) -> Model:
        """Return the model that one run asks. What it learns stays within that run."""


@dataclass
class Session:
    """One run. The models belong to the caller, since many runs can share them.

    A run that is taken up has the input, variables, briefing and shaping limits of its journal.
    """

    program: Program
    config: Config
    models: Models
    folder: Path
    emit: Emit
    ask: AskPerson | None = None
    _: KW_ONLY
    functions: Sequence[Function] = ()
    thread: "Thread | None" = None
    recorder: Recorder | None = None
    journal: Journal | None = None  # a policy for the steps, in place of the recorder's own
    briefing: Briefing = field(default_factory=Briefing)
    guarded: Path | None = None  # from a sandboxed agent, where that is more than the journal
    gathers: bool = True  # the messages, for `result`; a run without end cannot
    _executor: Executor | None = None

    def __post_init__(self) -> None:
        self._gathering = Gathering()
        self._given_texts: list[str] = []  # the input and the variables
        self._publish_once = each_warning_once(self._publish)
        self._past = past = self.recorder.past if self.recorder else None
        if past:
            past.reveal(self.config.secrets)
            self.config = replace(self.config, limits=past.limits(self.config.limits))
            self.briefing = past.given.briefing

    @property
    def usage(self) -> Usage:
        return self._executor.steps.budget.spent if self._executor else Usage()

    @property
    def warnings(self) -> list[Notice]:
        return self._gathering.warnings

    @property
    def has_begun(self) -> bool:
        return self._executor is not None

    def tool_names(self) -> list[str]:
        """As the model was offered them, those of servers included."""
        offers = self._executor.offers.values() if self._executor else ()
        return [tool.signature.name for offer in offers for tool in all_of(offer)]

    @property
    def name(self) -> str | None:
        """The run's id or its journal's file, once there is a journal."""
        return self.recorder.place.name if self.recorder and self.recorder.has_begun else None

    async def run(
        self, input: str | Callable[[], Awaitable[str]] = "", variables: Mapping[str, str] = {}
    ) -> str:
        """The answer. Raises MentalsError. However it ends, `end` is to follow."""
        if self._past:
            input, variables = self._past.given.input, self._past.given.variables
        seconds = self.config.limits.timeout
        try:
            async with asyncio.timeout(seconds) as deadline:
                self.program.values(variables)  # a wrong variable is named before stdin is read
                return await self._run(variables, await input() if callable(input) else input)
        except TimeoutError:
            if seconds is None or not deadline.expired():
                raise
        raise limit_reached("timeout", seconds)

    async def see_through(
        self, input: str = "", variables: Mapping[str, str] = {}
    ) -> str | MentalsError:
        """`run` and then `end`. One that is cancelled is recorded as interrupted."""
        ending: str | MentalsError = Interrupted("interrupted")
        try:
            ending = await self.run(input, variables)
        except MentalsError as error:
            ending = error
        finally:
            await self.end(ending)
        return ending

    def result(self, ending: str | MentalsError, gives_input_back: bool = False) -> Result:
        """Describe how the run ended, with no secret in it. See `masked_answer`."""
        if isinstance(ending, str):
            ending = self.masked_answer(ending, gives_input_back)
        return self._gathering.result(ending, self.usage, self.name)

    def masked_answer(self, answer: str, gives_input_back: bool) -> str:
        """Mask the answer of a code root, with a warning if that changes it.

        With `gives_input_back`, a secret that the caller itself passed in is left as it is.
        """
        masked = self.config.secrets.hide(answer, self._given_texts if gives_input_back else ())
        if masked != answer:
            self.report(Notice("the answer holds a secret, which is masked"))
        return masked

    def report(self, event: Event) -> None:
        """Pass an event on with no secret in it, and keep what the result needs of it."""
        if isinstance(event, Streamed):  # the model's client has masked it, across its pieces
            self.emit(event)
        else:
            self._publish_once(self.config.secrets.mask(event))

    def _publish(self, event: Event) -> None:
        if self.gathers or isinstance(event, Notice):
            self._gathering.see(event)
        if self.recorder and isinstance(event, Notice) and event.warning:
            self.recorder.note_warning(event)
        self.emit(event)

    async def end(self, ending: str | MentalsError) -> None:
        """Record how the run ended. An error gets the agent's stack, and the way to go on."""
        error = None if isinstance(ending, str) else ending
        if error:
            error.message, error.hint = self.config.secrets.mask((error.message, error.hint))
        if error and self._executor and self._executor.stopped_in:
            error.stack = self._executor.stopped_in.stack()
        if self.recorder:
            try:
                await self.recorder.end(error, self.usage)
            finally:
                self.recorder.close()
            if error and self.name and error.status not in FINISHED:
                error.resume = resume_command(self.recorder.place, self.config, error)

    async def _run(self, variables: Mapping[str, str], input: str) -> str:
        program, config, recorder = self.program, self.config, self.recorder
        input = checked_input(well_formed(input), program, self.briefing)
        variables = {name: well_formed(text) for name, text in variables.items()}
        values, self._given_texts = program.values(variables, input), [input, *variables.values()]
        refuse_denied(program, config, [each.__name__ for each in self.functions])
        self._require_secrets()
        model, reads = self.models.for_run(program.models()), ReadLog()
        for warning in self._first_warnings():
            self.report(warning)
        thread, state = self._thread_and_state()
        state = config.secrets.mask(state)  # a text may have been stored before it was a secret
        thread_id = thread.record.id if thread and thread.is_stored else ""
        run_id = recorder.place.name if recorder and recorder.place.is_own else ""
        async with aclosing(MemoryService(config, self.report, thread_id, run_id)) as memory:
            file = self.guarded or (recorder.place.path if recorder and recorder.is_file else None)
            opening = open_tools(
                program, self.functions, config, self.folder, self.ask, memory, file, reads
            )
            async with opening as offered:
                if recorder:
                    given = self._given(input, variables, state)
                    sitting = sitting_for(config, program.models())
                    await recorder.begin(given, sitting, self.report, config.secrets)
                journal = self.journal or recorder or NoJournal()
                ports = Ports(model, *offered, memory, journal, reads, config.secrets.mask)
                self._executor = Executor(
                    program,
                    values,
                    ports,
                    config.limits,
                    self.report,
                    state,
                    self.briefing,
                    config.sandbox.confirm,
                )
                answer = await self._executor.run(look)
            if thread:
                if thread.is_stored:
                    await memory.keep_index()
                thread.keep(program, state, memory.index_name)
        return answer

    def _first_warnings(self) -> Iterator[Notice]:
        """Yield the warnings that are known before the first step."""
        for each in self.program.warnings:
            if each.is_serious:
                yield Notice(f"{each.position}: {each.message}", kind="source")
        yield from map(Notice, self.briefing.warnings)
        for file in self.briefing.attachments:
            if file.remark:
                yield Notice(f"the attachment {file.name}: {file.remark.strip('[]')}")
        if self._past and self.recorder:
            yield from self._past.warnings
            for path in (
                changed_files(self.program, self.config.secrets) if self.recorder.is_file else ()
            ):
                yield Notice(
                    f"{path} has changed since this run began, and the run keeps the old text"
                )

    def _require_secrets(self) -> None:
        """Code must never compute on a mark that stands for a secret of the run's input."""
        past = self._past
        if past and past.given.secrets and any(each.code for each in self.program.reachable()):
            raise UsageError(
                f"{past.name} was given a secret that is not set now, and its code needs it",
                "set the variable or the key as it was, or start a new run",
            )

    def _thread_and_state(self) -> tuple["Thread | None", State]:
        """The thread that will keep the run, and the state that the run starts from."""
        thread = self.thread
        if past := self._past:
            if thread and past.given.thread != _mark(thread):
                text = f"the thread `{thread.record.name}` has changed since this run began"
                self.report(Notice(f"{text}, and stays as it is"))
                thread = None
            return thread, past.state()
        if thread is None:
            return None, State()
        if thread.record.agent not in ("", os.path.realpath(self.program.file)):
            record = thread.record
            self.report(Notice(f"the thread `{record.name}` was last used by {record.agent}"))
        return thread, thread.state()

    def _given(self, input: str, variables: Mapping[str, str], state: State) -> Given:
        texts = dict(self.program.sources.texts)
        return Given(
            self.program.file,
            {self.program.file: texts.pop(MAIN)},
            self.program.root.name,
            input,
            dict(variables),
            {key: getattr(self.config.limits, key) for key in SHAPING_LIMITS},
            tuple(map(signature_of, self.functions)),
            _mark(self.thread),
            state.contexts_by_name(),
            list(state.notes.values()),
            texts,
            {id: dict(links) for id, links in self.program.sources.links.items()},
            self.briefing,
        )


def _mark(thread: "Thread | None") -> ThreadMark | None:
    if thread is None or not thread.is_stored:
        return None
    return ThreadMark(thread.record.name, thread.record.id, thread.record.runs)


async def look() -> World:
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    return World(datetime.date.today().isoformat(), system)

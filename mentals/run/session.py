"""A session assembles a run from its parts, carries it out and closes it."""

import asyncio
import datetime
import os
import platform
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from mentals.base.errors import Interrupted, LimitReached, MentalsError, Unsuccessful, UsageError
from mentals.base.text import well_formed
from mentals.core.context import State
from mentals.core.events import Emit, Event, Notice
from mentals.core.executor import Executor
from mentals.core.ports import Environment, Journal, Model, NoJournal, Ports
from mentals.core.reads import ReadLog
from mentals.core.tool_bindings import all_of
from mentals.core.turns import Usage
from mentals.journal.entries import FINISHED, RunInputs, ThreadMark
from mentals.journal.recorded_run import SHAPING_LIMITS
from mentals.lang.sources import MAIN
from mentals.memory.service import MemoryService
from mentals.planner.planner import ScriptPlanner
from mentals.run.deny_rules import enforce_deny_rules
from mentals.run.event_stream import EventStream
from mentals.run.inputs import checked_input
from mentals.run.result import Ending, Result, answer_in
from mentals.run.resume import attempt_for, changed_files, resume_command
from mentals.run.spec import RunSpec
from mentals.run.tracing import start_spans
from mentals.tools.functions import signature_of
from mentals.tools.questions import AskPerson
from mentals.tools.toolbox import open_tools

if TYPE_CHECKING:
    from mentals.run.threads import Thread
    from mentals.telemetry.spans import RunSpans


class Models(Protocol):
    """These are the models of a process, which many runs can share."""

    def for_run(self, overrides: Iterable[str | None]) -> Model:
        """Return the model that one run asks. What it learns stays within that run."""


class Session:
    """A session is one attempt at a run. It owns the tools, the memory and the journal."""

    def __init__(
        self,
        spec: RunSpec,
        models: Models,
        listener: Emit,
        ask: AskPerson | None = None,
        *,
        thread: "Thread | None" = None,
        journal: Journal | None = None,
        guarded: Path | None = None,
        keeps_messages: bool = True,
    ) -> None:
        """Prepare the run. Nothing happens before `run`.

        A `journal` decides about each step in place of the recorder, as in an agent's test.
        `guarded` is what a sandbox must hide, where that is more than the run's own journal.
        """
        self.spec, self.thread = spec, thread
        self._models, self._listener = models, listener
        self._ask = spec.answer.before(ask) if spec.answer else ask
        self._journal = journal or spec.rerun or spec.recorder or NoJournal()
        self._guarded = guarded or (spec.recorder.file if spec.recorder else None)
        self._events = EventStream(
            self._pass_on,
            spec.config.secrets,
            is_replaying=spec.recorded is not None,
            keeps_messages=keeps_messages,
        )
        self.emit = self._events.emit
        self._executor: Executor | None = None
        self._spans: RunSpans | None = None
        self._given_texts: list[str] = []  # the input and the variables

    @property
    def usage(self) -> Usage:
        return self._executor.steps.budget.spent if self._executor else Usage()

    @property
    def warnings(self) -> list[Notice]:
        return self._events.collector.warnings

    @property
    def has_begun(self) -> bool:
        return self._executor is not None

    @property
    def name(self) -> str | None:
        """Return the run's id or its journal's file, once there is a journal."""
        return self._events.run

    def tool_names(self) -> list[str]:
        """Name the tools as the model was offered them, those of MCP servers included."""
        bindings = self._executor.bindings.values() if self._executor else ()
        return [tool.signature.name for binding in bindings for tool in all_of(binding)]

    async def run(
        self, input: str | Callable[[], Awaitable[str]] = "", variables: Mapping[str, str] = {}
    ) -> str:
        """Return root's answer, or raise MentalsError. Either way, call `finish` afterwards.

        A resumed run has the input and the variables of its journal.
        """
        if recorded := self.spec.recorded:
            input, variables = recorded.inputs.input, recorded.inputs.variables
        seconds = self.spec.config.limits.timeout
        try:
            async with asyncio.timeout(seconds) as deadline:
                self.spec.program.values(variables)  # names a wrong one before stdin is read
                return await self._run(await input() if callable(input) else input, variables)
        except TimeoutError:
            if seconds is None or not deadline.expired():
                raise
        raise LimitReached("timeout", seconds)

    async def finish(self, ending: Ending) -> None:
        """Record how the run ended, and close its journal. An error gets the agent's stack."""
        error = None if isinstance(ending, str) else ending
        if error:
            error.message, error.hint = self.spec.config.secrets.mask((error.message, error.hint))
            if self._executor and self._executor.stopped_in:
                error.stack = self._executor.stopped_in.stack()
        if self._spans:
            self._spans.end(error)
        if recorder := self.spec.recorder:
            try:
                await recorder.end(error, self.usage)
            finally:
                recorder.close()

    async def run_and_finish(self, input: str = "", variables: Mapping[str, str] = {}) -> Ending:
        """Do both `run` and `finish`. A run that is cancelled is recorded as interrupted."""
        ending: Ending = Interrupted("interrupted")
        try:
            ending = await self.run(input, variables)
        except MentalsError as error:
            ending = error
        finally:
            await self.finish(ending)
        return ending

    def result(self, ending: Ending, gives_input_back: bool = False) -> Result:
        """Describe a finished attempt, with no secret in it. See `with_masked_answer`."""
        ending = self.with_masked_answer(ending, gives_input_back)
        resume = self.resume_command(ending)
        return self._events.collector.result(ending, self.usage, self.name, resume)

    def with_masked_answer(self, ending: Ending, gives_input_back: bool) -> Ending:
        """Mask the answer of a script or a flow, with a warning if that changes it.

        With `gives_input_back`, a secret that the caller itself passed in is left as it is.
        """
        if (answer := answer_in(ending)) is None:
            return ending
        masked = self.spec.config.secrets.hide(
            answer, unless_in=self._given_texts if gives_input_back else ()
        )
        if masked != answer:
            self.emit(Notice("the answer holds a secret, which is masked"))
        return Unsuccessful(ending.message, masked) if isinstance(ending, Unsuccessful) else masked

    def resume_command(self, ending: Ending) -> str | None:
        """Return the command that goes on with a finished attempt, if its run can go on."""
        recorder = self.spec.recorder
        if isinstance(ending, str) or ending.status in FINISHED or not (recorder and self.name):
            return None
        return resume_command(recorder, self.spec.config, ending)

    async def _run(self, input: str, variables: Mapping[str, str]) -> str:
        spec, program, config = self.spec, self.spec.program, self.spec.config
        input = checked_input(well_formed(input), program, spec.extras)
        variables = {name: well_formed(text) for name, text in variables.items()}
        self._given_texts = [input, *variables.values()]
        enforce_deny_rules(program, config, [each.__name__ for each in spec.functions])
        self._require_secrets()
        model, reads = self._models.for_run(program.models()), ReadLog()
        model = spec.rerun.around(model) if spec.rerun else model
        self._spans = start_spans(program.file, config, self.emit)
        for warning in _initial_warnings(spec):
            self.emit(warning)
        thread, state = self._thread_and_state()
        state = config.secrets.mask(state)  # a text may have been stored before it was a secret
        memory = self._memory(thread)
        tools = open_tools(
            program, spec.functions, config, spec.folder, self._ask, memory, self._guarded, reads
        )
        async with aclosing(memory):
            async with tools as toolbox:
                await self._begin_journal(input, variables, state)
                mask = config.secrets.mask
                keeps_plans = spec.recorder is not None and not spec.recorder.is_for_sharing
                planner = ScriptPlanner(config.planning_model, mask, keeps_plans)
                self._executor = Executor(
                    program=program,
                    values=program.values(variables, input),
                    ports=Ports(model, *toolbox, memory, self._journal, reads, mask, planner),
                    limits=config.limits,
                    emit=self.emit,
                    state=state,
                    extras=spec.extras,
                    confirm=config.sandbox.confirm,
                )
                try:
                    ending: str | Unsuccessful = await self._executor.run(read_environment)
                except Unsuccessful as error:  # it has answered, so its thread goes on from here
                    ending = error
            if thread:
                if thread.is_stored:
                    await memory.keep_index()
                thread.save(program, config, state, memory.index_name)
        if isinstance(ending, Unsuccessful):
            raise ending
        return ending

    def _pass_on(self, event: Event) -> None:
        if self.spec.recorder and isinstance(event, Notice) and event.warning:
            self.spec.recorder.note_warning(event)
        if self.spec.rerun:
            self.spec.rerun.observe(event)
        if self._spans:
            self._spans.add(event)
        self._listener(event)

    def _require_secrets(self) -> None:
        """Code must never compute on a mark that stands for a secret."""
        recorded, program = self.spec.recorded, self.spec.program
        if recorded is None:
            return
        steps = recorded.steps.values()
        has_plan = any(step.kind == "plan" and step.result.flow for step in steps)
        in_results = (has_plan or program.flows()) and any(step.secrets for step in steps)
        if in_results or (recorded.inputs.secrets and (has_plan or program.computes())):
            raise UsageError(
                f"{recorded.name} was given a secret that is not set now, and its code needs it",
                "set the variable or the key as it was, or start a new run",
            )

    def _memory(self, thread: "Thread | None") -> MemoryService:
        recorder = self.spec.recorder
        thread_id = thread.record.id if thread and thread.is_stored else ""
        run_id = recorder.location.name if recorder and recorder.location.is_own else ""
        return MemoryService(
            self.spec.config, self.emit, thread_id, run_id, self.spec.extras.memory_scope
        )

    def _thread_and_state(self) -> tuple["Thread | None", State]:
        """Return the thread that will keep the run, and the state that the run starts from."""
        thread, recorded = self.thread, self.spec.recorded
        if thread is None:
            origin = self.spec.rerun.earlier if self.spec.rerun else recorded
            return None, origin.state() if origin else State()
        name, last_agent = thread.record.name, thread.record.agent
        if recorded is None:
            thread.keep_to_destination(self.spec.program, self.spec.config)
            if last_agent not in ("", os.path.realpath(self.spec.program.file)):
                self.emit(Notice(f"the thread `{name}` was last used by {last_agent}"))
            return thread, thread.state()
        if recorded.inputs.thread == _thread_mark(thread):
            return thread, recorded.state()
        text = f"the thread `{name}` has changed since this run began, and stays as it is"
        self.emit(Notice(text))
        return None, recorded.state()

    async def _begin_journal(self, input: str, variables: Mapping[str, str], state: State) -> None:
        recorder, program, config = self.spec.recorder, self.spec.program, self.spec.config
        if recorder is None:
            return
        imports = dict(program.sources.texts)
        inputs = RunInputs(
            file=program.file,
            sources={program.file: imports.pop(MAIN)},
            start=program.root.name,
            input=input,
            variables=dict(variables),
            limits={key: getattr(config.limits, key) for key in SHAPING_LIMITS},
            functions=tuple(map(signature_of, self.spec.functions)),
            thread=_thread_mark(self.thread),
            contexts=state.contexts_by_name(),
            notes=list(state.notes.values()),
            imports=imports,
            links={id: dict(links) for id, links in program.sources.links.items()},
            extras=self.spec.extras,
        )
        attempt = attempt_for(config, program.models())
        await recorder.begin(inputs, attempt, self.emit, config.secrets)
        self._events.run = recorder.location.name


def _initial_warnings(spec: RunSpec) -> Iterator[Notice]:
    """Yield the warnings that are known before the first step."""
    for diagnostic in spec.program.warnings:
        if diagnostic.is_serious:
            yield Notice(f"{diagnostic.position}: {diagnostic.message}", kind="source")
    yield from map(Notice, spec.extras.warnings)
    for file in spec.extras.attachments:
        if file.remark:
            yield Notice(f"the attachment {file.name}: {file.remark.strip('[]')}")
    if spec.recorded:
        yield from spec.recorded.warnings
    if spec.recorded and spec.recorder and spec.recorder.file:
        for path in changed_files(spec.program, spec.config.secrets):
            yield Notice(f"{path} has changed since this run began, and the run keeps the old text")


def _thread_mark(thread: "Thread | None") -> ThreadMark | None:
    if thread is None or not thread.is_stored:
        return None
    return ThreadMark(thread.record.name, thread.record.id, thread.record.runs)


async def read_environment() -> Environment:
    system = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    now = datetime.datetime.now().astimezone()
    utc_offset = now.utcoffset() or datetime.timedelta()
    return Environment(now.date().isoformat(), system, int(utc_offset.total_seconds()))

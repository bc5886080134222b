"""This module runs one step of a task as a session, which any number of clients may watch."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Final

import msgspec

from mentals.base.errors import Interrupted, LimitReached, StoreError, UsageError, WaitingForPerson
from mentals.base.waiting import in_thread
from mentals.core.events import Event, Message, Streamed
from mentals.core.ports import ExtraInputs
from mentals.journal.reading import EmptyJournal
from mentals.journal.recorder import Recorder, header_for
from mentals.journal.runs import own_location
from mentals.run.result import Ending
from mentals.run.spec import Answer
from mentals.server.agents import ServedAgent
from mentals.server.errors import Conflict
from mentals.server.step_inputs import attached_to, input_for, read_attachments
from mentals.server.store import TaskStore
from mentals.server.tasks import SEPARATOR, Limit, Question, StepResult, Task, TaskStep
from mentals.server.workspace import files_in

MAX_FILES = 1000  # that are listed for a step or a task
KEEPALIVE_SECONDS = 15  # after which a watcher is woken anyway, to keep its connection alive
_log = logging.getLogger(__name__)


class RunningStep:
    """A running step collects its run's events, and stores its result in the task."""

    def __init__(
        self,
        task: Task,
        agent: ServedAgent,
        store: TaskStore,
        recorder: Recorder,
        held: ExitStack,
        is_recovered: bool,
    ) -> None:
        """Start the step. It releases what is `held` when it ends."""
        self.task, self.step = task, task.steps[-1]
        self.events: list[Event] = []  # those of the run's earlier steps too
        self.messages: list[str] = []  # of this step alone
        self._store, self._earlier = store, task.results_of(self.step.run)
        self._messages_to_skip = sum(len(each.messages) for each in self._earlier)
        self._changed = asyncio.Event()
        self._agent, self._recorder, self._is_recovered = agent, recorder, is_recovered
        self._is_stopping = self._is_paused = False
        answer = _answer_in(self.step, recorder)
        extras = ExtraInputs(
            rules=task.start_of(self.step.run).rules, memory_scope=task.memory_scope
        )
        self._session = agent.session(recorder, store.folder(task), self._on_event, answer, extras)
        self._session.thread = store.thread(task)
        self._files_before = set(task.uploads.items())  # each file's path and modification time
        self._work = asyncio.create_task(self._run())
        self.done = asyncio.create_task(self._finish(held.pop_all()))
        self.done.add_done_callback(lambda _: self._changed.set())

    def stop(self, pause: bool = False) -> None:
        """Stop the run. With `pause` the step stays open, and the next server recovers it."""
        if not self._is_stopping:
            self._is_stopping, self._is_paused = True, pause
            self._work.cancel()

    async def ended(self) -> Task:
        """Wait for the step to end. A client that disconnects does not stop it."""
        return await asyncio.shield(self.done)

    async def changes(self) -> AsyncIterator[None]:
        """Yield at once, whenever there may be news, and a last time after the end."""
        while True:
            changed, is_over = self._changed, self.done.done()
            yield
            if is_over:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(KEEPALIVE_SECONDS):
                    await changed.wait()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Streamed):  # a secret could slip through in pieces
            return
        self.events.append(event)
        if isinstance(event, Message) and self._messages_to_skip:
            self._messages_to_skip -= 1
        elif isinstance(event, Message):
            self.messages.append(event.text)
        self._changed.set()
        self._changed = asyncio.Event()

    async def _run(self) -> Ending:
        self._files_before = await _file_versions(self._session.spec.folder)
        if self._is_recovered:  # what it wrote before the restart is its own too
            started = datetime.fromisoformat(self.step.started).timestamp() * 1e9
            self._files_before = {(path, at) for path, at in self._files_before if at < started}
        task, start = self.task, self.task.start_of(self.step.run)
        try:
            input = input_for(task, start, self._agent)
            variables = self._agent.reveal_secrets(task.variables, task.variable_fingerprints)
        except UsageError as error:
            return error
        if self._recorder.recorded is None:  # a journal has its own attachments
            await self._attach(attached_to(task, start))
        return await self._session.run_and_finish(input, variables)

    async def _attach(self, names: list[str]) -> None:
        """Show the files to root's model. Code finds them in its working folder."""
        spec, program = self._session.spec, self._agent.interpreted
        if names and program.root.prose:
            hide = spec.config.secrets.hide
            files = await in_thread(lambda: read_attachments(spec.folder, names, hide))
            extras = msgspec.structs.replace(spec.extras, attachments=files)
            self._session.spec = replace(spec, program=program, extras=extras)

    async def _finish(self, held: ExitStack) -> Task:
        with held:
            try:
                ending = await self._work
            except asyncio.CancelledError:
                if self._is_paused:
                    hint = "the task goes on when it is started again"
                    raise Interrupted("the server is stopping", hint) from None
                ending = Interrupted("it was stopped")
            except Exception:
                _log.exception("this is a bug in mentals")
                ending = Interrupted("a bug in mentals stopped it", "see the server's log")
            result = self._result(ending)
            written = await _file_versions(self._session.spec.folder) - self._files_before
            with self._store.transaction(self.task.id, self._session.thread) as task:
                written -= set(task.uploads.items())
                result.files = sorted(path for path, _ in written)[:MAX_FILES]
                task.steps[-1].result = result
        return task

    def _result(self, ending: Ending) -> StepResult:
        run = self._session.result(ending)
        spent = max([run.usage, *(each.usage for each in self._earlier)], key=lambda u: u.steps)
        result = StepResult(run.status, spent, self.messages, run.output, run.error)
        result.memories, result.warnings = run.memories, run.warnings
        if not isinstance(ending, str):
            result.hint = str(ending).removeprefix(ending.message).strip()
        if isinstance(ending, LimitReached):
            result.limit = Limit(ending.limit, ending.value)
        if isinstance(ending, WaitingForPerson) and (asked := self._recorder.question):
            kind: Final = "approval" if asked.is_approval else "text"
            result.question = Question(asked.number, kind, asked.text, asked.callee, asked.preview)
            result.question.choices = asked.choices
            result.error, result.hint = None, ""
        return result


async def _file_versions(folder: Path) -> set[tuple[str, int]]:
    return {(each.path, each.changed) for each in await in_thread(lambda: files_in(folder))}


def recorder_for(task: Task, new_step: TaskStep | None, folder: Path) -> Recorder:
    """Open the journal for a new step, or else for the task's last one.

    A run's file is created before its step is stored. So a run whose file is gone has lost its
    journal, and must not start over.
    """
    step = new_step or task.steps[-1]
    location = own_location(step.run)
    if new_step and step.kind == "start":
        _create_empty(location.path)
    if not location.path.exists():
        raise Conflict(f"the journal of {location} is gone", "create a new task")
    try:
        recorder = Recorder(location, None)
    except EmptyJournal:
        _create_empty(location.path)
        recorder = Recorder(location, header_for(task.agent, folder))
    recorder.prunes = False  # the server prunes at intervals
    try:
        _answer_in(step, recorder)
    except UsageError:
        recorder.close()
        raise
    return recorder


def _answer_in(step: TaskStep, recorder: Recorder) -> Answer | None:
    """Return the step's answer, or raise UsageError if it does not fit the question.

    There is none if the run is past that question, as after `mentals resume`.
    """
    recorded = recorder.recorded
    if recorded and recorded.question and recorded.question.number == step.question:
        text = SEPARATOR.join(filter(None, [step.input, step.attached_text]))
        return Answer(recorded, text, None)
    return None


def _create_empty(path: Path) -> None:
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
    except OSError as error:
        raise StoreError(f"cannot make the journal {path}: {error.strerror}") from None

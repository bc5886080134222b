"""A task's step while it is under way: one session, which any number of clients may watch."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Final

from mentals.base.errors import Interrupted, MentalsError, UsageError, WaitingForPerson
from mentals.base.waiting import in_thread
from mentals.core.events import Event, Message, Streamed
from mentals.journal.recorder import Recorder
from mentals.server.agents import ServedAgent
from mentals.server.journals import answer_in
from mentals.server.store import TaskStore
from mentals.server.tasks import Ending, Question, Task
from mentals.server.workspace import files_in

MOST_FILES = 1000  # that a step names as its own
QUIET_SECONDS = 15  # after which a watcher is woken anyway, to keep its connection alive
_log = logging.getLogger(__name__)


class RunningStep:
    def __init__(
        self,
        task: Task,
        agent: ServedAgent,
        store: TaskStore,
        recorder: Recorder,
        held: ExitStack,
        is_taken_up: bool,
    ) -> None:
        """It lets go of what is `held` when it ends."""
        self.task, self.step = task, task.steps[-1]
        self.events: list[Event] = []  # those of the run's earlier steps too
        self.messages: list[str] = []  # of this step alone
        self._store, self._earlier = store, task.endings_of(self.step.run)
        self._already_said = sum(len(each.messages) for each in self._earlier)
        self._changed = asyncio.Event()
        self._agent, self._is_taken_up = agent, is_taken_up
        self._is_stopping = self._is_paused = False
        answer, rules = answer_in(self.step, recorder), task.start_of(self.step.run).rules
        self._session = agent.session(recorder, store.folder(task), self._note, answer, rules)
        self._session.thread = store.thread(task)
        self._before: set[tuple[str, int]] = set(task.uploads.items())
        self._work = asyncio.create_task(self._run())
        self.done = asyncio.create_task(self._see_through(held.pop_all()))
        self.done.add_done_callback(lambda _: self._changed.set())

    def stop(self, for_now: bool = False) -> None:
        """One that is stopped `for_now` stays open, and the next server takes it up."""
        if not self._is_stopping:
            self._is_stopping, self._is_paused = True, for_now
            self._work.cancel()

    async def ended(self) -> Task:
        """A client that leaves does not stop it."""
        return await asyncio.shield(self.done)

    async def changes(self) -> AsyncIterator[None]:
        """Yields at once, whenever there may be news, and a last time when it has ended."""
        while True:
            changed, is_over = self._changed, self.done.done()
            yield
            if is_over:
                return
            waiting = asyncio.ensure_future(changed.wait())
            try:
                await asyncio.wait([waiting], timeout=QUIET_SECONDS)
            finally:
                waiting.cancel()

    def _note(self, event: Event) -> None:
        if isinstance(event, Streamed):  # a key could pass in pieces
            return
        self.events.append(event)
        if isinstance(event, Message) and self._already_said:
            self._already_said -= 1
        elif isinstance(event, Message):
            self.messages.append(event.text)
        self._changed.set()
        self._changed = asyncio.Event()

    async def _run(self) -> str | MentalsError:
        self._before = await _state_of(self._session.spec.folder)
        if self._is_taken_up:  # what it wrote before that is its own too
            started = datetime.fromisoformat(self.step.started).timestamp() * 1e9
            self._before = {(path, changed) for path, changed in self._before if changed < started}
        task, start = self.task, self.task.start_of(self.step.run)
        try:
            input = self._agent.revealed(start.input or "", start.fingerprints)
            variables = self._agent.revealed(task.variables, task.variable_fingerprints)
        except UsageError as error:
            return error
        return await self._session.run_and_finish(input, variables)

    async def _see_through(self, held: ExitStack) -> Task:
        with held:
            try:
                outcome = await self._work
            except asyncio.CancelledError:
                if self._is_paused:
                    hint = "the task goes on when it is started again"
                    raise Interrupted("the server is stopping", hint) from None
                outcome = Interrupted("it was stopped")
            except Exception:
                _log.exception("this is a bug in mentals")
                outcome = Interrupted("a bug in mentals stopped it", "see the server's log")
            ending = self._ending(outcome)
            written = await _state_of(self._session.spec.folder) - self._before
            with self._store.changing(self.task.id, self._session.thread) as task:
                written -= set(task.uploads.items())
                ending.files = sorted(path for path, _ in written)[:MOST_FILES]
                task.steps[-1].ending = ending
        return task

    def _ending(self, outcome: str | MentalsError) -> Ending:
        result = self._session.result(outcome)
        spent = max([result.usage, *(each.usage for each in self._earlier)], key=lambda u: u.steps)
        recorder = self._session.spec.recorder
        assert recorder is not None
        ending = Ending(result.status, spent, self.messages, result.output, result.error)
        ending.memories = result.memories
        ending.warnings = result.warnings
        if isinstance(outcome, WaitingForPerson) and (asked := recorder.question):
            kind: Final = "approval" if asked.is_approval else "text"
            ending.error, ending.question = None, Question(asked.number, kind, asked.text)
        return ending


async def _state_of(folder: Path) -> set[tuple[str, int]]:
    return {(each.path, each.changed) for each in await in_thread(lambda: files_in(folder))}

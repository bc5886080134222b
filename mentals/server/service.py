"""What can be done with a task, by whichever route."""

import asyncio
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from itertools import count
from typing import Any, NamedTuple

from mentals.base.errors import Interrupted, MentalsError, StoreError, UsageError
from mentals.base.text import did_you_mean, one_line, timestamp, well_formed
from mentals.base.waiting import in_thread
from mentals.core.events import Event, Notice
from mentals.core.turns import Usage
from mentals.journal import runs
from mentals.run.deletion import delete_note_indexes, delete_runs
from mentals.server.agents import Agents, ServedAgent
from mentals.server.journals import recorder_for
from mentals.server.refusals import Conflict, NotFound, Running, TooBusy
from mentals.server.running_step import RunningStep
from mentals.server.store import TaskStore
from mentals.server.tasks import Ending, Kind, Task, TaskStep
from mentals.server.workspace import File, files_in

_ROUND_SECONDS, _ROUNDS_PER_PRUNING = 5, 12


class StepDetails(NamedTuple):
    """What a route keeps with a step."""

    rules: str = ""
    additional: Mapping[str, Any] = {}
    chat: str | None = None
    dialogue: str | None = None


NO_EXTRAS = StepDetails()


def _step(kind: Kind, run: str, input: str | None, extras: StepDetails) -> TaskStep:
    return TaskStep(
        id=str(uuid.uuid4()),
        kind=kind,
        started=timestamp(),
        run=run,
        input=input,
        rules=extras.rules,
        additional={**extras.additional},
        chat=extras.chat,
        dialogue=extras.dialogue,
    )


class Service:
    def __init__(self, agents: Agents, most_runs: int, log: Callable[[str], None]) -> None:
        self.agents, self._most_runs, self._log = agents, most_runs, log
        self._by_path = {agent.path: agent for agent in agents.values()}
        self.store = TaskStore(self._by_path)
        self.running_steps: dict[str, RunningStep] = {}  # by task
        self.chatting: set[str] = set()  # the tasks whose reply a chat client is waiting for
        self._is_closing = False

    def agent_named(self, name: str) -> ServedAgent:
        if name not in self.agents:
            hint = did_you_mean(name, self.agents) or f"there are: {', '.join(self.agents)}"
            raise NotFound(f"no agent `{one_line(name, 80)}` is served", hint)
        return self.agents[name]

    def agent_of(self, task: Task) -> ServedAgent:
        return self._by_path[task.agent]

    def create(
        self,
        agent: ServedAgent,
        input: str | None,
        variables: Mapping[str, object],
        additional: Mapping[str, Any] = {},
    ) -> Task:
        conceal = agent.config.secrets.conceal
        task = Task(str(uuid.uuid4()), agent.path, timestamp(), additional=dict(additional))
        task.input, task.fingerprints = conceal(input and well_formed(input))
        task.variables, task.variable_fingerprints = conceal(agent.variables(variables))
        self.store.add(task)
        return task

    def start(self, task: Task, input: str, extras: StepDetails = NO_EXTRAS) -> RunningStep:
        """A new run, on the contexts, notes and files that the task's earlier ones left."""
        agent = self.agent_of(task)
        agent.require_input(input)
        self.admit()
        masked, fingerprints = agent.config.secrets.conceal(well_formed(input))
        step = _step("start", runs.new_location().name, masked, extras)
        step.fingerprints = fingerprints
        return self._sit(task, step)

    def admit(self) -> None:
        if len(self.running_steps) >= self._most_runs:
            hint = "try again later, or raise --max-runs"
            raise TooBusy(f"the server has its limit of {self._most_runs} runs under way", hint)

    def resume(self, task: Task, extras: StepDetails = NO_EXTRAS) -> RunningStep:
        if task.is_finished or not task.steps:
            raise Conflict("the task has no run that could go on", "create a new task")
        self.admit()
        return self._sit(task, _step("resume", task.steps[-1].run, None, extras))

    def answer(
        self, task: Task, text: str, number: int | None, extras: StepDetails = NO_EXTRAS
    ) -> RunningStep:
        """With a `number`, it counts only if it is to that question."""
        if not (asked := task.ending and task.ending.question):
            raise Conflict("the task is not waiting for an answer")
        if number not in (None, asked.number):
            raise Conflict(f"the task is waiting on question {asked.number}: {asked.text}")
        self.admit()
        step = _step("answer", task.steps[-1].run, self.agent_of(task).clean(text), extras)
        step.question = asked.number
        return self._sit(task, step)

    def take_up(self, task: Task) -> RunningStep:
        """Its open step: one that is under way here, or that a server has left."""
        try:
            return self.running_steps.get(task.id) or self._sit(task, None)
        except UsageError as error:
            if not isinstance(error, Running):
                self._close_step(task, error)
            raise

    async def look_after(self) -> None:
        """For ever: take up the steps that servers leave, and prune the journals."""
        for round in count():
            with suppress(StoreError):
                for task in self.store.under_way(besides=self.running_steps):
                    try:
                        self.take_up(task)
                    except MentalsError as error:
                        if not isinstance(error, Running):
                            self._log(f"task {task.id} cannot go on: {error.message}")
                if round % _ROUNDS_PER_PRUNING == 1:
                    await in_thread(runs.prune)
            await asyncio.sleep(_ROUND_SECONDS)

    def _sit(self, task: Task, new: TaskStep | None) -> RunningStep:
        if self._is_closing:
            raise Interrupted("the server is stopping")
        with ExitStack() as held:
            held.enter_context(self.store.held(task))
            if self.store.get(task.id).steps != task.steps or (new and task.status == "running"):
                raise Running("the task has moved on", "look at its steps again")
            recorder = recorder_for(new or task.steps[-1], bool(new), task, self.store.folder(task))
            held.callback(recorder.close)
            if new:
                with self.store.changing(task.id) as task:
                    task.steps.append(new)
                    task.owed = new.chat
            running = RunningStep(task, self.agent_of(task), self.store, recorder, held, not new)
        self.running_steps[task.id] = running
        running.done.add_done_callback(lambda _: self._note_end(running))
        return running

    async def files(self, task: Task) -> list[File]:
        folder = self.store.folder(task)
        return await in_thread(lambda: files_in(folder))

    def _close_step(self, task: Task, error: MentalsError) -> None:
        """One that is open, though no server is at it."""
        with self.store.held(task), self.store.changing(task.id) as task:
            if task.status == "running":
                *_, usage = Usage(), *(each.usage for each in task.endings_of(task.steps[-1].run))
                task.steps[-1].ending = Ending(error.status, usage, error=str(error))

    def _note_end(self, running: RunningStep) -> None:
        if self.running_steps.get(running.task.id) is running:
            del self.running_steps[running.task.id]
        fault = running.done.exception()
        status = one_line(str(fault), 300) if fault else running.done.result().status
        self._log(f"{self.agent_of(running.task).name} · run {running.step.run} · {status}")
        if not fault and (ending := running.done.result().ending):
            for text in ending.warnings:
                self._log(f"run {running.step.run} · warning: {one_line(text, 1000)}")

    async def stop(self, task: Task) -> None:
        if running := self.running_steps.get(task.id):
            running.stop()
            await running.ended()
        else:
            self._close_step(task, Interrupted("it was stopped"))

    async def delete(self, task: Task) -> None:
        """Delete a task with its files, its journals and every other copy of its words."""
        with self.store.held(task):
            ids = {step.run for step in task.steps}
            delete_runs(
                location for location in map(runs.own_location, ids) if location.path.exists()
            )
            self.store.delete(task)
        await in_thread(lambda: self.store.delete_folder(task))
        config = self.agent_of(task).config
        await in_thread(lambda: delete_note_indexes(config, self._log_notice, ids))

    def _log_notice(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._log(event.text)

    async def aclose(self) -> None:
        self._is_closing = True
        for running in (under_way := list(self.running_steps.values())):
            running.stop(for_now=True)
        await asyncio.gather(*(each.done for each in under_way), return_exceptions=True)

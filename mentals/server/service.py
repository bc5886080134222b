"""This module implements the operations on tasks that all routes share."""

import asyncio
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from itertools import count
from typing import Any, BinaryIO, Unpack

from mentals.base.errors import Interrupted, MentalsError, StoreError, UsageError
from mentals.base.text import did_you_mean, one_line, timestamp, well_formed
from mentals.base.waiting import in_thread
from mentals.core.events import Event, Notice
from mentals.journal import runs
from mentals.lang.instruction import Prose
from mentals.run.deletion import delete_memory_scope, delete_note_indexes, delete_runs
from mentals.server.agents import Agents, ServedAgent
from mentals.server.errors import Conflict, NotFound, TaskRunning, TooBusy
from mentals.server.running_step import RunningStep, recorder_for
from mentals.server.step_inputs import as_part_of_answer, read_attachments
from mentals.server.store import TaskStore
from mentals.server.tasks import StepDetails, StepResult, Task, TaskStep
from mentals.server.workspace import File, files_in, save_beside

_ROUND_SECONDS, _ROUNDS_PER_PRUNING = 5, 12


class Service:
    """Creates tasks, and starts, tracks and stops their steps."""

    def __init__(self, agents: Agents, max_runs: int, log: Callable[[str], None]) -> None:
        self.agents, self._max_runs, self._log = agents, max_runs, log
        self._by_path = {agent.path: agent for agent in agents.values()}
        self.store = TaskStore(self._by_path, agents.left_out)
        self.running_steps: dict[str, RunningStep] = {}  # by task
        self.awaited_tasks: set[str] = set()  # the tasks whose reply a chat client is waiting for
        self._is_closing = False

    def agent_named(self, name: str) -> ServedAgent:
        if name not in self.agents:
            hint = did_you_mean(name, self.agents) or f"there are: {', '.join(self.agents)}"
            raise NotFound(f"no agent `{one_line(name, 80)}` is served", hint)
        return self.agents[name]

    def serves(self, task: Task) -> bool:
        return task.agent in self._by_path

    def agent_of(self, task: Task) -> ServedAgent:
        if not self.serves(task):
            reason = self.agents.left_out[task.agent]
            hint = "correct its file, and start the server again"
            raise Conflict(f"`{task.agent_name}` cannot run: {reason}", hint)
        return self._by_path[task.agent]

    def create(
        self,
        agent: ServedAgent,
        input: str | None,
        variables: Mapping[str, object],
        additional: Mapping[str, Any] = {},
        memory_scope: str = "",
    ) -> Task:
        conceal = agent.config.secrets.conceal
        task = Task(str(uuid.uuid4()), agent.path, timestamp(), additional=dict(additional))
        task.input, task.fingerprints = conceal(input and well_formed(input))
        task.variables, task.variable_fingerprints = conceal(agent.variables(variables))
        task.memory_scope = memory_scope
        self.store.add(task)
        return task

    async def add_file(self, task: Task, name: str, content: BinaryIO) -> str:
        """Save an upload, and return its name. It never takes the place of another file."""
        saved = await in_thread(lambda: save_beside(self.store.folder(task), name, content))
        with self.store.transaction(task.id) as task:
            task.uploads[saved.path] = saved.changed
        return saved.path

    def start(self, task: Task, input: str, **details: Unpack[StepDetails]) -> RunningStep:
        """Start a run, on the contexts, notes and files that the task's earlier runs left."""
        agent = self.agent_of(task)
        if not details.get("attached"):
            agent.require_input(input)
        if not isinstance(agent.program.root.body, Prose):  # code takes its input as data
            details.pop("unfinished", None)
        masked, fingerprints = agent.config.secrets.conceal(well_formed(input))
        run = runs.new_location().name
        step = TaskStep(kind="start", run=run, input=masked, fingerprints=fingerprints, **details)
        return self._begin(task, step)

    def run_again(self, task: Task) -> RunningStep:
        """Start a new run on what the last one was given."""
        if not task.steps:
            raise Conflict("the task has no run to repeat")
        last = task.start_of(task.steps[-1].run)
        step = TaskStep(kind="start", run=runs.new_location().name, input=last.input)
        step.fingerprints, step.rules = last.fingerprints, last.rules
        step.attached, step.unfinished = last.attached, last.unfinished
        return self._begin(task, step)

    def require_capacity(self) -> None:
        if len(self.running_steps) >= self._max_runs:
            hint = "try again later"
            raise TooBusy(f"the server has its limit of {self._max_runs} runs under way", hint)

    def resume(self, task: Task, **details: Unpack[StepDetails]) -> RunningStep:
        if task.is_finished or not task.steps:
            raise Conflict("the task has no run that could go on", "create a new task")
        return self._begin(task, TaskStep(kind="resume", run=task.steps[-1].run, **details))

    def answer(
        self,
        task: Task,
        text: str,
        number: int | None,
        attached_text: str = "",
        **details: Unpack[StepDetails],
    ) -> RunningStep:
        """Answer the open question. With a `number`, it must be that question."""
        if not (asked := task.result and task.result.question):
            raise Conflict("the task is not waiting for an answer")
        if number not in (None, asked.number):
            raise Conflict(f"the task is waiting on question {asked.number}: {asked.text}")
        run, text = task.steps[-1].run, self.agent_of(task).clean(text)
        step = TaskStep(kind="answer", run=run, input=text, question=asked.number, **details)
        step.attached_text = attached_text
        return self._begin(task, step)

    async def answer_with_files(
        self, task: Task, text: str, **details: Unpack[StepDetails]
    ) -> RunningStep:
        """Answer the open question, and add to the answer the text of each attached file."""
        folder, hide = self.store.folder(task), self.agent_of(task).config.secrets.hide
        files = await in_thread(lambda: read_attachments(folder, details.get("attached", ()), hide))
        return self.answer(task, text, None, as_part_of_answer(files), **details)

    def recover(self, task: Task) -> RunningStep:
        """Return the task's open step, and restart it if a stopped server has left it."""
        try:
            return self.running_steps.get(task.id) or self._begin(task, None)
        except UsageError as error:
            if not isinstance(error, TaskRunning):
                self._close_step(task, error)
            raise

    async def maintain(self) -> None:
        """Keep recovering the steps that servers have left, and pruning the journals."""
        for round in count():
            with suppress(StoreError):
                for task in self.store.running(besides=self.running_steps):
                    try:
                        self.recover(task)
                    except MentalsError as error:
                        if not isinstance(error, TaskRunning):
                            self._log(f"task {task.id} cannot go on: {error.message}")
                if round % _ROUNDS_PER_PRUNING == 1:
                    await in_thread(runs.prune)
            await asyncio.sleep(_ROUND_SECONDS)

    def _begin(self, task: Task, new_step: TaskStep | None) -> RunningStep:
        """Lock the task, and run a new step, or else the open one."""
        if new_step:
            self.require_capacity()
        if self._is_closing:
            raise Interrupted("the server is stopping")
        with ExitStack() as held:
            held.enter_context(self.store.lock(task))
            is_stale = self.store.get(task.id).steps != task.steps
            if is_stale or (new_step and task.status == "running"):
                raise TaskRunning("the task has moved on", "look at its steps again")
            agent, thread = self.agent_of(task), self.store.thread(task).record
            if new_step and new_step.kind == "start":  # before a journal is made in vain
                agent.keep_to_destination(None, thread)
            recorder = recorder_for(task, new_step, self.store.folder(task))
            held.callback(recorder.close)
            agent.keep_to_destination(recorder.recorded, thread)
            if new_step:
                with self.store.transaction(task.id) as task:
                    task.steps.append(new_step)
                    task.unanswered = new_step.chat
            running = RunningStep(task, agent, self.store, recorder, held, not new_step)
        self.running_steps[task.id] = running
        running.done.add_done_callback(lambda _: self._on_step_done(running))
        return running

    async def files(self, task: Task) -> list[File]:
        return await in_thread(lambda: files_in(self.store.folder(task)))

    def _close_step(self, task: Task, error: MentalsError) -> None:
        """End a step that is open although no server is running it."""
        with self.store.lock(task), self.store.transaction(task.id) as task:
            if task.status == "running":
                usage = task.usage_history()[-1]
                task.steps[-1].result = StepResult(
                    error.status, usage, error=str(error), hint=error.hint
                )

    def _on_step_done(self, running: RunningStep) -> None:
        if self.running_steps.get(running.task.id) is running:
            del self.running_steps[running.task.id]
        error = running.done.exception()
        status = one_line(str(error), 300) if error else running.done.result().status
        self._log(f"{self.agent_of(running.task).name} · run {running.step.run} · {status}")
        if not error and (result := running.done.result().result):
            for text in result.warnings:
                self._log(f"run {running.step.run} · warning: {one_line(text, 1000)}")

    async def stop(self, task: Task) -> None:
        if running := self.running_steps.get(task.id):
            running.stop()
            await running.ended()
        else:
            self._close_step(task, Interrupted("it was stopped"))

    async def delete(self, task: Task) -> None:
        """Delete a task with its files, its journals and every other copy of its words."""
        with self.store.lock(task):
            ids = {step.run for step in task.steps}
            delete_runs(each for each in map(runs.own_location, ids) if each.path.exists())
            self.store.delete(task)
        await in_thread(lambda: self.store.delete_folder(task))
        config = self.agent_of(task).config if self.serves(task) else self.agents.config
        if task.memory_scope:
            await in_thread(lambda: delete_memory_scope(config, task.memory_scope))
        await in_thread(lambda: delete_note_indexes(config, self._log_notice, ids))

    def _log_notice(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._log(event.text)

    async def aclose(self) -> None:
        self._is_closing = True
        steps = list(self.running_steps.values())
        for step in steps:
            step.stop(pause=True)
        await asyncio.gather(*(step.done for step in steps), return_exceptions=True)

"""The executor: a deterministic function of the program, the input and each step's result.

Turns are a loop, and only a call to another instruction recurses.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field

from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.callables import Callables, input_of
from mentals.core.context import Context, State
from mentals.core.frame import Frame
from mentals.core.hits import LONGEST_QUERY
from mentals.core.limits import Budget, Patience
from mentals.core.notes import Notes
from mentals.core.ports import Journal, Memory, Model, Request, Step, Tool, World
from mentals.core.restarts import Restarts
from mentals.core.turns import Call, Flaw, Input, Reply, Result
from mentals.errors import AgentFailed
from mentals.lang.program import INPUT, Instruction, Program, fill, inserts
from mentals.text import shorten


@dataclass
class Executor:
    """Runs one program once."""

    program: Program
    values: Mapping[str, str]  # the variables, and the run's input
    model: Model
    tools: Mapping[str, Tool]
    memory: Memory
    journal: Journal
    limits: Limits
    emit: events.Emit
    state: State = field(default_factory=State)

    def __post_init__(self) -> None:
        self.budget = Budget(self.limits)
        self.stopped_in: Frame | None = None
        room, longest = self.limits.notes, self.limits.tool_output
        self._notes = Notes(self.state.notes, room, longest, self.memory, self.journal, self.emit)
        self._restarts = Restarts(self.journal)

    async def run(self, look: Callable[[], Awaitable[World]]) -> str:
        self._world = await self.journal.step(Step((0,), "look"), look)
        root = self.program.root
        input = None if inserts(root.body, INPUT) else self.values.get(INPUT) or None
        return await self.call(root, input, None)

    async def call(self, instruction: Instruction, input: str | None, parent: Frame | None) -> str:
        frame = Frame(instruction, parent, parent.next_path() if parent else (1,))
        context = Context()
        if frame.keeps_context():
            context = self.state.contexts.setdefault(instruction.key, context)
        try:
            self.budget.allow_depth(frame.depth)
            self.emit(events.Entered(frame.path, instruction.name, input))
            answer = await self._converse(frame, context, input)
        except BaseException:
            self.stopped_in = self.stopped_in or frame
            raise
        self.emit(events.Returned(frame.path, instruction.name, answer))
        return answer

    async def _converse(self, frame: Frame, context: Context, input: str | None) -> str:
        instruction, patience = frame.instruction, Patience()
        callables = Callables(instruction, self.program, self.tools, self.values)
        body = fill(instruction.body, self.values)
        about = fill(instruction.input or (), self.values)
        parts = context.enter(body, Input(input, about, await self._recall(frame, body, input)))
        task = f"{input or ''}\n{body}"
        while True:
            notes, chosen = self.state.notes.values(), await self._notes.chosen(frame, task)
            path = frame.next_path()
            parts += self._restarts.news(frame, path, callables.signatures)
            context.prompt(parts, notes, chosen, instruction.max_context)
            reply = await self._ask(path, instruction, callables, context, patience)
            context.turns.append(reply)
            if reply.answer is not None:
                return reply.answer
            if reply.flaw:
                self.emit(events.Refused(frame.next_path(), str(reply.flaw)))
                parts, usable = [reply.flaw], False
            else:
                results = [await self._answer(frame, callables, call) for call in reply.calls]
                again = [c for c in reply.calls if callables.find(c) is instruction]
                parts = [*results, *(Input(input_of(call)) for call in again if input_of(call))]
                usable = not results or not all(result.flaw for result in results)
            patience.note(reply, usable)

    async def _ask(
        self,
        path: events.Path,
        it: Instruction,
        callables: Callables,
        context: Context,
        patience: Patience,
    ) -> Reply:
        async def perform() -> Reply:
            patience.allow_request()
            self.budget.allow_request()
            self.emit(events.Asking(path))
            turns, offered = tuple(context.turns), callables.signatures
            request = Request(path, it.name, offered, turns, self._world, it.model, it.temperature)
            return await self.model.reply(request, self.emit)

        reply = await self.journal.step(Step(path, "ask", it.name), perform)
        self.budget.spent += reply.usage
        reasoning = not reply.calls and reply.answer is None and reply.flaw is None
        self.emit(events.Replied(path, it.name, reply.text, reasoning, reply.usage))
        return reply

    async def _answer(self, frame: Frame, callables: Callables, call: Call) -> Result:
        target = callables.find(call)
        if isinstance(target, Flaw):
            self.emit(events.Refused(frame.next_path(), str(target)))
            return Result(call, failed=True, flaw=target)
        if isinstance(target, Tool):
            return await self._use(frame, target, call)
        if target is frame.instruction:
            path = frame.next_path()
            self.emit(events.Called(path, target.name, call.arguments))
            self.emit(events.Finished(path, target.name, "", failed=False))
            return Result(call, again=True)
        return Result(call, await _in_own_task(self.call(target, input_of(call), frame)))

    async def _use(self, frame: Frame, tool: Tool, call: Call) -> Result:
        path, name = frame.next_path(), tool.signature.name
        self.emit(events.Called(path, name, call.arguments))
        step = Step(path, "call", name, tool.signature.repeatable)
        outcome = await self.journal.step(step, lambda: tool.call(call.arguments))
        self._restarts.note(path, tool.signature)
        outcome = self._notes.apply(outcome)
        self.emit(events.Finished(path, name, outcome.text, outcome.failed))
        if outcome.ends_run:
            raise AgentFailed(outcome.text)
        if outcome.message is not None:
            self.emit(events.Message(outcome.message))
        if outcome.recalled:
            self.emit(events.Recalled(path, outcome.recalled[0].collection, outcome.recalled))
        return Result(call, outcome.text, outcome.failed)

    async def _recall(self, frame: Frame, body: str, input: str | None) -> tuple[str, ...] | None:
        if not (collection := fill(frame.instruction.memory or (), self.values).strip()):
            return None
        inserted = self.values.get(INPUT) if inserts(frame.instruction.body, INPUT) else None
        path, query = frame.next_path(), shorten(input or inserted or body, LONGEST_QUERY)
        step = Step(path, "recall", collection)
        hits = await self.journal.step(step, lambda: self.memory.recall(collection, query))
        self.emit(events.Recalled(path, collection, hits))
        return tuple(hit.for_model() for hit in hits)


async def _in_own_task(call: Coroutine[None, None, str]) -> str:
    """A task for each call keeps Python's stack flat, however deep the agent's grows."""
    try:
        async with asyncio.TaskGroup() as group:
            task = group.create_task(call)
    except BaseExceptionGroup as errors:
        failure = errors.exceptions[0]
    else:
        return task.result()
    raise failure

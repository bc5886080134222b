"""The executor's contacts with the outside. Each is a step of the journal, and has its events."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

from mentals.config.secrets import HIDDEN
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.arguments import HOLDS_THE_MARK, refusal_of
from mentals.core.branches import together
from mentals.core.callables import Callables
from mentals.core.consent import needs_consent
from mentals.core.context import Context
from mentals.core.frame import Frame, NoAnswer, Rejected, Unknown
from mentals.core.hits import LONGEST_QUERY
from mentals.core.limits import Budget, Patience
from mentals.core.notes import Notes
from mentals.core.ports import Outcome, Ports, Request, Step, Tool, World
from mentals.core.restarts import Restarts
from mentals.core.turns import Call, Note, Part, Reply, Result
from mentals.errors import AgentFailed, MentalsError, WaitingForPerson
from mentals.lang.program import INPUT, Instruction, fill, inserts
from mentals.signatures import Signature
from mentals.text import one_line, shorten

T = TypeVar("T")
_STDERR_SHOWN = 2000  # characters
GRACE_SECONDS = 2  # for the steps under way, once one of them has stopped the run


class Steps:
    def __init__(
        self, ports: Ports, limits: Limits, notes: dict[str, Note], emit: events.Emit, confirm: bool
    ) -> None:
        self.budget = Budget(limits)
        self._ports, self._emit, self._confirm = ports, emit, confirm
        self._notes = Notes(notes, limits.notes, limits.tool_output, ports.memory, self._take, emit)
        self._restarts = Restarts(ports.journal)
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._under_way = 0
        self._idle, self._running = asyncio.Event(), asyncio.Event()
        self._running.set()

    async def look(self, look: Callable[[], Awaitable[World]], rules: str) -> None:
        self._world, self._rules = await self._take(Step((0,), "look"), look), rules

    async def list_tools(self, servers: Sequence[str]) -> dict[str, Sequence[Signature]]:
        async def listed(path: events.Path, name: str) -> Sequence[Signature]:
            return await self._take(
                Step(path, "list", name), lambda: self._ports.servers.list(name)
            )

        names: dict[events.Path, str] = {(0, n): name for n, name in enumerate(servers, 1)}
        for path, name in names.items():
            await self._approve_start(path, name)
        steps = {path: partial(listed, path, name) for path, name in names.items()}
        found = await together(steps, len(steps), self._ports.journal)
        return dict(zip(servers, found, strict=True))

    async def _approve_start(self, path: events.Path, server: str) -> None:
        """Under --confirm, ask before a program that the user has not chosen is started."""
        is_due = self._confirm and not self._ports.journal.has_reached(path)
        is_due = is_due and self._ports.servers.is_from_checkout(server)
        what = Signature(f"mcp:{server}", "", (), origin=f"mcp:{server}")
        if refusal := await self._approval(what, {}, path, is_due):
            raise AgentFailed(f"the MCP server `{server}` was not started. {refusal}")

    async def ask(
        self,
        frame: Frame,
        callables: Callables,
        context: Context,
        parts: Sequence[Part],
        task: str,
        patience: Patience,
    ) -> Reply:
        """Add a prompt of these parts to the context, and then the model's reply."""
        it, offered = frame.instruction, callables.signatures
        chosen, path = await self._notes.chosen(frame, task), frame.next_path()
        parts = [*self._ports.mask(parts), *self._restarts.news(frame, path, offered)]
        context.prompt(parts, self._notes.stored.values(), chosen, it.max_context)

        async def perform() -> Reply:
            patience.allow_request()
            await self.budget.admit(path)
            self._emit(events.Asking(path))
            request = Request(
                path,
                it.name,
                offered,
                tuple(context.turns),
                self._world,
                model=it.model,
                temperature=it.temperature,
                output=it.output,
                can_overlap=callables.can_overlap,
                rules=self._rules,
                file=it.position.file,
            )
            return await self._ports.model.reply(request, self._emit)

        reply = await self._take(Step(path, "ask", it.name), perform)
        self.budget.settle(path, reply.usage)
        for result in context.withhold(reply.withheld):
            if result.excerpt:
                self._ports.reads.withdraw(result.excerpt)
        context.turns.append(reply)
        reasoning = not reply.calls and reply.answer is None and reply.flaw is None
        self._emit(events.Replied(path, it.name, reply.text, reasoning, reply.usage))
        return reply

    async def refusal(
        self,
        what: Instruction | Signature,
        arguments: Mapping[str, Any],
        caller: Frame | None,
        path: events.Path,
    ) -> str:
        """Of a call that a person must approve. --confirm may come with a resume, so the approval
        takes no step's number, and is not asked for a call that has been made.
        """
        is_due = needs_consent(what, caller, self._confirm)
        is_due = is_due and not self._ports.journal.has_reached(path)
        return await self._approval(what, arguments, path, is_due)

    async def _approval(
        self,
        what: Instruction | Signature,
        arguments: Mapping[str, Any],
        path: events.Path,
        is_due: bool,
    ) -> str:
        step = Step((*path, 0), "approve", what.name)
        if is_due or self._ports.journal.holds(step.path):
            return await self._take(step, lambda: self._ports.approve(what, arguments))
        return ""

    async def use(self, frame: Frame, path: events.Path, tool: Tool, call: Call) -> Result:
        name = tool.signature.name
        self._emit(events.Called(path, name, call.arguments))
        if refusal := await self.refusal(tool.signature, call.arguments, frame, path):
            self._emit(events.Finished(path, name, refusal, failed=True))
            return Result(call, refusal, failed=True)
        step = Step(path, "call", name, tool.signature.repeatable)

        async def perform() -> Outcome:
            return refusal_of(tool.signature, call.arguments) or await tool.call(call.arguments)

        outcome = await self._take(step, perform)
        self._restarts.see(path, tool.signature)
        outcome = self._notes.apply(outcome)
        self._emit(events.Finished(path, name, outcome.text, outcome.failed))
        self._warn_about(name, outcome)
        if outcome.excerpt:
            self._ports.reads.add(outcome.excerpt)
        if outcome.ends_run:
            raise Rejected(outcome.text) if frame.is_checking() else AgentFailed(outcome.text)
        if outcome.message is not None:
            self._emit(events.Message(outcome.message))
        if outcome.recalled:
            self._emit(events.Recalled(path, outcome.recalled[0].collection, outcome.recalled))
        return Result(
            call, outcome.text, outcome.failed, images=outcome.images, excerpt=outcome.excerpt
        )

    async def execute(self, frame: Frame, values: Mapping[str, str], whole: bool = True) -> str:
        """What a code instruction prints. Raises NoAnswer."""
        it = frame.instruction
        is_unread = frame.role == "check" and not (it.output or it.check)
        only_looks = frame.role in ("insert", "check")  # any entry or answer runs it again
        step = Step(frame.next_path(), "check" if is_unread else "call", it.name, only_looks)
        whole = whole and not is_unread

        async def perform() -> Outcome:
            if frame.role == "call" and HIDDEN in (frame.input or ""):
                return HOLDS_THE_MARK
            return await self._ports.run_code(it, frame.input, values, whole)

        outcome = await self._take(step, perform)
        if outcome.failed or not is_unread:
            self._warn_about(it.name, outcome)
        if outcome.unknown or outcome.failed:
            raise (Unknown if outcome.unknown else NoAnswer)(outcome.text, frame)
        return self._with_stderr(frame, outcome) if outcome.stderr else outcome.text

    def _with_stderr(self, frame: Frame, outcome: Outcome) -> str:
        """Show the stderr of code that has succeeded, and return the code's answer.

        In a pipeline, a command that fails leaves no other trace. Raises NoAnswer.
        """
        it, stderr = frame.instruction, shorten(outcome.stderr, _STDERR_SHOWN)
        is_empty = not outcome.text.strip()
        if is_empty and frame.role == "insert":
            raise NoAnswer(f"it printed nothing but this, on stderr:\n{stderr}", frame)
        feeds_a_model = frame.role in ("insert", "call")
        self._emit(events.Notice(f"`{it.name}` wrote to stderr: {stderr}", warning=feeds_a_model))
        if is_empty and frame.role == "call" and not (it.output or it.check):
            return f"[stderr]\n{stderr}"
        return outcome.text

    def _warn_about(self, name: str, outcome: Outcome) -> None:
        for text in outcome.warnings:
            self._emit(events.Notice(text))
        if outcome.cut:
            self.warn_of_cut(name)
        if outcome.unknown:
            text = f"{name} was under way, and is not repeated: outcome unknown"
            self._emit(events.Notice(text, kind="unknown_outcome"))

    def warn_of_cut(self, name: str) -> None:
        text = f"a result of `{name}` was too long, and the model did not read all of it"
        self._emit(events.Notice(f"{text}; see tool_output under [limits]", kind="unread"))

    def warn_of_unread(self) -> None:
        for source in self._ports.reads.unread():
            text = f"the model read only part of {one_line(source, 300)}, and left the rest unread"
            self._emit(events.Notice(text, kind="unread"))

    async def recall(
        self, frame: Frame, values: Mapping[str, str], body: str, input: str | None
    ) -> tuple[str, ...] | None:
        if not (collection := fill(frame.instruction.memory or (), values).strip()):
            return None
        inserted = values[INPUT] if inserts(frame.instruction.body, INPUT) else None
        path, query = frame.next_path(), self._ports.mask(input or inserted or body)
        query = shorten(query, LONGEST_QUERY)
        step = Step(path, "recall", collection)
        hits = await self._take(step, lambda: self._ports.memory.recall(collection, query))
        self._emit(events.Recalled(path, collection, hits))
        for hit in hits:
            if hit.is_too_long:
                text = f"memory {hit.number} of `{collection}` is too long to be shown whole"
                self._emit(events.Notice(text, kind="unread"))
        return tuple(hit.for_model() for hit in hits)

    async def _take(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        """A slot is held for one step, and never while a callee runs, so none can deadlock."""
        journal = self._ports.journal
        async with nullcontext() if journal.has_reached(step.path) else self._slots:
            await self._running.wait()  # or else until the error on its way up cancels this
            try:
                return await self._counted(journal.step(step, perform))
            except MentalsError as error:
                self._running.clear()
                is_pause = isinstance(error, WaitingForPerson)  # no cause to cut an effect short
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if is_pause else GRACE_SECONDS):
                        await self._idle.wait()
                raise

    async def _counted(self, step: Awaitable[T]) -> T:
        self._under_way += 1
        self._idle.clear()
        try:
            return await step
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._idle.set()

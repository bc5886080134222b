"""Each of the executor's contacts with the outside is a step of the journal, and has events."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NoReturn, TypeVar

from mentals.base.errors import AgentFailed
from mentals.base.signatures import Signature
from mentals.base.text import one_line, shorten
from mentals.config.secrets import HIDDEN
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.arguments import HOLDS_THE_MARK, refusal_of
from mentals.core.branches import run_branches
from mentals.core.callables import Callables
from mentals.core.context import Context
from mentals.core.decisions import Decisions
from mentals.core.frame import Frame, NoAnswer, Rejected, Skipped, UnknownOutcome
from mentals.core.hits import LONGEST_QUERY
from mentals.core.limits import Budget, StallDetector
from mentals.core.notes import Notes
from mentals.core.ports import (
    Denied,
    Environment,
    Kind,
    Outcome,
    Ports,
    Request,
    RequestTooLong,
    Step,
    Tool,
)
from mentals.core.restarts import Restarts
from mentals.core.scheduler import Scheduler
from mentals.core.turns import Call, Note, Part, Reply
from mentals.lang.instruction import INPUT, Prose, fill, model_directives
from mentals.lang.program import Program

T = TypeVar("T")
_STDERR_SHOWN = 2000  # characters


class Steps:
    """Builds each kind of step, takes it within the run's budget, and reports what came of it."""

    def __init__(
        self,
        program: Program,
        ports: Ports,
        limits: Limits,
        notes: dict[str, Note],
        emit: events.Emit,
        confirm: bool,
    ) -> None:
        self.budget = Budget(limits)
        self._program, self._ports, self._emit = program, ports, emit
        scheduler = Scheduler(ports.journal, limits.concurrency)
        self.take = scheduler.take
        self.decisions = Decisions(ports, scheduler, confirm)
        self._notes = Notes(notes, limits.notes, limits.tool_output, ports.memory, self.take, emit)
        self._restarts = Restarts(ports.journal)

    async def start(
        self, read_environment: Callable[[], Awaitable[Environment]], rules: str
    ) -> None:
        """Settle what every request of the run is told."""
        self.environment = await self.take(Step((0,), "look"), read_environment)
        self._rules = self._ports.mask(rules)

    async def list_tools(self, servers: Sequence[str]) -> dict[str, Sequence[Signature]]:
        """Start the MCP servers side by side, and return the tools of each."""
        branches = {}
        for number, server in enumerate(servers, 1):
            step = Step((0, number), "list", server)
            await self.decisions.approve_server(step)
            branches[step.path] = partial(
                self.take, step, partial(self._ports.servers.list, server)
            )
        tools = await run_branches(branches, len(branches), self._ports.journal)
        return dict(zip(servers, tools, strict=True))

    async def ask_model(
        self,
        frame: Frame,
        callables: Callables,
        context: Context,
        parts: Sequence[Part],
        topic: str,
        stall_detector: StallDetector,
    ) -> Reply:
        """Add a prompt of these parts to the context, and then the model's reply.

        `topic` is the text by which notes are chosen, once they do not all fit.
        """
        instruction, prose = frame.instruction, frame.instruction.body
        assert isinstance(prose, Prose)
        notes = () if prose.is_question else self._notes.stored.values()
        chosen_notes = () if prose.is_question else await self._notes.choose(frame, topic)
        # A flow may have computed the choices of its question.
        output = self._ports.mask(instruction.output) if prose.is_question else instruction.output
        path = frame.next_path()
        restarts = self._restarts.untold(frame, path, callables.signatures)
        parts = [*self._ports.mask(parts), *restarts]
        context.add_prompt(parts, notes, chosen_notes, prose.max_context)

        async def perform(path: events.Path) -> Reply:
            stall_detector.check_before_request()
            await self.budget.admit(path)
            self._emit(events.Asking(path))
            helpers = [use for use in instruction.uses if use.target]
            request = Request(
                path=path,
                instruction=instruction.name,
                callables=callables.signatures,
                turns=tuple(context.turns),
                environment=self.environment,
                output=output,
                can_overlap=callables.can_overlap,
                rules=self._rules,
                file=instruction.position.file,
                is_question=prose.is_question,
                prose="" if prose.max_context else fill(prose.text, {}),
                helpers=tuple(use.name for use in helpers),
                readers=tuple(it.name for it in helpers if self._program.target(it).only_reads()),
                **model_directives(prose),
            )
            try:
                return await self._ports.model.reply(request, self._emit)
            except RequestTooLong as error:
                self.budget.settle(path, error.usage)
                raise

        async def ask(path: events.Path) -> Reply:
            reply = await self.take(Step(path, "ask", instruction.name), partial(perform, path))
            self.budget.settle(path, reply.usage)
            is_reasoning = not reply.calls and reply.answer is None and reply.flaw is None
            about = is_reasoning, reply.usage, reply.fallback or prose.model
            self._emit(events.Replied(path, instruction.name, reply.text, *about))
            return reply

        reply = await ask(path)
        while reply.is_summary:
            context.sum_up(reply.text)
            reply = await ask(frame.next_path())
        for result in context.withhold(reply.withheld):
            if result.excerpt:
                self._ports.reads.withdraw(result.excerpt)
        context.turns.append(reply)
        return reply

    async def call_tool(self, frame: Frame, path: events.Path, tool: Tool, call: Call) -> Outcome:
        """Call a tool, and apply what its outcome does to the run."""
        name = tool.signature.name
        self._emit(events.Called(path, name, call.arguments))
        try:
            outcome = await self._approved_call(frame, path, tool, call)
        except BaseException:
            self._emit(events.Stopped(path))
            raise
        self._emit(events.Finished(path, name, outcome.text, outcome.failed))
        self._warn_about(name, outcome)
        if outcome.ends_run:
            raise Rejected(outcome.text) if frame.is_verifying() else AgentFailed(outcome.text)
        if outcome.excerpt:
            self._ports.reads.add(outcome.excerpt)
        if outcome.cut:
            self._ports.reads.add_cut_call(call.arguments)
        if outcome.message is not None:
            self._emit(events.Message(outcome.message))
        if outcome.recalled:
            self._emit(events.Recalled(path, outcome.recalled[0].collection, outcome.recalled))
        if outcome.stderr:
            self._show_stderr(name, outcome.stderr, is_suspect=True)
        return outcome

    async def _approved_call(
        self, frame: Frame, path: events.Path, tool: Tool, call: Call
    ) -> Outcome:
        signature, for_flow = tool.signature, frame.runs_a_flow
        decision = await self.decisions.request_approval(signature, call.arguments, frame, path)
        if isinstance(decision, Denied):
            return Outcome(decision.reason, failed=True)

        async def perform() -> Outcome:
            return refusal_of(signature, call.arguments) or await tool.call(
                call.arguments, for_flow
            )

        step = Step(path, "call", signature.name, signature.repeatable)
        outcome = await self.take(step, perform)
        if for_flow:
            outcome = await self.decisions.settle_unknown(
                step, perform, outcome, signature, call.arguments
            )
        self._restarts.record_call(path, signature)
        return self._notes.apply(outcome, for_flow)

    async def stand_in_for(self, frame: Frame) -> str | None:
        """Return the answer that a test gives in place of a flow, if any. Raises NoAnswer."""
        step = Step((*frame.path, 0, 0), "call", frame.instruction.name)
        if not self._ports.journal.stands_in(step):
            return None
        outcome: Outcome = await self.take(step, _never)
        if outcome.failed:
            raise NoAnswer(outcome.text, frame)
        return outcome.text

    async def read_system(self, frame: Frame, name: str, read: Callable[[], Awaitable[T]]) -> T:
        """Read the clock or a random seed for a flow, or let it pause."""
        return await self.take(Step(frame.next_path(), "system", name), read)

    async def run_code(self, frame: Frame, values: Mapping[str, str]) -> str:
        """Run a code instruction, and return what it prints. Raises NoAnswer."""
        instruction, role = frame.instruction, frame.role
        # A plain verifier counts by its exit status, and a plain call gives a model a cut result.
        is_unread = role == "verify" and not instruction.has_checked_answer
        is_whole = instruction.has_checked_answer or role in ("root", "insert", "flow_call")
        is_repeatable = role in ("insert", "verify")  # every entry or answer runs it anyway
        kind: Kind = "check" if is_unread else "call"

        async def perform() -> Outcome:
            if role in ("call", "flow_call") and HIDDEN in (frame.input or ""):
                return HOLDS_THE_MARK
            return await self._ports.run_code(instruction, frame.input, values, is_whole)

        step = Step(frame.next_path(), kind, instruction.name, is_repeatable)
        outcome = await self.take(step, perform)
        if role == "flow_call":
            outcome = await self.decisions.settle_unknown(
                step, perform, outcome, instruction, {INPUT: frame.input}
            )
        if outcome.failed or not is_unread:
            self._warn_about(instruction.name, outcome)
        if outcome.unknown:
            raise Skipped if role == "flow_call" else UnknownOutcome(outcome.text, frame)
        if outcome.failed:
            raise NoAnswer(outcome.text, frame)
        return self._with_stderr(frame, outcome) if outcome.stderr else outcome.text

    def _with_stderr(self, frame: Frame, outcome: Outcome) -> str:
        """Show the stderr of code that has succeeded, and return the code's answer.

        In a pipeline, a command that fails leaves no other trace. Raises NoAnswer.
        """
        instruction, stderr = frame.instruction, shorten(outcome.stderr, _STDERR_SHOWN)
        is_empty = not outcome.text.strip()
        if is_empty and frame.role == "insert":
            raise NoAnswer(f"it printed nothing but this, on stderr:\n{stderr}", frame)
        is_suspect = is_empty if frame.role == "verify" else frame.role != "root"
        self._show_stderr(instruction.name, outcome.stderr, is_suspect)
        if is_empty and frame.role == "call" and not instruction.has_checked_answer:
            return f"[stderr]\n{stderr}"
        return outcome.text

    def _show_stderr(self, name: str, stderr: str, is_suspect: bool) -> None:
        text = f"`{name}` wrote to stderr: {shorten(stderr, _STDERR_SHOWN)}"
        self._emit(events.Notice(text, warning=is_suspect))

    async def recall(
        self, frame: Frame, prose: Prose, values: Mapping[str, str], body: str, input: str | None
    ) -> tuple[str, ...] | None:
        """Search the collection of any `## memory:` line for the input, or else for the body."""
        if not (collection := fill(prose.memory or (), values).strip()):
            return None
        inserted = values[INPUT] if frame.instruction.inserts_input() else None
        query = shorten(self._ports.mask(input or inserted or body), LONGEST_QUERY)
        step = Step(frame.next_path(), "recall", collection)
        hits = await self.take(step, lambda: self._ports.memory.recall(collection, query))
        self._emit(events.Recalled(step.path, collection, hits))
        for hit in hits:
            if hit.is_too_long:
                text = f"memory {hit.number} of `{collection}` is too long to be shown whole"
                self._emit(events.Notice(text, kind="unread"))
        return tuple(hit.for_model() for hit in hits)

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


async def _never() -> NoReturn:
    raise AssertionError("a stand-in is never performed")

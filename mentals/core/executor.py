"""The executor: a deterministic function of the program, the input and each step's result.

Turns are a loop, and only a call to another instruction recurses.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.branches import in_own_task, together
from mentals.core.callables import Callables, input_of
from mentals.core.consent import check_names
from mentals.core.context import Context, State
from mentals.core.frame import Frame, NoAnswer, Rejected, Role, Unknown
from mentals.core.limits import Patience
from mentals.core.offers import Offers, offer_to
from mentals.core.overlap import Overlap
from mentals.core.ports import Briefing, Ports, Tool, World
from mentals.core.steps import Steps
from mentals.core.turns import Call, Flaw, Input, Part, Result
from mentals.errors import AgentFailed
from mentals.lang.output import conforming
from mentals.lang.program import INPUT, Instruction, Program, Values, fill, inserts
from mentals.lang.sources import MAIN
from mentals.text import one_line, shorten, tidy_answer


@dataclass
class Executor:
    """Runs one program once."""

    program: Program
    values: Values  # the variables, and the run's input
    ports: Ports
    limits: Limits
    emit: events.Emit
    state: State = field(default_factory=State)
    briefing: Briefing = field(default_factory=Briefing)
    confirm: bool = False  # ask before each call with effects

    def __post_init__(self) -> None:
        self.steps = Steps(self.ports, self.limits, self.state.notes, self.emit, self.confirm)
        self.stopped_in: Frame | None = None
        self.offers: Offers = {}
        for excerpt in self.state.excerpts():  # a thread's earlier runs have had their warnings
            self.ports.reads.add(replace(excerpt, is_cut=False))

    async def run(self, look: Callable[[], Awaitable[World]]) -> str:
        await self.steps.look(look, self.ports.mask(self.briefing.rules))
        listed = await self.steps.list_tools(self.program.servers())
        self.offers = {it.key: offer_to(it, self.ports, listed) for it in self.program.reachable()}
        self._overlap = Overlap(self.program, self.offers, self.emit)
        if listed:  # a wrong name shows before anything is spent
            check_names(self.program, self.offers, self.emit)
        root = Frame(self.program.root, None, (1,), self.values[MAIN][INPUT] or None, "root")
        try:
            answer = await self.call(root)
        except NoAnswer as failure:
            self.stopped_in = failure.frame
            raise AgentFailed(failure.reason) from None
        self.steps.warn_of_unread()
        return tidy_answer(answer)

    async def call(self, frame: Frame) -> str:
        """Raises NoAnswer, or within a check Rejected. Any other error ends the run."""
        it = frame.instruction
        shown = None if frame.role == "root" and inserts(it.body, INPUT) else frame.input
        try:
            self.steps.budget.allow_depth(frame.depth)
            self.emit(events.Entered(frame.path, it.name, shown))
            arguments = {INPUT: frame.input, **it.named_values(self._values(frame))}
            if refusal := await self.steps.refusal(it, arguments, frame.parent, frame.path):
                raise NoAnswer(refusal, frame)
            answer = await (
                self._converse(frame, shown) if it.asks_a_model else self._execute(frame)
            )
        except (NoAnswer, Rejected) as failure:
            if isinstance(failure, Rejected) and frame.keeps_context():
                self.state.contexts.pop(it.key, None)  # it ends in a call that has no result
            self.emit(events.Failed(frame.path, it.name, failure.reason))
            raise
        except BaseException:
            self.stopped_in = self.stopped_in or frame
            raise
        self.emit(events.Returned(frame.path, it.name, answer))
        return answer

    async def _execute(self, frame: Frame) -> str:
        it = frame.instruction
        if it.skill is not None:
            return f"The skill's folder is {self.program.folder_of(it)}\n\n{it.skill}"
        if not (it.output or it.check):
            return await self.steps.execute(frame, self._values(frame), frame.role != "call")
        answer = await self._judged(frame, await self.steps.execute(frame, self._values(frame)))
        if isinstance(answer, Flaw):
            raise NoAnswer(str(answer), frame)
        if frame.role == "call" and len(answer) > self.limits.tool_output:
            self.steps.warn_of_cut(it.name)
            return shorten(answer, self.limits.tool_output)
        return answer

    async def _converse(self, frame: Frame, input: str | None) -> str:
        it, values = frame.instruction, self._values(frame)
        patience = Patience(frame, self.limits.max_rejections)
        callables = Callables(it, self.program, self.offers, self.values, self._overlap)
        callables.signatures = self.ports.mask(callables.signatures)
        body = self.ports.mask(fill(it.body, {**values, **await self._inserted(frame)}))
        recalled = await self.steps.recall(frame, values, body, input)
        context = self.state.context_of(it.key) if frame.keeps_context() else Context()
        files = self.briefing.attachments if frame.role == "root" else ()
        parts = context.enter(body, Input(input, fill(it.input or (), values), recalled, files))
        task = self.ports.mask(f"{input or ''}\n{body}")
        while True:
            reply = await self.steps.ask(frame, callables, context, parts, task, patience)
            ending = reply.flaw if reply.answer is None else await self._judged(frame, reply.answer)
            if isinstance(ending, str):
                return ending
            if ending is None:
                parts, usable = await self._results(frame, callables, reply.calls)
            else:
                self.emit(events.Refused(frame.next_path(), str(ending)))
                parts, usable = [ending], False
            patience.see(reply, usable, ending)

    def _values(self, frame: Frame) -> Mapping[str, str]:
        return self.values[frame.instruction.key.file]

    async def _inserted(self, frame: Frame) -> dict[str, str]:
        """The output of each code instruction that the body inserts."""
        outputs = {}
        for use in frame.instruction.insertions:
            if use.target not in outputs:
                try:
                    code = self.program.target(use)
                    outputs[use.target] = await self._enter(frame, code, frame.input, "insert")
                except NoAnswer as failure:
                    reason = f"inserting `{use.name}` failed:\n{failure.reason}"
                    raise NoAnswer(reason, failure.frame) from None
        return {use.name: outputs[use.target] for use in frame.instruction.insertions}

    async def _judged(self, frame: Frame, answer: str) -> str | Flaw:
        """The answer as its caller gets it, or why it does not count."""
        it = frame.instruction
        try:
            answer = conforming(answer, it.output) if it.output else answer
        except ValueError as fault:
            return Flaw("invalid", str(fault))
        if it.check:
            try:
                await self._enter(frame, self.program.target(it.check), answer, "check")
            except (NoAnswer, Rejected) as failure:
                return Flaw("rejected", f"`{it.check.name}`:\n{failure.reason}")
        return answer

    async def _enter(self, frame: Frame, it: Instruction, input: str | None, role: Role) -> str:
        return await in_own_task(self.call(Frame(it, frame, frame.next_path(), input, role)))

    async def _results(
        self, frame: Frame, callables: Callables, calls: Sequence[Call]
    ) -> tuple[list[Part], bool]:
        """The next prompt, in call order, and whether the reply was of any use."""
        targets = [callables.find(call) for call in calls]
        results: list[Result] = []
        for wave in self._overlap.waves(frame, targets):
            branches = {
                (path := frame.next_path()): partial(
                    self._answer, frame, path, calls[i], targets[i]
                )
                for i in wave
            }
            results += await together(branches, self.limits.concurrency, self.ports.journal)
        again = [Input(text) for r in results if r.again and (text := input_of(r.call))]
        return [*results, *again], not results or not all(result.flaw for result in results)

    async def _answer(
        self, frame: Frame, path: events.Path, call: Call, target: Instruction | Tool | Flaw
    ) -> Result:
        if isinstance(target, Flaw):
            self.emit(events.Refused(path, str(target)))
            return Result(call, failed=True, flaw=target)
        if isinstance(target, Tool):
            return await self.steps.use(frame, path, target, call)
        if target is frame.instruction:
            self.emit(events.Called(path, target.name, call.arguments))
            self.emit(events.Finished(path, target.name, "", failed=False))
            return Result(call, again=True)
        try:
            callee = Frame(target, frame, path, input_of(call), "call")
            return Result(call, await in_own_task(self.call(callee)))
        except NoAnswer as failure:
            if isinstance(failure, Unknown):
                return Result(call, failure.reason)
            # A program's output ends with the cause and the exit status.
            cause = one_line(" ".join(failure.reason.strip().split("\n")[-2:]), 300)
            text = f"`{target.name}` failed, and `{frame.instruction.name}` went on: {cause}"
            self.emit(events.Notice(text, kind="failed_call"))
            return Result(call, failure.reason, failed=True)

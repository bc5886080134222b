"""The executor is a deterministic function of the program, the input and each step's result.

An instruction's turns with the model are a loop, and only a call to another instruction recurses.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mentals.base.errors import AgentFailed
from mentals.base.text import one_line, shorten, strip_answer
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.approvals import check_confirmed_names
from mentals.core.branches import in_own_task, run_branches
from mentals.core.callables import Callables, input_of
from mentals.core.context import Context, State
from mentals.core.frame import Frame, NoAnswer, Rejected, Role, Skipped, UnknownOutcome
from mentals.core.handover import Repeats, add_calls
from mentals.core.limits import StallDetector
from mentals.core.parallel import ParallelPlanner
from mentals.core.plan_choice import task_to_plan
from mentals.core.ports import Denied, Environment, ExtraInputs, Ports, Tool
from mentals.core.steps import Steps
from mentals.core.tool_bindings import ToolBindings, bind_tools
from mentals.core.turns import Call, Flaw, Input, Part, Reply, Result
from mentals.lang.instruction import INPUT, Code, Flow, Instruction, Prose, Skill, Use, fill
from mentals.lang.output import bare_answer_as_json, validate_answer
from mentals.lang.program import Program, Values
from mentals.lang.sources import MAIN

if TYPE_CHECKING:
    from mentals.core.flow_runner import FlowRunner


@dataclass(kw_only=True)
class Executor:
    """Runs one program once."""

    program: Program
    values: Values  # the variables, and the run's input
    ports: Ports
    limits: Limits
    emit: events.Emit
    state: State
    extras: ExtraInputs
    confirm: bool = False  # ask before each call with effects

    def __post_init__(self) -> None:
        self.steps = Steps(
            self.program, self.ports, self.limits, self.state.notes, self.emit, self.confirm
        )
        self.stopped_in: Frame | None = None  # where the run failed or was stopped
        self.bindings: ToolBindings = {}
        for excerpt in self.state.excerpts():  # a thread's earlier runs have had their warnings
            self.ports.reads.add(replace(excerpt, is_cut=False))

    async def run(self, read_environment: Callable[[], Awaitable[Environment]]) -> str:
        """Return root's answer. Raises MentalsError."""
        await self.steps.start(read_environment, self.extras.rules)
        mcp_tools = await self.steps.list_tools(self.program.servers())
        for instruction in self.program.reachable():
            self.bindings[instruction.key] = bind_tools(instruction, self.ports, mcp_tools)
        self._planner = ParallelPlanner(self.program, self.bindings, self.emit)
        if mcp_tools:  # a wrong name shows before anything is spent
            check_confirmed_names(self.program, self.bindings, self.emit)
        async with AsyncExitStack() as self._closing:
            if self.program.flows():
                self._flows.check_calls_of_servers()
            answer = await self._call_root()
            if self.program.root.success:
                await self._flows.require_success(self.program.root, answer)
        return answer

    @cached_property
    def _flows(self) -> "FlowRunner":
        """Most runs have no flow, and so need not load its interpreter."""
        from mentals.core.flow_runner import FlowRunner

        runner = FlowRunner(
            program=self.program,
            bindings=self.bindings,
            planner=self._planner,
            steps=self.steps,
            journal=self.ports.journal,
            limits=self.limits,
            emit=self.emit,
            call_instruction=self._call,
        )
        self._closing.push_async_callback(runner.interpreter.aclose)
        return runner

    async def _call_root(self) -> str:
        input = self.values[MAIN][INPUT] or None
        root = Frame(self.program.root, None, (1,), input, "root", self.state.contexts)
        try:
            answer = await self._call(root)
        except NoAnswer as failure:
            self.stopped_in = failure.frame
            raise AgentFailed(failure.reason) from None
        self.steps.warn_of_unread()
        return strip_answer(answer)

    async def _call(self, frame: Frame) -> str:
        """Run one instruction, and return its answer.

        Raises NoAnswer, or within a verifier Rejected. Any other error ends the run.
        """
        instruction, path, is_entered = frame.instruction, frame.path, False
        # An input that the body inserts is not sent a second time.
        input = None if frame.role == "root" and instruction.inserts_input() else frame.input
        try:
            self.steps.budget.check_depth(frame.depth)
            is_entered = True
            shown = _shown_input(instruction, input)
            self.emit(events.Entered(path, instruction.name, shown, instruction.is_compiled))
            answer = await self._run_body(frame, input)
        except (NoAnswer, Rejected) as failure:
            if isinstance(failure, Rejected) and frame.keeps_context():
                frame.contexts.pop(instruction.key, None)  # its last call has no result
            self.emit(events.Failed(path, instruction.name, failure.reason))
            raise
        except Skipped:
            self.emit(events.Returned(path, instruction.name, ""))
            raise
        except BaseException:
            self.stopped_in = self.stopped_in or frame
            if is_entered:
                self.emit(events.Stopped(path))
            raise
        self.emit(events.Returned(path, instruction.name, answer))
        return answer

    async def _run_body(self, frame: Frame, input: str | None) -> str:
        instruction = frame.instruction
        arguments = {INPUT: frame.input, **instruction.named_values(self._values(frame))}
        decision = await self.steps.decisions.request_approval(
            instruction, arguments, frame.parent, frame.path
        )
        if isinstance(decision, Denied):
            raise NoAnswer(decision.reason, frame)
        match instruction.body:
            case Prose() as prose:
                return await self._converse(frame, prose, input)
            case Code():
                output = await self.steps.run_code(frame, self._values(frame))
                return await self._computed_answer(frame, output, instruction.has_checked_answer)
            case Flow() as flow:
                answer = await self.steps.stand_in_for(frame)
                if answer is None:
                    inserted = await self._insert(frame, (flow.prose or Prose()).insertions)
                    answer = await self._flows.run(frame, flow, {**self._values(frame), **inserted})
                return await self._computed_answer(frame, answer, is_whole=True)
            case Skill(text):
                return f"The skill's folder is {self.program.folder_of(instruction)}\n\n{text}"

    async def _computed_answer(self, frame: Frame, output: str, is_whole: bool) -> str:
        """Check the output of code or a flow, and cut it to size if a model is to read it."""
        answer = await self._check_answer(frame, output)
        if isinstance(answer, Flaw):
            raise NoAnswer(str(answer), frame)
        return self._cut_for_model(frame, answer) if is_whole else answer

    def _cut_for_model(self, frame: Frame, answer: str) -> str:
        if frame.role == "call" and len(answer) > self.limits.tool_output:
            self.steps.warn_of_cut(frame.instruction.name)
            return shorten(self.ports.mask(answer), self.limits.tool_output)
        return answer

    async def _converse(self, frame: Frame, prose: Prose, input: str | None) -> str:
        """Take turns with the model until it gives an answer that counts."""
        instruction, values, mask = frame.instruction, self._values(frame), self.ports.mask
        stall_detector = StallDetector(frame, self.limits.max_rejections)
        callables = Callables(instruction, self.program, self.bindings, self.values, self._planner)
        callables.signatures = mask(callables.signatures)
        body = mask(fill(prose.text, {**values, **await self._insert(frame, prose.insertions)}))
        recalled = await self.steps.recall(frame, prose, values, body, input)
        context = Context()
        if frame.keeps_context():
            context = frame.contexts.setdefault(instruction.key, context)
        files = self.extras.attachments if frame.role == "root" else ()
        about_input = fill(instruction.input or (), values)
        parts = context.enter(body, Input(input, about_input, recalled, files))
        topic = mask(f"{input or ''}\n{body}")
        made, answer = await self._try_plan(frame, prose, has_context=bool(context.turns))
        parts = add_calls(
            context, mask(parts), mask(made), self.limits.tool_output, prose.max_context
        )
        if answer is not None:
            context.add_prompt(parts, (), (), prose.max_context)
            context.turns.append(mask(Reply(answer, answer=answer)))
            if isinstance(checked := await self._check_answer(frame, answer), str):
                return self._cut_for_model(frame, checked)
            self.emit(events.Refused(frame.next_path(), str(checked)))
            parts = [checked]
        repeats = Repeats(made)
        while True:
            reply = await self.steps.ask_model(
                frame, callables, context, parts, topic, stall_detector
            )
            flaw = reply.flaw
            if reply.answer is not None:
                checked = await self._check_answer(frame, reply.answer)
                if isinstance(checked, str):
                    return checked
                flaw = checked
            if flaw:
                self.emit(events.Refused(frame.next_path(), str(flaw)))
                parts, is_usable = [flaw], False
            else:
                parts, is_usable = await self._make_calls(frame, callables, reply.calls, repeats)
            stall_detector.record(reply, is_usable, flaw)

    async def _try_plan(
        self, frame: Frame, prose: Prose, has_context: bool
    ) -> tuple[list[Result], str | None]:
        """Return the calls that a plan has made, and its answer if it has come to one."""
        is_told_more = self.extras.attachments or self.extras.rules or self.state.notes
        if prose.is_question or is_told_more:
            return [], None
        values = self._values(frame)
        if not (task := task_to_plan(frame, prose, self.program, values, self.ports, has_context)):
            return [], None
        from mentals.core.plan_runner import PlanRunner

        runner = PlanRunner(frame, prose, self.ports, self.steps, self._flows, self.emit)
        return await runner.run(task, values)

    def _values(self, frame: Frame) -> Mapping[str, str]:
        return self.values[frame.instruction.key.file]

    async def _insert(self, frame: Frame, insertions: Sequence[Use]) -> dict[str, str]:
        """Run each code instruction that the body inserts, and return the outputs by name."""
        outputs = {}
        for use in insertions:
            if use.target not in outputs:
                try:
                    outputs[use.target] = await self._enter(frame, use, frame.input, "insert")
                except NoAnswer as failure:
                    reason = f"inserting `{use.name}` failed:\n{failure.reason}"
                    raise NoAnswer(reason, failure.frame) from None
        return {use.name: outputs[use.target] for use in insertions}

    async def _check_answer(self, frame: Frame, answer: str) -> str | Flaw:
        """Return the answer as its caller gets it, or why its type or its verifier rejects it."""
        output, verifier = frame.instruction.output, frame.instruction.verifier
        if output and frame.instruction.is_question:
            answer = bare_answer_as_json(answer, output)
        try:
            answer = validate_answer(answer, output) if output else answer
        except ValueError as error:
            return Flaw("invalid", str(error))
        if verifier:
            try:
                await self._enter(frame, verifier, answer, "verify")
            except (NoAnswer, Rejected) as failure:
                return Flaw("rejected", f"`{verifier.name}`:\n{failure.reason}")
        return answer

    async def _enter(self, caller: Frame, use: Use, input: str | None, role: Role) -> str:
        callee = self.program.target(use)
        frame = Frame(callee, caller, caller.next_path(), input, role, caller.contexts)
        return await in_own_task(self._call(frame))

    async def _make_calls(
        self, frame: Frame, callables: Callables, calls: Sequence[Call], repeats: Repeats
    ) -> tuple[list[Part], bool]:
        """Return the parts of the next prompt, in call order, and whether any call was usable."""
        targets = [callables.find(call) for call in calls]
        results: list[Result] = []
        for group in self._planner.parallel_groups(frame, targets):
            branches = {}
            for index in group:
                path = frame.next_path()
                branches[path] = partial(
                    self._make_call, frame, path, calls[index], targets[index], repeats
                )
            results += await run_branches(branches, self.limits.concurrency, self.ports.journal)
        new_inputs = [input_of(result.call) for result in results if result.again]
        is_usable = not results or not all(result.flaw for result in results)
        return [*results, *(Input(text) for text in new_inputs if text)], is_usable

    async def _make_call(
        self,
        frame: Frame,
        path: events.Path,
        call: Call,
        target: Instruction | Tool | Flaw,
        repeats: Repeats,
    ) -> Result:
        if refusal := repeats.refusal_of(call):
            self.emit(events.Refused(path, f"the plan has made this call of `{call.name}` already"))
            return refusal
        if isinstance(target, Flaw):
            self.emit(events.Refused(path, str(target)))
            return Result(call, failed=True, flaw=target)
        if isinstance(target, Tool):
            outcome = await self.steps.call_tool(frame, path, target, call)
            return Result(
                call,
                outcome.text,
                outcome.failed,
                images=outcome.images,
                excerpt=outcome.excerpt,
                exit_status=outcome.exit_status,
            )
        if target is frame.instruction:  # it loops in the same context
            self.emit(events.Called(path, target.name, call.arguments))
            self.emit(events.Finished(path, target.name, "", failed=False))
            return Result(call, again=True)
        try:
            callee = Frame(target, frame, path, input_of(call), "call", frame.contexts)
            return Result(call, await in_own_task(self._call(callee)))
        except UnknownOutcome as failure:
            return Result(call, failure.reason)
        except NoAnswer as failure:
            # A program's output ends with the cause and the exit status.
            cause = one_line(" ".join(failure.reason.strip().split("\n")[-2:]), 300)
            text = f"`{target.name}` failed, and `{frame.instruction.name}` went on: {cause}"
            self.emit(events.Notice(text, kind="failed_call"))
            return Result(call, failure.reason, failed=True)


def _shown_input(instruction: Instruction, input: str | None) -> str | None:
    """A question has no section in the source, so its events show it along with its text."""
    if isinstance(instruction.body, Prose) and instruction.is_question:
        return "\n\n".join(filter(None, [fill(instruction.body.text, {}), input]))
    return input

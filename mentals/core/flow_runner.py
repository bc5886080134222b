"""This module runs flows. Each call that a flow makes goes through the executor's own steps."""

import math
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from mentals.base.errors import LimitReached, Unsuccessful
from mentals.base.text import one_line
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.branches import in_own_task, run_branches
from mentals.core.flow_calls import FlowCall, ToolCall, bind, bind_question
from mentals.core.flow_each import Each, Failure, Item
from mentals.core.flow_system import serve_system_call
from mentals.core.frame import Frame, NoAnswer, Skipped
from mentals.core.parallel import ParallelPlanner
from mentals.core.ports import Journal, Tool
from mentals.core.steps import Steps
from mentals.core.tool_bindings import ToolBindings
from mentals.core.turns import Call, Result
from mentals.flows import script
from mentals.flows.coverage import with_marks
from mentals.flows.interpreter import FlowError, HostCall, Interpreter, Raise
from mentals.flows.values import as_json
from mentals.lang.diagnostics import SourceError
from mentals.lang.flow import ASK, python_name
from mentals.lang.instruction import INPUT, Flow, Instruction
from mentals.lang.program import Program
from mentals.lang.success import names_for

_MOST_PRINTED = 100_000  # characters, from one call of a flow


@dataclass(kw_only=True)
class FlowRunner:
    """Runs the flows of one run, and holds them all to its limit on calls."""

    program: Program
    bindings: ToolBindings
    planner: ParallelPlanner
    steps: Steps
    journal: Journal
    limits: Limits
    emit: events.Emit
    call_instruction: Callable[[Frame], Coroutine[None, None, str]]

    def __post_init__(self) -> None:
        utc_offset = self.steps.environment.utc_offset
        self.interpreter = Interpreter(self.limits, utc_offset, self.journal.computing)
        self._calls = 0

    def count_call(self) -> None:
        self._calls += 1
        if self._calls > self.limits.flow_calls:
            raise LimitReached("flow_calls", self.limits.flow_calls)

    def functions_of(self, instruction: Instruction) -> dict[str, Instruction | Tool]:
        """Return what a flow may call, by the names that Python can spell."""
        functions: dict[str, Instruction | Tool] = {}
        for use in instruction.uses:
            if use.target:
                functions[python_name(use.name)] = self.program.target(use)
            for tool in self.bindings[instruction.key].get(use, ()):
                functions.setdefault(python_name(tool.signature.name), tool)
        return functions

    def check_calls_of_servers(self) -> None:
        """Type-check the flows that use MCP tools, which are known by now. Raises SourceError."""
        for instruction in self.program.reachable():
            if isinstance(instruction.body, Flow) and any(use.server for use in instruction.uses):
                from mentals.flows.typecheck import check_flow

                callees = {
                    name: each.signature if isinstance(each, Tool) else each
                    for name, each in self.functions_of(instruction).items()
                }
                if errors := check_flow(instruction, self.program, callees):
                    raise SourceError(tuple(errors))

    async def run(self, frame: Frame, flow: Flow, values: Mapping[str, str]) -> str:
        """Return the flow's answer. Raises NoAnswer."""
        return await _RunningFlow(self, frame, flow).run(values)

    async def require_success(self, root: Instruction, answer: str) -> None:
        """Raise Unsuccessful unless root's `## success:` condition holds for the answer."""
        assert root.success is not None
        condition, values = root.success.text, names_for(answer, root.output)
        try:
            code = f"return bool({condition}\n)"
            holds = await self.interpreter.run(code, values, (), _NoHost())
        except FlowError as error:
            message = f"`{condition}` cannot be decided: {error.kind}: {error.message}"
            raise Unsuccessful(f"{root.success.position}: {message}", answer) from None
        if not holds:
            raise Unsuccessful(f"the answer is no success, as `{condition}` is false", answer)


class _NoHost:
    """A condition can call nothing."""

    def count_call(self) -> None:
        pass

    def show(self, printed: str) -> None:
        pass

    async def serve(self, call: HostCall) -> Any:
        raise Raise("NameError", f"name '{call.name}' is not defined")


class _RunningFlow:
    """Serves the calls of one call of a flow."""

    def __init__(self, runner: FlowRunner, frame: Frame, flow: Flow) -> None:
        self._runner, self._frame, self._flow = runner, frame, flow
        self.count_call = runner.count_call
        functions = runner.functions_of(frame.instruction)
        self._functions = {name: functions[name] for name in functions.keys() & flow.names}
        self._open: list[Each] = []  # the innermost is last
        self._last_failure: Failure | None = None  # it was raised in the flow
        self._line_of_failure: int | None = None  # of its call, unless `each` has put that off
        # This is the innermost item of an `each` that an exception has just left, by its message.
        self._left_item: dict[str, str] = {}
        self._printed = self._each_calls = 0

    async def run(self, values: Mapping[str, str]) -> str:
        frame, flow = self._frame, self._flow
        variables = {name: value for name, value in values.items() if name != INPUT}
        inputs = {INPUT: frame.input or "", "variables": variables}
        functions = [*self._functions, *([ASK] if flow.asks else [])]
        code = flow.text if flow.reached is None else with_marks(flow.text)
        try:
            value = await self._runner.interpreter.run(code, inputs, functions, self)
        except FlowError as error:
            raise self._no_answer(error) from None
        frame.line = None
        if frame.role == "verify" and value is False:
            raise NoAnswer("it returned False", frame)
        output = frame.instruction.output
        if isinstance(value, str) and (output is None or output.is_structured):
            return value
        if isinstance(value, float) and output is None and math.isfinite(value):
            return f"{value:.15g}"  # so that a sum of prices is 7 or 0.3, as a person writes it
        try:
            return "" if value is None and output is None else as_json(value)
        except ValueError as error:
            message = f"`{frame.instruction.name}` returned what is not JSON: {error}"
            raise NoAnswer(message, frame) from None

    def _no_answer(self, error: FlowError) -> NoAnswer:
        frame, failure = self._frame, self._last_failure
        if failure and (error.kind, error.message) != ("RuntimeError", failure.message):
            failure = None
        # Monty forgets an exception's line at each `finally` or `except` that it passes.
        line = self._line_of_failure if failure and self._line_of_failure else error.line
        frame.line = self._flow.line_in_file(line)
        if frame.role == "verify" and error.kind == "AssertionError" and error.message:
            return NoAnswer(error.message, frame)  # it is meant for the model
        if failure:
            cause, origin = failure
        else:
            cause = f"{error.kind}: {error.message}".removesuffix(": ")
            origin = frame
            if item := self._left_item.get(error.message):
                cause = f"{item}: {cause}"
        if line is None or frame.line is None:
            return NoAnswer(cause, origin)
        reason = f"{frame.instruction.file_of_body}:{frame.line}: {cause}"
        if origin is frame or not isinstance(origin.instruction.body, Flow):
            source = one_line(self._flow.text.split("\n")[line - 1], 200)
            reason += f"\nline {frame.line}: {source}"
        return NoAnswer(reason, origin)

    def show(self, printed: str) -> None:
        if self._flow.reached is not None:  # the flow of a trial has no `print` of its own
            self._flow.reached.update(int(word) for word in printed.split() if word.isdecimal())
        elif self._printed <= _MOST_PRINTED:
            self._printed += len(printed)
            more = "\n(what it prints from here on is left out)"
            text = printed + (more if self._printed > _MOST_PRINTED else "")
            name = self._frame.instruction.name
            self._runner.emit(events.Notice(f"`{name}` printed: {text}", warning=False))

    async def serve(self, call: HostCall) -> Any:
        if call.name in script.MARKERS and call.line is None:
            return await self._follow_each(call)
        self.count_call()
        self._frame.line = self._flow.line_in_file(call.line)
        self._left_item.clear()
        if call.is_system:
            return await serve_system_call(call, self._frame, self._runner.steps)
        if call.name in self._functions:
            bound = bind(call, self._functions[call.name])
        elif call.name == ASK and self._flow.asks:
            bound = bind_question(call, self._frame.instruction, self._flow)
        else:
            raise Raise("NameError", f"name '{call.name}' is not defined")
        return await self._call_or_defer(bound, call.is_whole_item, call.line)

    async def _call_or_defer(self, call: FlowCall, is_whole_item: bool, line: int | None) -> Any:
        """Make the call, or put it off to overlap with those of the next items of an `each`."""
        can_overlap = partial(self._runner.planner.items_can_overlap, self._frame, call.target)
        for each in self._open:
            if each.deferred and not can_overlap(each.deferred[-1][1].target):
                await self._make_deferred_calls(each)
            if each.failure:
                raise self._raised(each.failure)
        item = self._open[-1].item if self._open else None
        if item and is_whole_item and can_overlap(call.target):
            self._open[-1].deferred.append((item, call))
            return None
        result = await self._call(call, self._frame.next_path(), item)
        if isinstance(result, Failure):
            raise self._raised(result, line)
        return result

    async def _follow_each(self, call: HostCall) -> Any:
        """Follow the steps of the `each` that the script's prelude defines."""
        if call.name == script.BEGIN_EACH:
            self.count_call()
            outer = self._open[-1].item if self._open else None
            self._each_calls += 1
            self._open.append(Each(self._each_calls, call.args[0], outer.place if outer else ()))
            return None
        if call.name == script.BEGIN_ITEM:
            self._left_item.clear()
            return self._open[-1].begin_item(call.args[0])
        each = self._open.pop()
        await self._make_deferred_calls(each)
        label = each.item.label if each.item else ""
        if call.name == script.LEAVE_EACH:
            self._left_item.setdefault(call.args[0], label)
            return None
        if each.failure:
            raise self._raised(each.failure)
        if (message := call.args[0]) is not None:
            last = self._last_failure
            origin, line = self._frame, None
            if last and last.message == message:
                origin, line = last.frame, self._line_of_failure
            raise self._raised(Failure(f"{label}: {message}", origin), line)
        return each.results

    async def _make_deferred_calls(self, each: Each) -> None:
        """All of them are made even if one fails, or the journal would depend on their timing."""
        deferred, each.deferred = each.deferred, []
        branches = {}
        for item, call in deferred:
            path = self._frame.next_path()
            branches[path] = partial(self._call, call, path, item)
        width, journal = self._runner.limits.concurrency, self._runner.journal
        results = await run_branches(branches, width, journal)
        for (item, _), result in zip(deferred, results, strict=True):
            each.add_result(item, result)

    async def _call(self, call: FlowCall, path: events.Path, item: Item | None) -> Any:
        """Return the call's value, or a `Failure`."""
        contexts = item.contexts if item else self._frame.contexts
        if item:
            self._runner.emit(events.Iterating(path, item.place))
        if isinstance(call, ToolCall):
            steps, name = self._runner.steps, call.call.name
            outcome = await steps.call_tool(self._frame, path, call.target, call.call)
            self._note_for_plan(Result(call.call, outcome.text, outcome.failed))
            if outcome.failed:
                return Failure(f"`{name}` failed: {outcome.text}", self._frame)
            return call.value_of(outcome)
        callee = Frame(call.target, self._frame, path, call.input, "flow_call", contexts)
        made = Call(call.target.name, {} if call.input is None else {INPUT: call.input})
        try:
            answer = await in_own_task(self._runner.call_instruction(callee))
        except Skipped:
            return None if call.target.output else ""
        except NoAnswer as failure:
            self._note_for_plan(Result(made, failure.reason, failed=True))
            return Failure(f"`{call.target.name}` failed: {failure.reason}", failure.frame)
        if not call.target.is_question:
            self._note_for_plan(Result(made, answer))
        return call.value_of(answer)

    def _note_for_plan(self, result: Result) -> None:
        if self._frame.calls_of_plan is not None:
            self._frame.calls_of_plan.append(result)

    def _raised(self, failure: Failure, line: int | None = None) -> Raise:
        self._last_failure, self._line_of_failure = failure, line
        return Raise("RuntimeError", failure.message)

"""This module has a call planned, and runs the plan as a flow."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from mentals.base.signatures import native_signatures
from mentals.base.text import one_line
from mentals.core import events
from mentals.core.approvals import needs_approval
from mentals.core.flow_runner import FlowRunner
from mentals.core.frame import Frame, NoAnswer
from mentals.core.plans import Continuation, Plan, PlanningAids, PlanTask
from mentals.core.ports import Ports, Request, Step
from mentals.core.steps import Steps
from mentals.core.turns import Result, Turn, Usage
from mentals.lang.flow import parse_python
from mentals.lang.instruction import Flow, Prose, model_directives

_REFUSAL = (
    "the model has no plan for it that can be trusted, so none of it was done: {fault}\n"
    "Reword it, or compile it with a stronger model. "
    "With MENTALS_PLAN=false it goes step by step, unchecked."
)


@dataclass
class PlanRunner:
    """Plans and runs one call of an instruction."""

    frame: Frame
    prose: Prose
    ports: Ports
    steps: Steps
    flows: FlowRunner
    emit: events.Emit

    def __post_init__(self) -> None:
        self._path = self.frame.next_path()
        self._spent = Usage()  # in this attempt
        self._seen: dict[tuple[str, ...], str | None] = {}

    async def run(
        self, task: PlanTask, values: Mapping[str, str]
    ) -> tuple[list[Result], str | None]:
        """Return the calls that were made, and the answer unless the call must go on.

        Raises NoAnswer if the call is refused.
        """
        frame, name = self.frame, self.frame.instruction.name
        plan = await self.steps.take(Step(self._path, "plan", name), lambda: self._plan(task))
        self.steps.budget.settle(self._path, plan.usage - self._spent)
        self.emit(
            events.Planned(self._path, name, plan.script, plan.fault, plan.usage, self.prose.model)
        )
        if plan.is_refused:
            raise NoAnswer(_REFUSAL.format(fault=plan.fault), frame)
        if not plan.flow:
            return [], None
        names = (
            node.id for node in ast.walk(parse_python(plan.flow)) if isinstance(node, ast.Name)
        )
        flow = Flow(plan.flow, names=frozenset(names), **model_directives(self.prose))
        made: list[Result] = []
        frame.calls_of_plan = made
        try:
            return made, await self.flows.run(frame, flow, values)
        except NoAnswer as failure:
            cause = one_line(failure.reason, 300)
            self.emit(
                events.Notice(f"the plan of `{name}` broke, so it goes on step by step: {cause}")
            )
            return made, None
        finally:
            frame.calls_of_plan = None

    async def _plan(self, task: PlanTask) -> Plan:
        assert self.ports.planner is not None
        aids = PlanningAids(self._look, self._continue, self._reject, self.flows.interpreter)
        plan = await self.ports.planner.plan(task, aids)
        # However many requests it takes, a plan counts as one reply.
        return replace(plan, usage=replace(self._spent, steps=int(self._spent != Usage())))

    async def _look(self, tool: str, *arguments: str) -> str | None:
        signature = native_signatures()[tool]
        is_allowed = any(use.name == tool for use in self.frame.instruction.uses)
        if not is_allowed or needs_approval(signature, self.frame, always=False):
            return None
        if (key := (tool, *arguments)) not in self._seen:
            names = (each.name for each in signature.parameters)
            given = dict(zip(names, arguments, strict=False))
            outcome = await self.ports.tools[tool].call(given, True)
            self._seen[key] = None if outcome.failed else outcome.text
        return self._seen[key]

    async def _continue(
        self, turns: tuple[Turn, ...], continuation: Continuation, temperature: float
    ) -> str | None:
        await self.steps.budget.admit(self._path)
        if self._spent == Usage():
            self.emit(events.Asking(self._path))
        instruction = self.frame.instruction
        request = Request(
            path=self._path,
            instruction=instruction.name,
            callables=(),
            turns=turns,
            environment=self.steps.environment,
            model=self.prose.model,
            temperature=temperature,
            continuation=continuation,
        )
        reply = await self.ports.model.reply(request, self._emit_progress)
        used = replace(reply.usage, steps=0)
        self.steps.budget.settle(self._path, used)
        self._spent += used
        if reply.answer:
            self.emit(events.Streamed(self._path, f"{reply.answer}\n"))
        return reply.answer

    def _emit_progress(self, event: events.Event) -> None:
        """Leave out the streamed text, which repeats the reply's start each time."""
        if not isinstance(event, events.Streamed):
            self.emit(event)

    def _reject(self, reason: str) -> None:
        self.emit(events.Refused((*self._path[:-1], 0), reason))

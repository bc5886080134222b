"""This module decides whether a call is planned, or goes step by step from the start."""

from collections.abc import Mapping

from mentals.base.signatures import native_signatures
from mentals.core.frame import Frame
from mentals.core.plans import PlanTask
from mentals.core.ports import Ports, Step
from mentals.lang.flow import python_name
from mentals.lang.instruction import INPUT, Prose, fill
from mentals.lang.program import Program


def task_to_plan(
    frame: Frame,
    prose: Prose,
    program: Program,
    values: Mapping[str, str],
    ports: Ports,
    has_context: bool,
) -> PlanTask | None:
    """A journal or a recording that has the call's first step decides, whatever the settings."""
    instruction = frame.instruction
    step = Step((*frame.path, frame.steps + 1), "plan", instruction.name)
    kind = ports.journal.recorded_kind(step.path)
    if kind not in (None, "plan") or not (kind or ports.planner):
        return None
    variables = {name: value for name, value in values.items() if name != INPUT}
    uses = instruction.uses
    task = PlanTask(
        instruction=instruction,
        text=ports.mask(fill(prose.text, variables)),
        input=frame.input,
        tools=frozenset(use.name for use in uses if not use.target),
        helpers={python_name(use.name): program.target(use) for use in uses if use.target},
        has_context=has_context,
    )
    if kind:
        return task
    is_stood_in_for = ports.journal.stands_in(step)
    if is_stood_in_for or _needs_a_reader(frame, prose, task) or not _has_native_tools(task, ports):
        return None
    return task if ports.planner and ports.planner.suits(task) else None


def _needs_a_reader(frame: Frame, prose: Prose, task: PlanTask) -> bool:
    """Tell whether the call relies on text that a plan is not shown, or on calling itself."""
    instruction = frame.instruction
    has_other_input = frame.role != "root" and instruction.inserts_input()
    calls_itself = any(each is instruction for each in task.helpers.values())
    # A verifier has rules of its own, and a later message in a thread may refer to anything.
    is_special = frame.role == "verify" or (frame.role == "root" and task.has_context)
    return bool(prose.memory or prose.insertions or has_other_input or calls_itself or is_special)


def _has_native_tools(task: PlanTask, ports: Ports) -> bool:
    """A Python function may have taken a tool's name, and could do anything."""
    native = native_signatures()
    return all(
        name in native and ports.tools[name].signature is native[name] for name in task.tools
    )

"""This module decides which calls may run at the same time, from all that each can reach."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mentals.base.signatures import FAIL
from mentals.core.events import Emit, Notice
from mentals.core.frame import Frame
from mentals.core.ports import Tool
from mentals.core.tool_bindings import ToolBindings
from mentals.core.turns import Flaw
from mentals.lang.instruction import Code, Instruction, Key
from mentals.lang.program import Program


@dataclass
class Footprint:
    """What a call could touch, itself or through anything that it calls."""

    kept_contexts: set[Key] = field(default_factory=set)
    has_effects: bool = False
    has_parallel_effects: bool = False  # these lie below a `## parallel: true`
    serial_tool: str = ""  # a tool whose calls keep their order, whatever the author allows
    can_fail_run: bool = False

    def add_effects(self, is_parallel: bool) -> None:
        self.has_effects = self.has_effects or not is_parallel
        self.has_parallel_effects = self.has_parallel_effects or is_parallel

    def add_tool(self, tool: Tool, is_parallel: bool = False) -> None:
        name, overlaps = tool.signature.name, tool.signature.overlaps
        if overlaps != "always":
            self.add_effects(is_parallel)
        if overlaps == "never":
            self.serial_tool = self.serial_tool or name
        self.can_fail_run = self.can_fail_run or name == FAIL


class ParallelPlanner:
    """Divides calls into groups whose results cannot depend on the order of completion."""

    def __init__(self, program: Program, bindings: ToolBindings, emit: Emit) -> None:
        self._program, self._bindings, self._emit = program, bindings, emit
        self._footprints: dict[Key, Footprint] = {}
        self._explained: set[Key] = set()

    def parallel_groups(
        self, frame: Frame, targets: Sequence[Instruction | Tool | Flaw]
    ) -> Iterator[range]:
        """Yield the indexes of each group of consecutive calls that may overlap."""
        if len(targets) < 2:
            yield range(len(targets))
            return
        # An instruction that is on the stack gets a fresh context when it is called again.
        on_stack = {frame.instruction.key, *(each.key for each in frame.callers())}
        start, contexts_in_use, last = 0, set[Key](), None
        for index, target in enumerate(targets):
            this = Footprint() if target is frame.instruction else self._footprint(target)
            if last and (cause := self._obstacle(frame, last, this, contexts_in_use)):
                self._explain(frame.instruction, cause)
                yield range(start, index)
                start, contexts_in_use = index, set()
            contexts_in_use |= this.kept_contexts - on_stack
            last = this
        yield range(start, len(targets))

    def can_overlap_itself(self, instruction: Instruction) -> bool:
        """Tell whether two calls of the instruction may overlap, wherever they are made."""
        if instruction.keeps_context:
            return False
        footprint = self._footprint(instruction)
        return not (footprint.kept_contexts or footprint.serial_tool or footprint.has_effects)

    def items_can_overlap(
        self, frame: Frame, first: Instruction | Tool, second: Instruction | Tool
    ) -> bool:
        """Tell whether two calls may overlap that belong to different items of an `each`."""
        cause = self._obstacle(frame, self._footprint(first), self._footprint(second), set())
        if cause:
            self._explain(frame.instruction, cause)
        return not cause

    def _obstacle(self, frame: Frame, last: Footprint, this: Footprint, in_use: set[Key]) -> str:
        """Return why a call must wait for the one before it, or "" if it need not."""
        if tool := last.serial_tool or this.serial_tool:
            return f"one can reach `{tool}`"
        if (last.can_fail_run or this.can_fail_run) and frame.is_verifying():
            return f"one can reach `{FAIL}` within a check"  # the run outlives that `fail`
        if shared := this.kept_contexts & in_use:
            return f"`{self._program.instructions[min(shared)].name}` keeps its context"
        could_conflict = last.has_effects or this.has_effects
        could_conflict = could_conflict or last.has_parallel_effects != this.has_parallel_effects
        return "they have effects" if could_conflict and not frame.instruction.parallel else ""

    def _explain(self, caller: Instruction, cause: str) -> None:
        if caller.parallel and caller.key not in self._explained:
            self._explained.add(caller.key)
            self._emit(Notice(f"calls of `{caller.name}` run in turn: {cause}", warning=False))

    def _footprint(self, target: Instruction | Tool | Flaw) -> Footprint:
        if isinstance(target, Instruction) and not target.is_question:
            if target.key not in self._footprints:
                self._footprints[target.key] = self._walk(target)
            return self._footprints[target.key]
        footprint = Footprint()
        if isinstance(target, Tool):
            footprint.add_tool(target)
        return footprint

    def _walk(self, start: Instruction) -> Footprint:
        footprint = Footprint()
        pending = [(start.key, start.parallel, False)]
        seen = set(pending)
        for key, is_parallel, is_verifying in pending:
            instruction = self._program.instructions[key]
            if instruction.keeps_context:
                footprint.kept_contexts.add(key)
            if isinstance(instruction.body, Code):
                footprint.add_effects(is_parallel)
            for use in instruction.edges():
                if use.target:
                    below_parallel = is_parallel or self._program.target(use).parallel
                    visit = use.target, below_parallel, is_verifying or use is instruction.verifier
                    if visit not in seen:
                        seen.add(visit)
                        pending.append(visit)
                elif not (is_verifying and use.name == FAIL):  # there it only rejects an answer
                    for tool in self._bindings[key][use]:
                        footprint.add_tool(tool, is_parallel)
        return footprint

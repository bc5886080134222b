"""Which calls of one reply may run at the same time, judged by all that each can reach."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from mentals.base.signatures import FAIL
from mentals.core.events import Emit, Notice
from mentals.core.frame import Frame
from mentals.core.ports import Tool
from mentals.core.tool_bindings import ToolBindings
from mentals.core.turns import Flaw
from mentals.lang.program import Code, Instruction, Key, Program


class Reach(NamedTuple):
    contexts: frozenset[Key] = frozenset()  # the kept ones
    # "allowed": each lies under a `## parallel: true`.
    effects: Literal["none", "allowed", "some"] = "none"
    alone: str = ""  # a tool whose calls keep their order, whatever the author allows
    fails: bool = False


class ParallelPlanner:
    def __init__(self, program: Program, bindings: ToolBindings, emit: Emit) -> None:
        self._program, self._bindings, self._emit = program, bindings, emit
        self._known: dict[Key, Reach] = {}
        self._explained: set[Key] = set()

    def parallel_groups(
        self, frame: Frame, targets: Sequence[Instruction | Tool | Flaw]
    ) -> Iterator[range]:
        """The calls by their index, cut into waves that may overlap."""
        if len(targets) < 2:
            yield range(len(targets))
            return
        fresh = {frame.instruction.key, *(each.key for each in frame.callers())}
        start, held, last = 0, set[Key](), None
        for index, target in enumerate(targets):
            reach = Reach() if target is frame.instruction else self._reach(target)
            if last is not None and (cause := self._obstacle(frame, last, reach, held)):
                self._explain(frame.instruction, cause)
                yield range(start, index)
                start, held = index, set()
            held |= reach.contexts - fresh
            last = reach
        yield range(start, len(targets))

    def repeats(self, it: Instruction) -> bool:
        """Whether two calls of it may overlap, wherever they are made."""
        if it.keeps_context:
            return False
        reach = self._reach(it)
        return not (reach.contexts or reach.alone or reach.effects == "some")

    def _obstacle(self, frame: Frame, last: Reach, reach: Reach, held: set[Key]) -> str:
        if tool := last.alone or reach.alone:
            return f"one can reach `{tool}`"
        if (last.fails or reach.fails) and frame.is_verifying():  # the run outlives that `fail`
            return f"one can reach `{FAIL}` within a check"
        if shared := reach.contexts & held:
            return f"`{self._program.instructions[min(shared)].name}` keeps its context"
        is_safe = last.effects == reach.effects != "some"
        return "" if is_safe or frame.instruction.parallel else "they have effects"

    def _explain(self, caller: Instruction, cause: str) -> None:
        if caller.parallel and caller.key not in self._explained:
            self._explained.add(caller.key)
            self._emit(Notice(f"calls of `{caller.name}` run in turn: {cause}", warning=False))

    def _reach(self, target: Instruction | Tool | Flaw) -> Reach:
        if isinstance(target, Flaw):
            return Reach()
        if isinstance(target, Tool):
            name, overlaps = target.signature.name, target.signature.overlaps
            alone = name if overlaps == "never" else ""
            return Reach(
                frozenset(), "none" if overlaps == "always" else "some", alone, name == FAIL
            )
        if target.key not in self._known:
            self._known[target.key] = self._walk(target)
        return self._known[target.key]

    def _walk(self, start: Instruction) -> Reach:
        contexts, effects, alone, fails = set(), set(), "", False
        pending = [(start.key, start.parallel, False)]
        seen = set(pending)
        for key, allowed, checking in pending:
            it = self._program.instructions[key]
            contexts |= {key} if it.keeps_context else set()
            effects |= {allowed} if isinstance(it.body, Code) else set()
            tools = self._bindings[key]
            for use in it.edges():
                if use.target:
                    parallel = allowed or self._program.target(use).parallel
                    if (
                        place := (use.target, parallel, checking or use is it.verifier)
                    ) not in seen:
                        seen.add(place)
                        pending.append(place)
                elif not (checking and use.name == FAIL):  # that only rejects an answer
                    for tool in map(self._reach, tools[use]):
                        effects |= {allowed} if tool.effects == "some" else set()
                        alone, fails = alone or tool.alone, fails or tool.fails
        kind = "some" if False in effects else "allowed" if effects else "none"
        return Reach(frozenset(contexts), kind, alone, fails)  # type: ignore[arg-type]

"""What each instruction can call, directly or through others, from one walk of the graph."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from mentals.lang.names import fold
from mentals.lang.program import Instruction, Key, Use

_Label = tuple[str, str]  # a kind and a name
_ANY_SERVER: _Label = ("server", "")


class Reach:
    """Answers questions about all that lies below an instruction.

    The instructions of a cycle share one set of labels. A set is an integer with a bit for
    each label, which keeps the sets of a long chain small and quick to join.
    """

    def __init__(self, instructions: Mapping[Key, Instruction]) -> None:
        self._instructions = instructions
        self._bits: dict[_Label, int] = {}

    def has_name(self, start: Key, name: str) -> bool:
        """Tell whether a tool or an instruction of that name can be called."""
        return self._has(start, ("name", fold(name)))

    def has_tool(self, start: Key, name: str) -> bool:
        return self._has(start, ("tool", name))

    def has_server(self, start: Key) -> bool:
        return self._has(start, _ANY_SERVER)

    def names(self, start: Key) -> Iterator[str]:
        for kind, name in self._bits:
            if kind == "name" and self.has_name(start, name):
                yield name

    def _has(self, start: Key, label: _Label) -> bool:
        below = self._below[start]
        return label in self._bits and bool(below >> self._bits[label] & 1)

    @cached_property
    def _below(self) -> dict[Key, int]:
        callees = {
            key: [use.target for use in it.edges() if use.target]
            for key, it in self._instructions.items()
        }
        below: dict[Key, int] = {}
        for component in reversed(_components(callees)):
            labels = 0
            for use in (use for key in component for use in self._instructions[key].edges()):
                for label in self._labels(use):
                    labels |= 1 << self._bits.setdefault(label, len(self._bits))
                if use.target:
                    labels |= below.get(use.target, 0)
            below |= dict.fromkeys(component, labels)
        return below

    def _labels(self, use: Use) -> list[_Label]:
        if use.target:
            return [("name", fold(self._instructions[use.target].name))]
        return [("name", fold(use.name)), _ANY_SERVER if use.server else ("tool", use.name)]


def _components(callees: Mapping[Key, list[Key]]) -> list[list[Key]]:
    """Return the strongly connected components, callers first, by Kosaraju's algorithm."""
    callers = defaultdict[Key, list[Key]](list)
    for key, targets in callees.items():
        for target in targets:
            callers[target].append(key)
    components, seen = [], set()
    for start in reversed(_postorder(callees)):
        if start in seen:
            continue
        component = [start]
        seen.add(start)
        for key in component:
            for caller in callers[key]:
                if caller not in seen:
                    seen.add(caller)
                    component.append(caller)
        components.append(component)
    return components


def _postorder(callees: Mapping[Key, list[Key]]) -> list[Key]:
    """Walk depth first without recursion, since a chain may be thousands long."""
    order: list[Key] = []
    seen: set[Key] = set()
    pending = [(key, False) for key in callees]
    while pending:
        key, is_finished = pending.pop()
        if is_finished:
            order.append(key)
        elif key not in seen:
            seen.add(key)
            pending.append((key, True))
            pending += [(target, False) for target in callees[key]]
    return order

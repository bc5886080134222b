"""This module finds what each instruction can call, directly or through others, in one walk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from mentals.base.signatures import FAIL
from mentals.lang.instruction import Instruction, Key, Use
from mentals.lang.names import fold

_FAIL_TOOL, _ANY_SERVER = 0, 1  # the bits that come before those of the names


class Reachability:
    """This index answers questions about all that lies below an instruction in the call graph.

    The instructions of a cycle share one set of names. A set is an integer with a bit for
    each name, which keeps the sets of a long chain small and quick to join.
    """

    def __init__(self, instructions: Mapping[Key, Instruction]) -> None:
        self._bit_of: dict[str, int] = {}
        self._below: dict[Key, int] = {}
        callees = {
            key: [use.target for use in it.edges() if use.target]
            for key, it in instructions.items()
        }
        for component in reversed(_components(callees)):
            bits = 0
            for use in (use for key in component for use in instructions[key].edges()):
                bits |= self._bits_through(use, instructions)
            self._below |= dict.fromkeys(component, bits)

    def _bits_through(self, use: Use, instructions: Mapping[Key, Instruction]) -> int:
        name = fold(instructions[use.target].name if use.target else use.name)
        bits = 1 << self._bit_of.setdefault(name, len(self._bit_of) + 2)
        if use.target:
            return bits | self._below.get(use.target, 0)
        if use.server:
            return bits | 1 << _ANY_SERVER
        return bits | 1 << _FAIL_TOOL if use.name == FAIL else bits

    def has_name(self, start: Key, name: str) -> bool:
        """Tell whether a tool or an instruction of that name can be called."""
        return fold(name) in self._bit_of and self._has(start, self._bit_of[fold(name)])

    def can_fail(self, start: Key) -> bool:
        return self._has(start, _FAIL_TOOL)

    def has_server(self, start: Key) -> bool:
        return self._has(start, _ANY_SERVER)

    def names(self, start: Key) -> Iterator[str]:
        return (name for name, bit in self._bit_of.items() if self._has(start, bit))

    def _has(self, start: Key, bit: int) -> bool:
        return bool(self._below[start] >> bit & 1)


def _components(callees: Mapping[Key, list[Key]]) -> list[list[Key]]:
    """Return the strongly connected components, callers first, by Kosaraju's algorithm."""
    callers = defaultdict[Key, list[Key]](list)
    for key, targets in callees.items():
        for target in targets:
            callers[target].append(key)
    seen: set[Key] = set()
    starts = reversed(_postorder(callees, callees, set()))
    return [_postorder([start], callers, seen) for start in starts if start not in seen]


def _postorder(starts: Iterable[Key], edges: Mapping[Key, list[Key]], seen: set[Key]) -> list[Key]:
    """Walk depth first without recursion, since a chain may be thousands long."""
    order: list[Key] = []
    pending = [(key, False) for key in starts]
    while pending:
        key, is_finished = pending.pop()
        if is_finished:
            order.append(key)
        elif key not in seen:
            seen.add(key)
            pending.append((key, True))
            pending += [(target, False) for target in edges[key]]
    return order

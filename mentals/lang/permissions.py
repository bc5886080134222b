"""This module lists what a program can reach, and the lines that grant it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from mentals.base.signatures import native_signatures
from mentals.lang.diagnostics import Position
from mentals.lang.instruction import Code, Key, Prose, fill
from mentals.lang.names import fold
from mentals.lang.program import Program

KINDS = {
    "read": "reads files",
    "write": "writes files",
    "run": "runs commands",
    "network": "reaches the network",
    "mcp": "calls MCP servers, which run outside any sandbox",
    "memory": "uses the memory",
    "user": "talks to the user",
}
_OF_ANY_PROGRAM = ("read", "write", "network")


class Link(NamedTuple):
    """A link is one line by which an instruction reaches a tool or another instruction."""

    instruction: str
    edge: str  # use, insert, verify, memory or run
    name: str
    position: Position


class Grant(NamedTuple):
    """A grant is a tool, a server or a script that root can reach, with the way to it."""

    name: str  # of a tool, a server or a code instruction
    kinds: tuple[str, ...]  # by its purpose
    chain: tuple[Link, ...]  # the shortest from root; the last link is the granting line

    @property
    def implied(self) -> tuple[str, ...]:
        """Return the further kinds of a command or a server, which can do what any program can."""
        return _OF_ANY_PROGRAM if {"run", "mcp"} & set(self.kinds) else ()


def grants(program: Program, functions: Collection[str] = ()) -> Iterator[Grant]:
    """Yield a grant for each granting line. The Python `functions` have no known kinds."""
    reached_by: dict[Key, tuple[Key, Link] | None] = {program.root.key: None}

    def chain(key: Key, last: Link) -> tuple[Link, ...]:
        links = [last]
        while step := reached_by[key]:
            key = step[0]
            links.append(step[1])
        return tuple(reversed(links))

    root = program.root
    if isinstance(root.body, Code):
        link = Link(root.name, "run", root.body.language, root.position)
        yield Grant(root.name, ("run",), (link,))
    for it in program.reachable():
        if isinstance(it.body, Prose) and it.body.memory:
            link = Link(it.name, "memory", fill(it.body.memory, {}), it.position)
            yield Grant("## memory", ("memory",), chain(it.key, link))
        for edge, use in it.named_edges():
            link = Link(it.name, edge, use.name, use.position)
            if use.target:
                reached_by.setdefault(use.target, (it.key, link))
                if isinstance(program.target(use).body, Code):
                    yield Grant(use.name, ("run",), chain(it.key, link))
            elif use.server:
                yield Grant(use.name, ("mcp",), chain(it.key, link))
            else:
                native = None if use.name in functions else native_signatures().get(use.name)
                yield Grant(use.name, tuple(native.kinds) if native else (), chain(it.key, link))


def is_named(grant: Grant, word: str) -> bool:
    """Tell whether a rule's word covers the grant. A server's name stands for all its tools."""
    name, word = fold(grant.name), fold(word)
    return name == word or name.startswith(f"{word}/") or word.startswith(f"{name}/")

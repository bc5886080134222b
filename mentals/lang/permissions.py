"""What a program can reach, and the lines that grant it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from mentals.base.signatures import native_signatures
from mentals.lang.diagnostics import Position
from mentals.lang.names import fold
from mentals.lang.program import Code, Key, Program, Prose, fill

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
    instruction: str
    edge: str  # use, insert, verify, memory or run
    name: str
    position: Position


class Grant(NamedTuple):
    name: str  # of a tool, a server or a code instruction
    kinds: tuple[str, ...]  # by its purpose
    chain: tuple[Link, ...]  # the shortest from root; the last link is the granting line

    @property
    def implied(self) -> tuple[str, ...]:
        """A command or a server can do whatever a program can."""
        return _OF_ANY_PROGRAM if {"run", "mcp"} & set(self.kinds) else ()


def grants(program: Program, functions: Collection[str] = ()) -> Iterator[Grant]:
    """One for each granting line. What a Python function does is not known."""
    reached_by: dict[Key, tuple[Key, Link] | None] = {program.root.key: None}

    def chain(key: Key, last: Link) -> tuple[Link, ...]:
        links = [last]
        while step := reached_by[key]:
            key = step[0]
            links.append(step[1])
        return tuple(reversed(links))

    root = program.root
    if isinstance(root.body, Code):
        yield Grant(
            root.name, ("run",), (Link(root.name, "run", root.body.language, root.position),)
        )
    for it in program.reachable():
        if isinstance(it.body, Prose) and it.body.memory:
            link = Link(it.name, "memory", fill(it.body.memory, {}), it.position)
            yield Grant("## memory", ("memory",), chain(it.key, link))
        for edge, use in it.named_edges():
            link = Link(it.name, edge, use.name, use.position)
            if use.target is None:
                native = None if use.name in functions else native_signatures().get(use.name)
                kinds = ("mcp",) if use.server else tuple(native.kinds) if native else ()
                yield Grant(use.name, kinds, chain(it.key, link))
                continue
            reached_by.setdefault(use.target, (it.key, link))
            if isinstance(program.target(use).body, Code):
                yield Grant(use.name, ("run",), chain(it.key, link))


def is_named(grant: Grant, word: str) -> bool:
    """A server's name stands for each of its tools, and a whole server holds any of them."""
    name, word = fold(grant.name), fold(word)
    return name == word or name.startswith(f"{word}/") or word.startswith(f"{name}/")

"""The tools that `use` lines stand for. A server's are known only once it has listed them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from mentals.base.errors import UsageError
from mentals.base.signatures import Signature
from mentals.base.text import did_you_mean, one_line
from mentals.core.ports import Ports, Tool
from mentals.lang.names import fold
from mentals.lang.program import Instruction, Key, Use
from mentals.lang.sources import parse_mcp_name

Offer = Mapping[Use, Sequence[Tool]]
ToolBindings = dict[Key, Offer]
_Listed = Mapping[str, Sequence[Signature]]  # by server


def bind_tools(it: Instruction, ports: Ports, listed: _Listed) -> Offer:
    """A server's tool has its own name, or after a clash `SERVER_name`. Raises UsageError."""
    found = {u: [ports.tools[u.name]] for u in it.uses if not u.target and not u.server}
    served: dict[tuple[str, str], tuple[Use, Signature]] = {}
    for use in (use for use in it.uses if use.server):
        found[use] = []
        for signature in _served(use, listed):
            served.setdefault((use.server, signature.name), (use, signature))
    taken = {it.key.name, fold(it.name), *(fold(u.name) for u in it.uses if not u.server)}
    wanted = Counter([*taken, *(fold(name) for _, name in served)])
    for (server, name), (use, signature) in served.items():
        offered = name
        if wanted[fold(name)] > 1:
            while wanted[fold(offered)]:
                offered = f"{server}_{offered}"
            wanted[fold(offered)] += 1
        renamed = signature._replace(name=offered, origin=f"mcp:{server}/{name}")
        found[use].append(Tool(renamed, partial(ports.servers.call, server, name)))
    return found


def all_of(offer: Offer) -> Iterator[Tool]:
    return (tool for tools in offer.values() for tool in tools)


def _served(use: Use, listed: _Listed) -> Iterator[Signature]:
    server, tool = parse_mcp_name(use.name)
    by_name = {each.name: each for each in listed[server]}
    if not tool:
        yield from by_name.values()
    elif found := by_name.get(tool) or {fold(n): s for n, s in by_name.items()}.get(fold(tool)):
        yield found
    else:
        hint = did_you_mean(tool, by_name) or f"it has: {one_line(', '.join(by_name), 500)}"
        raise UsageError(f"{use.position}: the MCP server `{server}` has no tool `{tool}`", hint)

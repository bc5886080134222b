"""This module binds `use` lines to tools. An MCP server's are known once it has listed them."""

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

ToolsByUse = Mapping[Use, Sequence[Tool]]
ToolBindings = dict[Key, ToolsByUse]  # by instruction


def bind_tools(
    instruction: Instruction, ports: Ports, mcp_tools: Mapping[str, Sequence[Signature]]
) -> ToolsByUse:
    """Find the tools of each `use`. An MCP tool whose name is taken becomes `SERVER_name`.

    Raises UsageError if a server lacks a tool that is named.
    """
    bound: dict[Use, list[Tool]] = {}
    served: dict[tuple[str, str], tuple[Use, Signature]] = {}
    for use in instruction.uses:
        if use.server:
            bound[use] = []
            for signature in _tools_named_by(use, mcp_tools[use.server]):
                served.setdefault((use.server, signature.name), (use, signature))
        elif not use.target:
            bound[use] = [ports.tools[use.name]]
    own_names = {fold(use.name) for use in instruction.uses if not use.server}
    own_names |= {instruction.key.name, fold(instruction.name)}
    claims = Counter([*own_names, *(fold(name) for _, name in served)])
    for (server, name), (use, signature) in served.items():
        offered = name
        if claims[fold(name)] > 1:
            while claims[fold(offered)]:
                offered = f"{server}_{offered}"
            claims[fold(offered)] += 1
        renamed = signature._replace(name=offered, origin=f"mcp:{server}/{name}")
        bound[use].append(Tool(renamed, partial(ports.servers.call, server, name)))
    return bound


def all_of(bound: ToolsByUse) -> Iterator[Tool]:
    return (tool for tools in bound.values() for tool in tools)


def _tools_named_by(use: Use, listed: Sequence[Signature]) -> list[Signature]:
    server, name = parse_mcp_name(use.name)
    by_name = {each.name: each for each in listed}
    if not name:
        return list(by_name.values())
    if found := by_name.get(name) or {fold(each.name): each for each in listed}.get(fold(name)):
        return [found]
    hint = did_you_mean(name, by_name) or f"it has: {one_line(', '.join(by_name), 500)}"
    raise UsageError(f"{use.position}: the MCP server `{server}` has no tool `{name}`", hint)

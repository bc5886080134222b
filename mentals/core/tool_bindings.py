"""This module binds `use` lines to tools. An MCP server's are known once it has listed them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from mentals.base.errors import UsageError
from mentals.base.signatures import Signature
from mentals.base.text import did_you_mean, one_line
from mentals.core.ports import Ports, Tool
from mentals.lang.instruction import Instruction, Key, Use
from mentals.lang.names import fold
from mentals.lang.sources import parse_mcp_name

ToolsByUse = Mapping[Use, Sequence[Tool]]
ToolBindings = dict[Key, ToolsByUse]  # by instruction


def bind_tools(
    instruction: Instruction, ports: Ports, mcp_tools: Mapping[str, Sequence[Signature]]
) -> ToolsByUse:
    """Find the tools of each `use`. Raises UsageError if a server lacks a tool that is named."""
    tools = (use for use in instruction.uses if not use.target)
    bound = {use: [] if use.server else [ports.tools[use.name]] for use in tools}
    for use, name, signature in served_tools(instruction, mcp_tools):
        bound[use].append(Tool(signature, partial(ports.servers.call, use.server, name)))
    return bound


def served_tools(
    instruction: Instruction, mcp_tools: Mapping[str, Sequence[Signature]]
) -> Iterator[tuple[Use, str, Signature]]:
    """Yield each MCP tool with its `use`, its name at the server, and its signature for callers.

    A tool whose name is taken becomes `SERVER_name`.
    """
    served: dict[tuple[str, str], tuple[Use, Signature]] = {}
    for use in (each for each in instruction.uses if each.server):
        for signature in _tools_named_by(use, mcp_tools[use.server]):
            served.setdefault((use.server, signature.name), (use, signature))
    own_names = {fold(use.name) for use in instruction.uses if not use.server}
    own_names |= {instruction.key.name, fold(instruction.name)}
    claims = Counter([*own_names, *(fold(name) for _, name in served)])
    for (server, name), (use, signature) in served.items():
        offered = name
        if claims[fold(name)] > 1:
            while claims[fold(offered)]:
                offered = f"{server}_{offered}"
            claims[fold(offered)] += 1
        origin = f"mcp:{server}/{name}"
        said = mcp_tools[server][0].server_instructions  # a list holds them only once
        yield use, name, signature._replace(name=offered, origin=origin, server_instructions=said)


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

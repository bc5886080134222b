"""This module decides which calls wait for a person's approval."""

from collections import defaultdict

from mentals.base.errors import UsageError
from mentals.base.signatures import Signature
from mentals.base.text import did_you_mean
from mentals.core.events import Emit, Notice
from mentals.core.frame import Frame
from mentals.core.tool_bindings import ToolBindings, all_of
from mentals.lang.instruction import Code, Instruction, Key
from mentals.lang.names import fold
from mentals.lang.program import Program
from mentals.lang.sources import parse_mcp_name


def needs_approval(callee: Instruction | Signature, caller: Frame | None, always: bool) -> bool:
    """Tell whether a `## confirm:` line on the stack names the callee, or --confirm covers it."""
    if isinstance(callee, Instruction):
        has_effects, names = isinstance(callee.body, Code), {fold(callee.name)}
    else:
        has_effects, names = callee.has_effects, _names(callee)
    if always and has_effects:
        return True
    stack = [caller.instruction, *caller.callers()] if caller else []
    return any(fold(name) in names for each in stack for name, _ in each.confirm)


def check_confirmed_names(program: Program, bindings: ToolBindings, emit: Emit) -> None:
    """Check the `## confirm:` lines once the MCP servers have listed their tools.

    Raises UsageError for a name that nothing has.
    """
    callers: dict[Key | str, set[Key]] = defaultdict(set)  # by an instruction's key, or by a name
    for each in program.reachable():
        callers[fold(each.name)].add(each.key)
        for tool in all_of(bindings[each.key]):
            for name in _names(tool.signature):
                callers[name].add(each.key)
        for use in each.edges():
            if use.target:
                callers[use.target].add(each.key)
    known = {name for name in callers if isinstance(name, str)}
    can_call: dict[str, set[Key]] = {}
    for each in program.reachable():
        for name, position in each.confirm:
            if fold(name) not in known:
                message = f"{position}: nothing that can be called is named `{name}`"
                raise UsageError(message, did_you_mean(name, known))
            if name not in can_call:
                can_call[name] = _indirect_callers(fold(name), callers)
            if each.key not in can_call[name]:
                text = f"`{each.name}` can never call `{name}`, so it asks nobody"
                emit(Notice(f"{position}: {text}"))


def _indirect_callers(name: str, callers: dict[Key | str, set[Key]]) -> set[Key]:
    found, pending = set(callers[name]), list(callers[name])
    while pending:
        new = callers[pending.pop()] - found
        found |= new
        pending += new
    return found


def _names(tool: Signature) -> set[str]:
    """Return each name by which a `## confirm:` line can mean this tool."""
    server, own_name = parse_mcp_name(tool.origin)
    names = [tool.name, tool.origin, own_name, f"mcp:{server}" if server else ""]
    return {fold(name) for name in names if name}

"""Which calls wait for a person's yes."""

from collections.abc import Iterable

from mentals.base.errors import UsageError
from mentals.base.signatures import Signature
from mentals.base.text import did_you_mean
from mentals.core.events import Emit, Notice
from mentals.core.frame import Frame
from mentals.core.tool_bindings import ToolBindings, all_of
from mentals.lang.names import fold
from mentals.lang.program import Code, Instruction, Program, reachable_from
from mentals.lang.sources import parse_mcp_name


def needs_approval(what: Instruction | Signature, caller: Frame | None, always: bool) -> bool:
    """`## confirm:` holds for all that is called below its instruction. `always` is --confirm."""
    if isinstance(what, Instruction):
        has_effects, names = isinstance(what.body, Code), {fold(what.name)}
    else:
        has_effects, names = what.has_effects, _names(what)
    stack = [caller.instruction, *caller.callers()] if caller else []
    return (always and has_effects) or any(fold(n) in names for it in stack for n, _ in it.confirm)


def check_confirmed_names(program: Program, bindings: ToolBindings, emit: Emit) -> None:
    """Those beside servers' tools, which the source alone could not check. Raises UsageError."""

    def callable_from(start: Instruction) -> set[str]:
        reached = reachable_from([start], program.instructions)
        tools = (tool for it in reached for tool in all_of(bindings[it.key]))
        return {fold(it.name) for it in reached}.union(*(_names(t.signature) for t in tools))

    known = callable_from(program.root)
    for it in (each for each in program.reachable() if each.confirm):
        below = callable_from(it)
        for name, position in it.confirm:
            if fold(name) not in known:
                message = f"{position}: nothing that can be called is named `{name}`"
                raise UsageError(message, did_you_mean(name, known))
            if fold(name) not in below:
                emit(Notice(f"{position}: `{it.name}` can never call `{name}`, so it asks nobody"))


def _names(tool: Signature) -> set[str]:
    server, own = parse_mcp_name(tool.origin)
    names: Iterable[str] = [tool.name, tool.origin, own, server and f"mcp:{server}"]
    return {fold(name) for name in names if name}

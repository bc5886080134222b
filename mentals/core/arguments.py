"""A call is refused if its arguments would make it do something that its caller did not mean."""

from collections.abc import Mapping
from typing import Any

from mentals.base.signatures import FAIL, Signature
from mentals.base.text import as_text, one_line
from mentals.config.secrets import HIDDEN
from mentals.core.ports import Outcome

HOLDS_THE_MARK = Outcome(
    f"Not run: {HIDDEN} only stands for a key, and would be put in the real one's place. "
    "Leave that text as it is, or name the environment variable that holds the key.",
    failed=True,
)


def missing_arguments(tool: Signature, arguments: Mapping[str, Any]) -> list[str]:
    """Name the required arguments that a call lacks. For an MCP tool, null may be a value."""
    given = [name for name, value in arguments.items() if value is not None or tool.origin]
    return [each.name for each in tool.parameters if each.required and each.name not in given]


def refusal_of(tool: Signature, arguments: Mapping[str, Any]) -> Outcome | None:
    """Return the failed outcome of a call that must not be made, or None if it may be."""
    known = [each.name for each in tool.parameters]
    unknown = [name for name, value in arguments.items() if name not in known and value is not None]
    # A `fail` always counts, since a refused one could let a gate pass.
    if unknown and not tool.takes_any_argument and tool.name != FAIL:
        names = one_line(", ".join(f"`{name}`" for name in unknown), 200)
        own = ", ".join(f"`{name}`" for name in known) or "none"
        return Outcome(f"{tool.name} has no argument {names}. It takes: {own}", failed=True)
    if tool.has_effects and HIDDEN in as_text(arguments):
        return HOLDS_THE_MARK
    return None

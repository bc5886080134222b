"""Signatures describe tools and instructions to their callers."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomli

FAIL = "fail"
ASKING = "Ask {}, whose task is:"  # begins the description of an instruction that has none


class Parameter(NamedTuple):
    """One named argument that a tool or an instruction accepts."""

    name: str
    description: str
    schema: Mapping[str, Any]
    required: bool = True
    unless_fetching: bool = False  # optional only in order to fetch a note
    is_advanced: bool = False  # it is kept from small models, which it would only distract


class Signature(NamedTuple):
    """What a model is told about a tool or an instruction, and how its calls may be run.

    Journals store signatures by position, so a new field goes last.
    """

    name: str
    description: str
    parameters: tuple[Parameter, ...]
    repeatable: bool = False  # safe to call again when the outcome of a call is unknown
    result: str = ""  # a template that words a successful call
    adds_up: bool = False  # repeatable, and yet the same call twice is not the same as once
    has_variables: bool = False  # it keeps state between calls, which a resume loses
    overlaps: Literal["always", "if_allowed", "never"] = "if_allowed"  # by `## parallel: true`
    kinds: Sequence[str] = ()  # the permissions that it needs
    changes: bool = False  # repeatable, and yet it has an effect
    origin: str = ""  # `mcp:SERVER/tool`, for the tool of an MCP server
    takes_any_argument: bool = False  # it accepts arguments that are not among its parameters
    task: str | None = None  # an instruction's first paragraph, if it has no description
    has_result: bool = True  # otherwise a successful call only confirms its effect
    server_instructions: str = ""  # what its MCP server says about using the server's tools

    def without_advanced(self) -> "Signature":
        return self._replace(parameters=tuple(p for p in self.parameters if not p.is_advanced))

    @property
    def has_effects(self) -> bool:
        return self.changes or not self.repeatable


@cache
def _declared() -> Sequence[Mapping[str, Any]]:
    text = (Path(__file__).parents[1] / "native_tools.toml").read_text("utf-8")
    return list(tomli.loads(text)["instruction"])


def native_families() -> Mapping[str, str]:
    """Map each native tool's name to its class, as MODULE.CLASS in `tools.builtin`."""
    return {tool["name"]: tool["family"] for tool in _declared()}


@cache
def native_signatures() -> Mapping[str, Signature]:
    """Return the signatures that native_tools.toml declares, by name."""
    return {
        tool["name"]: Signature(
            tool["name"],
            tool["description"],
            tuple(map(_parameter, tool.get("parameters", ()))),
            **{key: tool[key] for key in Signature._field_defaults if key in tool},
        )
        for tool in _declared()
    }


def _parameter(table: Mapping[str, Any]) -> Parameter:
    schema = {"type": table.get("type", "string")}
    return Parameter(
        table["name"],
        table["description"],
        schema,
        required=table.get("required", True),
        unless_fetching=table.get("unless_fetching", False),
        is_advanced=table.get("advanced", False),
    )

"""How a tool or an instruction is presented to its callers, and the native tools' signatures."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomli

FAIL = "fail"
ASKING = "Ask {}, whose task is:"  # begins the description of an instruction that has none


class Parameter(NamedTuple):
    name: str
    description: str
    schema: Mapping[str, Any]
    required: bool = True
    unless_fetching: bool = False  # optional only in order to fetch a note


class Signature(NamedTuple):
    name: str
    description: str
    parameters: tuple[Parameter, ...]
    repeatable: bool = False  # safe to call again when the outcome of a call is unknown
    result: str = ""  # a template that words a successful call
    adds_up: bool = False  # repeatable, and yet the same call twice is not the same as once
    has_variables: bool = False  # which last between calls, but not past the process
    overlaps: Literal["always", "if_allowed", "never"] = "if_allowed"  # by `## parallel: true`
    kinds: Sequence[str] = ()  # of permission
    changes: bool = False  # repeatable, and yet it has an effect
    origin: str = ""  # `mcp:SERVER/tool`
    takes_any_argument: bool = False  # beside those of its parameters
    task: str | None = None  # an instruction's first paragraph, if it has no description

    @property
    def has_effects(self) -> bool:
        return self.changes or not self.repeatable


@cache
def _declared() -> Sequence[Mapping[str, Any]]:
    text = (Path(__file__).parents[1] / "native_tools.toml").read_text("utf-8")
    return list(tomli.loads(text)["instruction"])


def native_families() -> Mapping[str, str]:
    """By the tool's name."""
    return {tool["name"]: tool["family"] for tool in _declared()}


@cache
def native_signatures() -> Mapping[str, Signature]:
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
    flags = table.get("required", True), table.get("unless_fetching", False)
    return Parameter(table["name"], table["description"], schema, *flags)

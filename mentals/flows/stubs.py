"""This module declares what a flow can see, as Python stubs for the type checker."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from mentals.base.signatures import Parameter, Signature
from mentals.lang.flow import python_name
from mentals.lang.instruction import Instruction

_BUILT_INS = """
from typing import Any, Callable, Iterable, Literal, NoReturn, TypedDict, overload
input: str
variables: dict[str, str]
def each[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]: ...
@overload
def ask(question: str, text: Any = "", type: Literal["str"] = "str") -> str: ...
@overload
def ask(question: str, text: Any = "", type: Any = "str") -> Any: ...
"""
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_TAKE_ANY_VALUE = ("message", "content")  # a number or a list is written there as JSON

Callee = Instruction | Signature | None  # None is a function of which only the name is known


class _Records(NamedTuple):
    """The declarations of typed answers, as they are collected."""

    own_keys: Collection[str]
    lines: list[str]


def stubs_for(callees: Mapping[str, Callee], own_keys: Collection[str]) -> str:
    """Return the declarations of the built-in names, and of each function by its name.

    The flow itself sets `own_keys`, so any answer may have them, with any value.
    """
    records = _Records(own_keys, [])
    functions = [f"def {name}{_signature(each, records)}: ..." for name, each in callees.items()]
    return "\n".join([_BUILT_INS, *records.lines, *functions])


def _signature(callee: Callee, records: _Records) -> str:
    match callee:
        case Instruction():
            result = _type(callee.output.schema, records) if callee.output else "str"
            return f"({_instruction_parameters(callee)}) -> {result}"
        case Signature():
            return f"({_tool_parameters(callee)}) -> {'Any' if callee.origin else 'str'}"
    return "(*args: Any, **kwargs: Any) -> Any"


def _instruction_parameters(instruction: Instruction) -> str:
    if instruction.input == ():
        return ""
    if len(instruction.input_fields) > 1:
        return "*values: Any, **fields: Any"
    return "input: Any = ..., **fields: Any"


def _tool_parameters(tool: Signature) -> str:
    names = [each.name for each in tool.parameters]
    required = [each.required for each in tool.parameters]
    if names != list(map(python_name, names)) or required != sorted(required, reverse=True):
        return "*args: Any, **kwargs: Any"  # Python cannot spell this signature
    declared = [_parameter(each, is_native=not tool.origin) for each in tool.parameters]
    return ", ".join([*declared, "**more: Any"] if tool.takes_any_argument else declared)


def _parameter(parameter: Parameter, is_native: bool) -> str:
    kind = _SCALARS.get(str(parameter.schema.get("type")), "Any")
    if is_native and parameter.name in _TAKE_ANY_VALUE:
        kind = "Any"
    return f"{parameter.name}: {kind}" + ("" if parameter.required else " | None = None")


def _type(schema: Any, records: _Records) -> str:
    """Return the annotation for a JSON Schema. A closed object is added to `records`."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "array":
        return f"list[{_type(schema.get('items'), records)}]"
    if kind == "object" and schema.get("additionalProperties") is False:
        if "patternProperties" in schema:
            return "Any"
        fields = schema.get("properties", {}) | dict.fromkeys(records.own_keys)
        declared = ", ".join(f"{key!r}: {_type(each, records)}" for key, each in fields.items())
        name = f"_Answer{len(records.lines) + 1}"
        records.lines.append(f"{name} = TypedDict({name!r}, {{{declared}}})")
        return name
    return _SCALARS.get(str(kind), "Any")

"""This module turns a Python call in a flow into a call of a tool, an instruction or a model."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from mentals.base.signatures import Signature
from mentals.base.text import as_text
from mentals.core.arguments import missing_arguments
from mentals.core.callables import input_of
from mentals.core.ports import Outcome, Tool
from mentals.core.turns import Call
from mentals.flows.interpreter import HostCall, Raise
from mentals.flows.values import as_plain
from mentals.lang.diagnostics import Position
from mentals.lang.flow import ASK, answer_type
from mentals.lang.instruction import INPUT, Flow, Instruction, Key, Prose, model_directives
from mentals.lang.shorthand import BadType

_PYTHON_TYPES = {str: "str", int: "int", float: "float", bool: "bool", list: "[any]"}


class ToolCall(NamedTuple):
    """A flow's call of a tool."""

    target: Tool
    call: Call

    def value_of(self, outcome: Outcome) -> Any:
        looks_like_json = self.target.signature.origin and outcome.text.lstrip()[:1] in "{["
        if outcome.is_json or looks_like_json:
            with suppress(ValueError, RecursionError):
                return json.loads(outcome.text)
        return outcome.text


class InstructionCall(NamedTuple):
    """A flow's call of an instruction. For `ask`, that instruction is made on the spot."""

    target: Instruction
    input: str | None

    def value_of(self, answer: str) -> Any:
        return json.loads(answer) if self.target.output else answer


FlowCall = ToolCall | InstructionCall


def bind(call: HostCall, target: Instruction | Tool) -> FlowCall:
    """Match the arguments to the callee's parameters. Raises a TypeError in the flow."""
    if isinstance(target, Tool):
        return ToolCall(
            target, Call(target.signature.name, _tool_arguments(call, target.signature))
        )
    if target.input == () and (call.args or call.kwargs):
        raise Raise("TypeError", f"{call.name}() takes no input")
    is_one_object = len(call.args) == 1 and isinstance(call.args[0], dict)
    names = target.input_fields if len(target.input_fields) > 1 and not is_one_object else (INPUT,)
    arguments = _by_name(call, names)
    if target.input and not arguments:
        raise Raise("TypeError", f"{call.name}() needs an input")
    if arguments.keys() == {INPUT} and isinstance(arguments[INPUT], str):
        return InstructionCall(target, arguments[INPUT])
    return InstructionCall(target, input_of(Call(target.name, arguments)))


def bind_question(call: HostCall, caller: Instruction, flow: Flow) -> InstructionCall:
    """Make an instruction of a call of `ask`. Raises a TypeError or a ValueError in the flow."""
    args = tuple(_type_as_text(each) if n == 2 else each for n, each in enumerate(call.args))
    kwargs = {k: _type_as_text(each) if k == "type" else each for k, each in call.kwargs.items()}
    arguments = _by_name(call._replace(args=args, kwargs=kwargs), ("question", "text", "type"))
    question, text = arguments.pop("question", None), arguments.pop("text", None)
    written_type = arguments.pop("type", "str")
    if arguments:
        raise Raise("TypeError", f"ask() has no argument `{next(iter(arguments))}`")
    if not isinstance(question, str) or not question.strip():
        raise Raise("TypeError", "ask() needs a question, as text")
    try:
        output = flow.schemas.get(str(written_type)) or answer_type(written_type)
    except BadType as error:
        raise Raise("ValueError", f"ask() has a bad type: {error}") from None
    body = Prose(text=(question,), keep_context=False, is_question=True, **model_directives(flow))
    line = flow.line_in_file(call.line)
    position = Position(caller.file_of_body, line, 1) if line else caller.position
    instruction = Instruction(Key(caller.key.file, ""), ASK, position, body, output=output)
    return InstructionCall(instruction, None if text in (None, "") else as_text(text))


def _type_as_text(written: object) -> object:
    return _PYTHON_TYPES.get(written, written) if isinstance(written, type) else written


def _tool_arguments(call: HostCall, tool: Signature) -> dict[str, Any]:
    names = tuple(each.name for each in tool.parameters)
    arguments = _by_name(call, names)
    unknown = [name for name in arguments if name not in names]
    if unknown and not tool.takes_any_argument:
        raise Raise("TypeError", f"{call.name}() has no argument `{unknown[0]}`")
    if missing := missing_arguments(tool, arguments):
        raise Raise("TypeError", f"{call.name}() needs a value for `{missing[0]}`")
    return arguments


def _by_name(call: HostCall, names: tuple[str, ...]) -> dict[str, Any]:
    """Return all arguments by name, as the values that JSON has."""
    if len(call.args) > len(names):
        message = f"{call.name}() is given {len(call.args)} arguments, and takes {len(names)}"
        raise Raise("TypeError", message)
    arguments: Mapping[str, Any] = dict(zip(names, call.args, strict=False))
    if twice := arguments.keys() & call.kwargs.keys():
        raise Raise("TypeError", f"{call.name}() is given two values for `{min(twice)}`")
    try:
        return {name: as_plain(value) for name, value in {**arguments, **call.kwargs}.items()}
    except ValueError as error:
        raise Raise("TypeError", f"{call.name}() cannot take that argument: {error}") from None

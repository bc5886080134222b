"""This module finds a flow's wrong names, arguments and keys before anything is spent."""

import ast
import builtins
import json
import re
from collections.abc import Container, Iterator, Mapping
from typing import Any

import pydantic_monty as monty

from mentals.base.signatures import native_signatures
from mentals.base.text import did_you_mean
from mentals.flows.features import Features, set_attributes
from mentals.flows.interpreter import MODULES
from mentals.flows.stubs import Callee, stubs_for
from mentals.lang.diagnostics import Diagnostic
from mentals.lang.flow import BUILT_IN_NAMES, bound_names, calls_of, parse_python, python_name
from mentals.lang.instruction import Flow, Instruction
from mentals.lang.program import Program

_STOP = "stop_before_running"  # the checker sees no name of the stubs that starts with `_`
# The checker also objects to much that works, as to a sum over mixed dicts. So a finding
# counts only under one of these rules, and only if its message has this form.
_OF_A_FUNCTION = r"(function|method|class) `"
_RULES = {
    "call-non-callable": "",
    "invalid-argument-type": r"function `(?P<callee>\w+)`",
    "invalid-await": "",
    "invalid-key": "^Unknown key",
    "missing-argument": _OF_A_FUNCTION,
    "no-matching-overload": r"function `(?P<callee>\w+)`",
    "not-iterable": "",
    "not-subscriptable": "",
    "parameter-already-assigned": _OF_A_FUNCTION,
    "too-many-positional-arguments": _OF_A_FUNCTION,
    "unknown-argument": _OF_A_FUNCTION,
    "unresolved-attribute": r"(attribute|member) `(?P<attribute>\w+)`",
    "unresolved-reference": r"`(?P<name>\w+)`",
    "unsupported-operator": r"^(?!.*`\|=`)",  # which may add keys to a typed answer
}
# A value of one of several types, or one that began as None, may well be right when the flow runs.
_ONLY_POSSIBLE = re.compile(
    r"in union|\bmay\b|(found|of type|has type|and) `([^`]* \| [^`]*|None|\w*Path)`"
)
_WORD = re.compile(r"""\w+|"[^"]*"|'[^']*'|.""")


def check_program(program: Program, functions: Container[str]) -> list[Diagnostic]:
    """Return the errors of each flow. The `functions` are Python's, and hide native tools."""
    errors = []
    with monty.Monty() as pool:
        for instruction in program.instructions.values():
            if isinstance(instruction.body, Flow):
                callees = dict(_callees(instruction, program, functions))
                errors += _Checker(instruction, program, callees).errors(pool)
    return errors


def check_flow(
    instruction: Instruction, program: Program, callees: Mapping[str, Callee]
) -> list[Diagnostic]:
    """Return the errors of one flow, once its MCP servers have listed their tools."""
    with monty.Monty() as pool:
        return _Checker(instruction, program, callees).errors(pool)


def _callees(
    instruction: Instruction, program: Program, functions: Container[str]
) -> Iterator[tuple[str, Callee]]:
    """Yield each function as far as the source tells. A server's tool could have any name."""
    assert isinstance(instruction.body, Flow)
    if any(use.server for use in instruction.uses):
        own_names = bound_names(parse_python(instruction.body.text))
        for name in instruction.body.names - BUILT_IN_NAMES - set(dir(builtins)) - own_names:
            yield name, None
    for use in instruction.uses:
        if use.target:
            yield python_name(use.name), program.target(use)
        elif not use.server:
            tool = None if use.name in functions else native_signatures()[use.name]
            yield python_name(use.name), tool


class _Checker:
    """Checks one flow, and reports at the lines of its file."""

    def __init__(
        self, instruction: Instruction, program: Program, callees: Mapping[str, Callee]
    ) -> None:
        assert isinstance(instruction.body, Flow)
        self._flow, self._program, self._callees = instruction.body, program, callees
        self._instruction = instruction
        self._tree = parse_python(self._flow.text)

    def errors(self, pool: monty.Monty) -> list[Diagnostic]:
        found = [*self._type_errors(pool), *self._missing_features(pool), *self._missing_inputs()]
        return sorted(set(found), key=lambda each: (each.position, each.message))

    def _type_errors(self, pool: monty.Monty) -> Iterator[Diagnostic]:
        own_keys = sorted({key for key in self._own_keys() if isinstance(key, str)})
        stubs = f"{stubs_for(self._callees, own_keys)}\ndef {_STOP}() -> None: ..."
        checkout = pool.checkout(
            type_check=True,
            type_check_stubs=stubs,
            type_check_format="json",
            external_modules=MODULES,
        )
        with checkout as session:
            try:
                _feed(session, self._flow.text, skip_type_check=False)
            except monty.MontyTypingError as error:
                for finding in json.loads(error.display()):
                    if self._is_certain(finding):
                        yield self._from_finding(finding)
            except monty.MontyError:
                pass  # it is reported below
        with pool.checkout() as session:  # only compiling shows syntax that Monty lacks
            try:
                _feed(session, self._flow.text, skip_type_check=True)
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
                frames = error.traceback()
                line, column = (frames[-1].line - 1, frames[-1].column) if frames else (1, 1)
                cause = error.display("msg").removeprefix("The monty syntax parser ")
                yield self._error(line, column, f"Monty, which runs flows, {cause}")

    def _missing_features(self, pool: monty.Monty) -> Iterator[Diagnostic]:
        for node, message, hint in Features(self._tree, self._callees, pool).missing():
            line = self._flow.text.split("\n")[node.lineno - 1].encode()
            yield self._error(node.lineno, len(line[: node.col_offset].decode()) + 1, message, hint)

    def _is_certain(self, finding: Mapping[str, Any]) -> bool:
        rule, message = finding["code"], finding["message"].partition("\n")[0]
        match = re.search(_RULES[rule], message) if rule in _RULES else None
        if match is None or _ONLY_POSSIBLE.search(message):
            return False
        match match.groupdict():
            case {"callee": callee}:  # the flow's own annotations bind nothing
                return callee in self._callees or callee in BUILT_IN_NAMES
            case {"attribute": attribute}:
                is_of_dict = "_Answer" in message and hasattr(dict, attribute)
                return not is_of_dict and attribute not in set_attributes(self._tree)
            case {"name": name}:  # built-in names are tried out, as the checker's list is wrong
                statements = [each for each in ast.walk(self._tree) if isinstance(each, ast.Global)]
                return not hasattr(builtins, name) and all(name not in s.names for s in statements)
        return True

    def _own_keys(self) -> Iterator[object]:
        """Yield each key that the flow may add to an answer, or whose absence it allows for."""
        for node in ast.walk(self._tree):
            match node:
                case ast.Subscript(slice=ast.Constant(key), ctx=ast.Store()):
                    yield key
                case ast.Call(
                    ast.Attribute(attr="setdefault" | "get" | "pop"), [ast.Constant(key), *_]
                ):
                    yield key
                case ast.AugAssign(op=ast.BitOr(), value=ast.Dict(added)):
                    yield from (each.value for each in added if isinstance(each, ast.Constant))
                case ast.Call(ast.Attribute(attr="update"), arguments, keywords):
                    yield from (each.arg for each in keywords)
                    for keys in (each.keys for each in arguments if isinstance(each, ast.Dict)):
                        yield from (each.value for each in keys if isinstance(each, ast.Constant))

    def _from_finding(self, finding: Mapping[str, Any]) -> Diagnostic:
        line, column = finding["location"]["row"] - 1, finding["location"]["column"]
        message = finding["message"].partition("\n")[0]
        message = re.sub(r"TypedDict `_Answer\d+`|`_Answer\d+`", "a typed answer", message)
        message = re.sub(r"^\w+: ", "", message[:1].lower() + message[1:])
        if finding["code"] != "unresolved-reference":
            return self._error(line, column, message)
        name = self._word_at(line, column)
        return self._error(line, column, f"`{name}` is not defined", self._hint_for(name))

    def _hint_for(self, name: str) -> str:
        file = self._instruction.key.file
        instructions = [
            it.name for key, it in self._program.instructions.items() if key.file == file
        ]
        for candidate in [*instructions, *native_signatures()]:
            if python_name(candidate) == name:
                return f"add `## use: {candidate}`"
        if name in self._program.variables_by_file[file]:
            return f'write variables["{name}"]'
        return did_you_mean(name, {*self._callees, *self._flow.names} - {name})

    def _missing_inputs(self) -> Iterator[Diagnostic]:
        for name, callee in self._callees.items():
            if isinstance(callee, Instruction) and callee.input:
                for call in calls_of(self._tree, name):
                    if not call.args and not call.keywords:
                        message = f"`{name}` needs an input, and is given none"
                        yield self._error(call.lineno, call.col_offset + 1, message)

    def _word_at(self, line: int, column: int) -> str:
        text = "".join(self._flow.text.split("\n")[line - 1 : line])
        match = _WORD.match(text, column - 1)
        return match[0] if match else ""

    def _error(self, line: int, column: int, message: str, hint: str = "") -> Diagnostic:
        file, width = self._instruction.file_of_body, len(self._word_at(line, column))
        position = self._flow.position(file, line, column, width)
        text = " " * self._flow.indent + "".join(self._flow.text.split("\n")[line - 1 : line])
        return Diagnostic("error", position, message, hint, text)


def _feed(session: monty.MontySession, code: str, skip_type_check: bool) -> None:
    """Have Monty check and compile the code, which stops at an added first line."""
    state = session.feed_start(f"{_STOP}()\n{code}", skip_type_check=skip_type_check)
    while isinstance(state, monty.FunctionSnapshot) and state.is_os_function:
        state = state.resume_auto()  # it asks for the stubs of each module that is imported

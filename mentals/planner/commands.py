"""This module compares the commands of a script with those that the prose spells out."""

import ast
import re
from collections.abc import Iterator

from mentals.flows.commands import BASH
from mentals.lang.flow import calls_of
from mentals.lang.sentences import PLACEHOLDER
from mentals.planner.faults import Fault
from mentals.planner.procedure import Procedure

_DATA = "\0"


def other_commands(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """A script may run only what the prose spells out, with data for placeholders or after it."""
    patterns = [_pattern_for_command(each) for each in procedure.commands]
    patterns += map(re.escape, procedure.commands)
    runners = {"run", BASH} - set(procedure.helpers)
    for call in (call for name in runners for call in calls_of(tree, name)):
        command = with_data_marked(call.args[0]) if len(call.args) == 1 else _DATA
        spellings = command, re.sub(f"(['\"]){_DATA}\\1", _DATA, command)
        if not any(re.fullmatch(pattern, each) for pattern in patterns for each in spellings):
            yield Fault("it runs a command that the prose does not give")


def _pattern_for_command(command: str) -> str:
    return f"[{_DATA}\\w./-]+".join(map(re.escape, PLACEHOLDER.split(command))) + f"( {_DATA})*"


def with_data_marked(text: ast.expr) -> str:
    """Return a string of the code, with one mark for each part that is computed."""
    match text:
        case ast.Constant(str(words)):
            return words
        case ast.JoinedStr(parts):
            return "".join(map(with_data_marked, parts))
        case ast.BinOp(left, ast.Add(), right):
            return with_data_marked(left) + with_data_marked(right)
    return _DATA

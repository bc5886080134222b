"""This module reads `## args:`, which declares an agent's positionals, options and switches."""

import re
from collections.abc import Iterator

from mentals.lang.diagnostics import Position, Report
from mentals.lang.instruction import INPUT
from mentals.lang.names import is_name
from mentals.lang.outline import Line
from mentals.lang.program import Variable, VariableType

EXAMPLE = "since, until = HEAD, --draft: bool, --for: users | devs = users"
_ITEM = re.compile(r"""(?=[^,\s])(?:[=:|]\s*+(?:"[^"]*"|'[^']*')|[^,])+""")
_PARTS = re.compile(
    r"(?P<dashes>--)?(?P<name>[^\s:=-][^\s:=]*+)\s*+(?::(?P<type>[^=]*+))?(?:=(?P<default>.*))?"
)
_TYPES: dict[str, VariableType] = {
    **dict.fromkeys(("str", "string", "text"), "string"),
    **dict.fromkeys(("int", "integer"), "integer"),
    **dict.fromkeys(("float", "number"), "number"),
    **dict.fromkeys(("bool", "boolean"), "boolean"),
}


def as_declaration(value: str) -> str:
    """Return the value of the directive. Raises ValueError if it reads as prose."""
    items = [_PARTS.fullmatch(item.strip()) for item in _ITEM.findall(value)]
    is_whole = items and all(each and is_name(each["name"]) for each in items)
    if not (is_whole or re.search(r"(^|[\s,])--\w|\w\s*=", value)):
        raise ValueError(value)
    return value


def declared_arguments(written: Line, report: Report) -> Iterator[Variable]:
    """Yield the variable of each argument, and report those that are wrong."""
    follows_optional = False
    for match in _ITEM.finditer(written.text):
        position = written.position(report.file, match.start(), len(match[0].rstrip()))
        try:
            variable = _variable(match[0].strip(), position)
        except ValueError as error:
            report.error(position, f"bad value for `args`: {error}", f"for example: {EXAMPLE}")
            continue
        if variable.is_positional and variable.is_required and follows_optional:
            message = f"`{variable.name}` is required, so it cannot follow one with a default"
            report.error(position, message, "put it first, or give it a default")
        follows_optional |= variable.is_positional and not variable.is_required
        yield variable


def _variable(item: str, position: Position) -> Variable:
    parts = _PARTS.fullmatch(item)
    if parts is None or not is_name(parts["name"]):
        raise ValueError("an argument is NAME or --NAME, with any `: TYPE` and `= DEFAULT`")
    if parts["name"] == INPUT:
        raise ValueError("`input` is the run's input, and needs no declaration")
    kind, choices = _type((parts["type"] or "string").strip())
    default = parts["default"]
    if default is None and kind == "boolean" and parts["dashes"]:
        default = "false"
    variable = Variable(
        parts["name"],
        "",
        position,
        type=kind,
        choices=choices,
        is_positional=not parts["dashes"],
        is_optional=default is not None,
    )
    text = _unquoted(default or "")
    return variable._replace(default=variable.checked(text)) if text else variable


def _type(written: str) -> tuple[VariableType, tuple[str, ...]]:
    if "|" not in written:
        if written.lower() not in _TYPES:
            raise ValueError(f"`{written}` is not bool, int, number, string or a list of choices")
        return _TYPES[written.lower()], ()
    choices = tuple(map(_unquoted, written.split("|")))
    if not all(choices):
        raise ValueError("a choice is empty")
    return "string", choices


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text

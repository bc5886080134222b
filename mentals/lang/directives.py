"""This module declares the directives, and reads a `## key: value` line as one of them."""

import re
from collections.abc import Callable, Container, Iterator
from typing import Any, Literal, NamedTuple

from mentals.base.text import closest
from mentals.config.tables import EFFORTS, EXPECTED_EFFORT
from mentals.lang.arguments import EXAMPLE, as_declaration
from mentals.lang.diagnostics import Position, Report
from mentals.lang.names import fold, is_name, squeezed
from mentals.lang.outline import Line
from mentals.lang.sources import as_import, is_outside, parse_mcp_name
from mentals.lang.variables import template

_DIRECTIVE = re.compile(r" {0,3}##\s*(?P<key>[A-Za-z][A-Za-z_ -]{0,30}):\s*(?P<value>.*)")
_WITHOUT_COLON = re.compile(r" {0,3}##\s*((?:keep|max)[_ -]?context)[\s=]+(?:true|false|\d+)\s*")
_LISTED = re.compile(r"[^,\s][^,]*")


def _matching(pattern: str, convert: Callable[[str], Any] = str) -> Callable[[str], Any]:
    def read(value: str) -> Any:
        if not re.fullmatch(pattern, value):
            raise ValueError(value)
        return convert(value)

    return read


_text = _matching(".+")
_word = _matching(r"(?:[\w.-]|\{\{[\w-]+\}\})+")
_boolean = _matching("(?ai)true|false", lambda value: value.lower() == "true")
_count = _matching("[0-9]{1,9}", int)
_model = _matching(r"[^\s{}]+|[^{}]+\.gguf")
_effort = _matching(f"(?ai:{'|'.join(EFFORTS)})", str.lower)
_tokens = _matching("[1-9][0-9]{0,8}", int)
_temperature = _matching(r"[01](\.\d*)?|\.\d+|2(\.0*)?", float)


def _names(value: str) -> str:
    names = [name for name, _ in listed_names(value)]
    if not names or not all(is_name(name) or parse_mcp_name(name)[0] for name in names):
        raise ValueError(value)
    return value


def _reference(value: str) -> str:
    [(name, _)] = listed_names(value)
    if not (is_name(name) or as_import(name)):
        raise ValueError(value)
    return name


def listed_names(text: str) -> Iterator[tuple[str, int]]:
    """Yield each item of a comma-separated list, without a bullet or quotes, and its offset."""
    for match in _LISTED.finditer(text):
        name = match[0].removeprefix("- ").strip().strip("`\"'")
        yield name, match.start() + match[0].find(name)


class Declaration(NamedTuple):
    """A row of `DIRECTIVES` says how one directive is written and where its value goes.

    To add a directive, add its row here and a field of the same name in instruction.py: on
    `Prose` if the row has `is_for_model`, and otherwise on `Instruction`. `resolve` fills it.
    """

    key: str
    read: Callable[[str], Any]  # raises ValueError for a bad value
    expected: str = ""  # the hint for a bad value
    capitalised: Literal["directive", "prose", "warning"] = "warning"  # what `## Key:` is
    is_template: bool = False  # its value may insert variables, and becomes a `Template`
    is_for_model: bool = False  # it does nothing on an instruction that asks no model
    is_guard: bool = False  # it is an error wherever it would have no effect
    may_be_prose: bool = False  # with a value that it cannot read, the line is body text


_ROWS = (
    Declaration(
        "use",
        str,
        "tools, instructions, paths or mcp:SERVER, separated by commas",
        capitalised="directive",
        is_for_model=True,
    ),
    Declaration("description", _text, "a few words for callers", "prose", is_template=True),
    Declaration(
        "input", _text, "a few words on what to pass, or `none`", "prose", is_template=True
    ),
    Declaration("args", as_declaration, f"a list such as {EXAMPLE}", "prose", may_be_prose=True),
    Declaration("keep_context", _boolean, "`true` or `false`", "directive", is_for_model=True),
    Declaration("max_context", _count, "a number of messages", "directive", is_for_model=True),
    Declaration("model", _model, "the name of a model", "prose", is_for_model=True),
    Declaration("temperature", _temperature, "a number, 0 to 2", "prose", is_for_model=True),
    Declaration(
        "reasoning", _effort, EXPECTED_EFFORT, "prose", is_for_model=True, may_be_prose=True
    ),
    Declaration("max_output", _tokens, "a number of tokens", is_for_model=True, may_be_prose=True),
    Declaration(
        "memory", _word, "a collection's name, in one word", is_template=True, is_for_model=True
    ),
    Declaration("run", _matching("bash|python|flow"), "`bash`, `python` or `flow`"),
    Declaration(
        "output",
        _matching(r"(?!\{\{)[{\[].*|[^\s\0]+\.json"),
        "a type such as { verdict: pass | fail }, or a schema file",
    ),
    Declaration("verify", _reference, "the name of one instruction", is_guard=True),
    Declaration("parallel", _boolean, "`true` or `false`"),
    Declaration("confirm", _names, "names of tools, separated by commas", is_guard=True),
)
DIRECTIVES = {row.key: row for row in _ROWS}
GUARDS = [row.key for row in _ROWS if row.is_guard]
_BY_SPELLING = {squeezed(row.key): row for row in _ROWS}


class Directive(NamedTuple):
    """A directive is one `## key: value` line that has been read."""

    key: str
    value: Any  # None after an error, which has been reported
    position: Position  # of the value
    written: Line  # the part of the line that holds the value


def read_directive(line: Line, callables: Container[str], report: Report) -> Directive | None:
    """Return the directive on a line, or None if the line is body text."""
    match = None if line.fence else _DIRECTIVE.fullmatch(line.text)
    if match is None:
        if not line.fence and (bare := _WITHOUT_COLON.fullmatch(line.text)):
            at_key = line.position(report.file, bare.start(1), len(bare[1]))
            report.warn(at_key, "this line is body text", "a directive has a colon after its key")
        return None
    written, value = match["key"].rstrip(), match["value"].rstrip()
    at_key = line.position(report.file, match.start("key"), len(written))
    rest = line.part(match.start("value"), match.start("value") + len(value))
    at_value = rest.position(report.file, 0, len(value))
    row = _BY_SPELLING.get(squeezed(written))

    if row is None:
        meant = _near_miss(squeezed(written)) if written.islower() else None
        if meant and not meant.may_be_prose and _suits(meant, value, callables):
            report.error(at_key, f"unknown directive `{written}`", f"did you mean `{meant.key}`?")
        return None
    if not written.islower() and row.capitalised != "directive":
        if row.capitalised == "warning" and _suits(row, value, callables):
            hint = f"the directive is `{row.key}`, in lower case"
            report.warn(at_key, f"`## {written}:` is body text, not a directive", hint)
        return None
    if row.key == "output" and not _suits(row, value, callables):
        hint = "a type is an object or a list, such as { verdict: pass | fail }"
        report.warn(at_value, "this names no type or schema file, so the line is body text", hint)
        return None
    if row.may_be_prose and not _suits(row, value, callables):
        hint = f"as a directive, it takes {row.expected}"
        report.warn(at_value, f"this is no value for `{row.key}`, so the line is body text", hint)
        return None
    try:
        parsed = row.read(value)
    except ValueError:
        report.error(at_value, f"bad value for `{row.key}`", f"expected {row.expected}")
        return Directive(row.key, None, at_value, rest)
    if row.is_template:
        parsed = template([rest], report.file)
    return Directive(row.key, parsed, at_value, rest)


def _near_miss(word: str) -> Declaration | None:
    swapped = (key for key in _BY_SPELLING if key[0] == word[0] and sorted(key) == sorted(word))
    key = next(swapped, None) or closest(word, _BY_SPELLING, cutoff=0.8)
    return _BY_SPELLING[key] if key else None


def _suits(row: Declaration, value: str, callables: Container[str]) -> bool:
    """Tell whether the value looks meant for that directive, and not like prose."""
    if row.key == "use":
        names = (name for name, _ in listed_names(value))
        return bool(value) and all(fold(name) in callables or is_outside(name) for name in names)
    if row.key == "verify":
        return is_name(value) or is_outside(value)
    try:
        row.read(value)
    except ValueError:
        return False
    return bool(value)

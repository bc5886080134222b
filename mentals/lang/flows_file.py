"""This module reads NAME.flows.py, which holds the flows that were compiled from an agent."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mentals.lang.diagnostics import Position, Report
from mentals.lang.flow import bound_names, parse_python
from mentals.lang.outline import Line

VERSION = 1
MADE_FROM, STAYS_PROSE = "made_from", "stays_prose"
_FORMAT = re.compile(r"(?m)^# mentals flows, format (\d{1,9})\s*$")


class Entry(NamedTuple):
    """An entry is what the file says of one instruction: its function, or why it has none."""

    name: str  # as Python spells it
    digest: str  # of what it was made from
    line: int
    span: range  # the numbers of its lines, with the comments right above them
    code: Sequence[Line] = ()  # without its indent, after the shared code that it needs
    indent: int = 0
    written: str = ""  # a digest of the code as it was compiled
    reason: str = ""  # why it stays prose
    text: str = ""  # of a function's whole span


def lines_within_strings(code: str) -> set[int]:
    """Return the lines that go on with a string, and whose indent is therefore data."""
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    return {number for token in tokens for number in range(token.start[0] + 1, token.end[0] + 1)}


def read_entries(text: str, report: Report) -> dict[str, Entry]:
    """Return the file's entries by name, and report its errors."""
    start, declared = Position(report.file, 1, 1), _FORMAT.search(text)
    if declared is None:
        message = f"the line `# mentals flows, format {VERSION}` is missing"
        report.error(start, message, "put it back, or rename a file that mentals did not write")
        return {}
    if int(declared[1]) > VERSION:
        message = f"this file has format {declared[1]}, and this mentals reads up to {VERSION}"
        report.error(start, message, "upgrade mentals, or pass --interpret")
        return {}
    try:
        tree = parse_python(text)
    except SyntaxError as error:
        line = min(error.lineno or 1, text.count("\n") + 1)
        report.error(Position(report.file, line, error.offset or 1), f"syntax error: {error.msg}")
        return {}
    entries: dict[str, Entry] = {}
    for entry in _Reader(text, tree, report).entries():
        if entries.setdefault(entry.name, entry) is not entry:
            message = f"`{entry.name}` is already on line {entries[entry.name].line}"
            report.error(Position(report.file, entry.line, 1), message)
    return entries


class _Reader:
    """Divides the file's statements into entries and the code that they share."""

    def __init__(self, text: str, tree: ast.Module, report: Report) -> None:
        self._lines, self._tree, self._report = ["", *text.split("\n")], tree, report
        self._within_strings = lines_within_strings(text)
        self._shared = [each for each in tree.body if not _is_marked(each)]

    def entries(self) -> Iterator[Entry]:
        for statement in self._tree.body:
            match statement:
                case ast.Expr(
                    ast.Call(
                        ast.Name("stays_prose"),
                        [ast.Constant(str(name)), ast.Constant(str(digest)), ast.Constant(reason)],
                    )
                ):
                    span = self._span(statement)
                    yield Entry(name, digest, statement.lineno, span, reason=str(reason))
                case ast.FunctionDef(
                    decorator_list=[
                        ast.Call(ast.Name("made_from"), [ast.Constant(str(digest))], keywords)
                    ]
                ) if self._is_plain(statement):
                    written = "".join(str(getattr(each.value, "value", "")) for each in keywords)
                    yield self._function(statement, digest, written)
                case _ if _is_marked(statement):
                    hint = f'write @{MADE_FROM}("HASH"), then `def NAME():` on a line of its own'
                    self._report.error(self._at(statement), "this entry is malformed", hint)
                case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
                    pass
                case ast.FunctionDef() | ast.ClassDef():
                    pass
                case ast.Assign([ast.Name()]) | ast.AnnAssign(ast.Name()):
                    pass
                case _:
                    hint = "outside a function, only imports, constants and helpers count"
                    self._report.error(self._at(statement), "this would never run", hint)

    def _is_plain(self, function: ast.FunctionDef) -> bool:
        return not ast.unparse(function.args) and function.body[0].lineno > function.lineno

    def _function(self, function: ast.FunctionDef, digest: str, written: str) -> Entry:
        first, last = _first_line(function.body[0]), function.end_lineno or 0
        margin = self._lines[first].removesuffix(self._lines[first].lstrip())
        shared = (n for each in self._needed_by(function) for n in _line_numbers(each))
        code = [Line(number, self._lines[number]) for number in dict.fromkeys(shared)]
        for number in range(first, last + 1):
            text = self._lines[number]
            is_data = number in self._within_strings
            code.append(Line(number, text if is_data else text.removeprefix(margin)))
        span = self._span(function)
        entry = Entry(function.name, digest, function.lineno, span, code, len(margin), written)
        return entry._replace(text="\n".join(self._lines[number] for number in span))

    def _needed_by(self, function: ast.FunctionDef) -> list[ast.stmt]:
        """Return the shared statements that the function needs, directly or through others."""
        needed: list[ast.stmt] = []
        pending = list(function.body)
        for statement in pending:
            names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            found = [s for s in self._shared if s not in needed and names & _defined_by(s)]
            needed += found
            pending += found
        return sorted(needed, key=lambda each: each.lineno)

    def _span(self, statement: ast.stmt) -> range:
        first = _first_line(statement)
        while self._lines[first - 1].startswith("#") and not _FORMAT.match(self._lines[first - 1]):
            first -= 1
        return range(first, _line_numbers(statement).stop)

    def _at(self, statement: ast.stmt) -> Position:
        return Position(self._report.file, statement.lineno, 1)


def _is_marked(statement: ast.stmt) -> bool:
    match statement:
        case ast.FunctionDef(decorator_list=marks):
            return any(ast.unparse(each).startswith(MADE_FROM) for each in marks)
        case ast.Expr(ast.Call(ast.Name(name))):
            return name == STAYS_PROSE
    return False


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return set(bound_names(ast.Module([statement], [])))


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in [statement, *getattr(statement, "decorator_list", [])])


def _line_numbers(statement: ast.stmt) -> range:
    return range(_first_line(statement), (statement.end_lineno or 0) + 1)

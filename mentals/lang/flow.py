"""This module reads the Python of a `## run: flow` instruction. It runs none of it."""

import ast
import builtins
import keyword
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from mentals.lang.diagnostics import Position, Report
from mentals.lang.instruction import INPUT, Flow, Slot, Use
from mentals.lang.outline import Line
from mentals.lang.output import Output, choice_among, read_output
from mentals.lang.shorthand import BadType, parse_type
from mentals.lang.sources import Read

ASK, EACH, VARIABLES = "ask", "each", "variables"
BUILT_IN_NAMES = frozenset({ASK, EACH, VARIABLES, INPUT})
_REFUSED = {
    "eval": "a flow never runs text as code",
    "exec": "a flow never runs text as code",
    "open": "use read_file, write_file or append_file",
}


def python_name(name: str) -> str:
    """Return the name under which a flow calls a tool or an instruction."""
    letters = unicodedata.normalize("NFKC", name)
    name = "".join(char if f"_{char}".isidentifier() else "_" for char in letters)
    if keyword.iskeyword(name):
        return f"{name}_"
    return name if name.isidentifier() else f"_{name}"


def parse_python(text: str, mode: str = "exec") -> Any:
    """Return the syntax tree. Raises SyntaxError, also for code that is nested too deeply."""
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for "\d"
            return ast.parse(text, mode=mode)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def read_flow(lines: Sequence[Line], indent: int, file: str, read: Read, report: Report) -> Flow:
    """Read the lines of a flow's block, and report what can never work in them."""
    flow = Flow(
        "\n".join(line.text for line in lines), tuple(line.number for line in lines), indent
    )
    try:
        tree = parse_python(flow.text)
    except SyntaxError as error:
        position = flow.position(report.file, error.lineno or 1, error.offset or 1)
        is_old = sys.version_info < (3, 12) and error.msg.startswith("f-string")
        hint = "inside an f-string, use the other kind of quotes" if is_old else ""
        report.error(position, f"syntax error: {error.msg}", hint)
        return flow._replace(text="")
    reader = _Reader(flow, tree, report)
    reader.refuse_what_cannot_work()
    reader.warn_of_needless_calls()
    return flow._replace(
        names=reader.read_names,
        variables=tuple(reader.variables()),
        schemas=dict(reader.schemas(file, read)),
    )


def refuse_clashing_names(uses: Iterable[Use], report: Report) -> None:
    """Report each name in a flow's `use` that Python could not tell from another."""
    taken = dict.fromkeys(BUILT_IN_NAMES, "is built into flows")
    for use in (each for each in uses if not each.server):
        name = python_name(use.name)
        if name in taken:
            report.error(use.position, f"`{name}` {taken[name]}", "rename the instruction")
        taken[name] = f"already stands for `{use.name}` in this flow"


def answer_type(written: object) -> Output | None:
    """Read the `type` of an `ask`, which is None for plain text. Raises BadType."""
    if isinstance(written, list) and written:
        return choice_among(written)
    if not isinstance(written, str):
        raise BadType('expected a text such as "bool", or a list of choices', 0, 0)
    return _type_in_shorthand(written.strip())


@lru_cache(maxsize=256)
def _type_in_shorthand(text: str) -> Output | None:
    return None if text in ("str", "string") else Output(*parse_type(text))


def calls_of(tree: ast.AST, name: str) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name:
            yield node


def names_in(tree: ast.AST) -> set[str]:
    """Return the names that the code reads or sets."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def bound_names(tree: ast.AST) -> set[str]:
    """Return the names to which the code itself gives a value, in any scope."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(name=str(name)):
                names.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(name, other_name):
                names.add(other_name or name.partition(".")[0])
    return names


def top_level_returns(tree: ast.AST) -> Iterator[ast.Return]:
    """Yield each `return` that ends the flow, and not one of its functions."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Return):
            yield node
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
            pending += ast.iter_child_nodes(node)


class _Reader:
    """Finds out from a flow's syntax tree what it needs."""

    def __init__(self, flow: Flow, tree: ast.Module, report: Report) -> None:
        self._flow, self._tree, self._report = flow, tree, report
        self._names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        self._own_names = bound_names(tree)
        self.read_names = frozenset(name.id for name in self._names if type(name.ctx) is ast.Load)

    def refuse_what_cannot_work(self) -> None:
        for name in self._names:
            if name.id in _REFUSED and name.id not in self._own_names:
                self._report.error(self._at(name), f"a flow has no `{name.id}`", _REFUSED[name.id])
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Await):
                hint = "call it plainly; `each` overlaps calls"
                self._report.error(self._at(node), "a flow needs no `await`", hint)
        for call in calls_of(self._tree, INPUT):
            hint = "it is the input as text; to ask a person, use user_input"
            self._report.error(self._at(call), "`input` is no function in a flow", hint)
        prints = list(calls_of(self._tree, "print"))
        if prints and not any(each.value for each in top_level_returns(self._tree)):
            message = "`print` writes to stderr, and this flow returns no answer"
            self._report.warn(self._at(prints[-1]), message, "use `return`, or send_message")

    def warn_of_needless_calls(self) -> None:
        """Monty computes a whole generator at once, where Python stops at the deciding item."""
        hint = "to stop early, write a `for` loop; to make every call, write a list in [ ]"
        for node in ast.walk(self._tree):
            match node:
                case ast.Call(
                    ast.Name("any" | "all" | "next" as name), [ast.GeneratorExp() as items, *_]
                ):
                    for callee in self._callees_for_each_item(items):
                        message = f"`{name}` does not stop early, so every item calls `{callee.id}`"
                        self._report.warn(self._at(callee), message, hint)

    def _callees_for_each_item(self, generator: ast.GeneratorExp) -> Iterator[ast.Name]:
        """Yield each tool, instruction or `ask` that is called, other than to list the items."""
        listing = set(ast.walk(generator.generators[0].iter))
        for node in ast.walk(generator):
            match node:
                case ast.Call(ast.Name(name) as callee) if node not in listing:
                    if name not in self._own_names and not hasattr(builtins, name):
                        yield callee

    def variables(self) -> Iterator[tuple[Slot, bool]]:
        """Yield each variable that is read by its name, and whether the flow needs a value."""
        for node in ast.walk(self._tree):
            match node:
                case ast.Subscript(ast.Name("variables"), ast.Constant(str(name)), ast.Load()):
                    yield Slot(name, self._at(node.slice)), True
                case ast.Call(
                    ast.Attribute(ast.Name("variables"), "get"), [ast.Constant(str(name)), *_]
                ):
                    yield Slot(name, self._at(node.args[0])), False

    def schemas(self, file: str, read: Read) -> Iterator[tuple[str, Output]]:
        """Check each type that is written out in an `ask`, and yield those from schema files."""
        for call in calls_of(self._tree, ASK):
            named = [each.value for each in call.keywords if each.arg == "type"]
            for node in [*call.args[2:3], *named]:
                if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
                    continue
                if re.fullmatch(r"[^\s\0|]+\.json", node.value):
                    written = Line(self._at(node).line, node.value)
                    if output := read_output(written, file, read, self._report):
                        yield node.value, output
                    continue
                try:
                    answer_type(node.value)
                except BadType as error:
                    self._report.error(self._at(node), f"bad type for `ask`: {error}", error.hint)

    def _at(self, node: ast.expr) -> Position:
        line = self._flow.text.split("\n")[node.lineno - 1].encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, within = line[: node.col_offset].decode(), line[node.col_offset : end].decode()
        return self._flow.position(self._report.file, node.lineno, len(before) + 1, len(within))

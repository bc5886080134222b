"""This module turns a script into a flow that stands alone, with the library before it."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mentals.flows.commands import BASH, with_quoted_commands
from mentals.lang.demands import WRITING
from mentals.lang.flow import parse_python
from mentals.lang.instruction import INPUT
from mentals.lang.sentences import PLACEHOLDER
from mentals.planner.procedure import APPEND, Procedure

FUNCTIONS = (
    *("load", "read_file", "exists", "write_file", "append_file", "send_message", "user_input"),
    *("confirm", "judge", "choose", "generate", "number", "fail", "sum"),
)
_TEXT_METHODS = {
    *("capitalize", "endswith", "isdigit", "lower", "lstrip", "replace", "rsplit", "rstrip"),
    *("split", "splitlines", "startswith", "strip", "title", "upper"),
}
_LINE_BY_LINE = re.compile(
    r"(?i)\b(per line|(a|one|each|own|separate|first) (new )?(lines?|rows?))\b"
)


class AssembledFlow(NamedTuple):
    """This is the code of a flow, with the line in the script that each statement comes from."""

    text: str
    script_lines: dict[int, int]


@cache
def _library() -> str:
    """Return the library's source, without the imports between its modules."""
    statements = []
    for module in ("values", "parsing", "actions"):
        for each in ast.parse((Path(__file__).parent / f"library/{module}.py").read_bytes()).body:
            is_own_import = isinstance(each, ast.ImportFrom) and each.module != "typing"
            if not (is_own_import or isinstance(each, ast.If | ast.Expr)):
                statements.append(each)
    return ast.unparse(ast.Module(statements, []))


def assemble(script: str, procedure: Procedure) -> AssembledFlow:
    """Raises SyntaxError or UnsafeCommand."""
    tree = parse_python(script)
    numbers = [each.lineno for each in _statements(tree)]
    if "run" not in procedure.helpers:
        script = re.sub(r"(?<![\w.\"'])run\((?=f?\")", f"{BASH}(", script)
    tree = parse_python(with_quoted_commands(script, ""))
    rewriter = _Rewriter(tree, procedure)
    body = ast.unparse(ast.fix_missing_locations(rewriter.visit(tree)))
    head = "\n".join([_library(), *_settings(procedure), ""])
    own = [each for each in _statements(parse_python(body)) if not isinstance(each, ast.Import)]
    lines = {it.lineno + head.count("\n"): n for it, n in zip(own, numbers, strict=True)}
    return AssembledFlow(f"{head}{body}\nplan_finish(None, {rewriter.always_written!r})", lines)


def _statements(tree: ast.Module) -> list[ast.stmt]:
    found = (each for each in ast.walk(tree) if isinstance(each, ast.stmt))
    return sorted(found, key=lambda each: each.lineno)


def _settings(procedure: Procedure) -> Iterator[str]:
    for it in procedure.sources:
        if it.path:
            layout = [*it.layout, *([] if it.suffix is None else [it.suffix])]
            yield f"plan_layouts[{it.path!r}] = {layout!r}"
        else:
            yield f"{INPUT} = plan_parse({INPUT}, *{tuple(it.layout)!r})"
    yield f"plan_headers.update({procedure.headers!r})"
    yield f"plan_to_replace.extend({_replaced(procedure)!r})"


def _replaced(procedure: Procedure) -> list[str]:
    return [file for file, mode in procedure.modes.items() if mode == "replace"]


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _words(node: ast.expr) -> ast.List | None:
    """Return a list of the texts that a constant, or a list of constants, holds."""
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    are_words = all(isinstance(it, ast.Constant) and isinstance(it.value, str) for it in items)
    return ast.List(items, ast.Load()) if items and are_words else None


class _Rewriter(ast.NodeTransformer):
    """Sends the script's calls, comparisons and conditions through the library."""

    def __init__(self, tree: ast.Module, procedure: Procedure) -> None:
        self._procedure = procedure
        self._assigned = {
            node.targets[0].id: node.value
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        }
        self._origins = {name: self._origin(value) for name, value in self._assigned.items()}
        self._reads_status = any(
            (isinstance(node, ast.Attribute) and node.attr == "ok")
            or (
                isinstance(node, ast.If | ast.While)
                and BASH in map(self._origin, _tested(node.test))
            )
            for node in ast.walk(tree)
        )
        self.always_written = [
            each.target
            for sentence in procedure.sentences
            for each in sentence.demands_to(*WRITING)
            if each.target in _replaced(procedure) and not PLACEHOLDER.search(each.target)
            if not sentence.has_condition
        ]

    def _origin(self, node: ast.expr) -> str:
        """Return the function whose result the expression is, if that can be told."""
        if isinstance(node, ast.Name):
            node = self._assigned.get(node.id, node)
        return (
            node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""
        )

    def _condition(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return ast.UnaryOp(ast.Not(), self._condition(operand))
            case ast.BoolOp(operator, values):
                return ast.BoolOp(operator, [self._condition(each) for each in values])
        origin = (
            self._origins.get(node.id, "") if isinstance(node, ast.Name) else self._origin(node)
        )
        rewritten: ast.expr = self.visit(node)
        if origin == BASH:
            return ast.Attribute(rewritten, "ok", ast.Load())
        if origin in self._procedure.helpers:
            return _call("plan_is_yes", rewritten)
        return _call("plan_is_set", rewritten) if isinstance(node, ast.Subscript) else rewritten

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        test, node.test = self._condition(node.test), ast.Constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        return self.visit_If(node)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        tests, node.ifs = [self._condition(each) for each in node.ifs], []
        self.generic_visit(node)
        node.ifs = tests
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        return self.visit_If(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        value = self.visit(node.value) if node.value else ast.Constant(None)
        answer = value if self._procedure.output else _call("plan_lines", value)
        return ast.Return(_call("plan_finish", answer, ast.Constant(self.always_written)))  # type: ignore[arg-type]

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """Join the parts, since Python 3.11 cannot write every expression inside an f-string."""
        parts: list[ast.expr] = []
        for part in node.values:
            if not isinstance(part, ast.FormattedValue):
                parts.append(part)
            elif part.format_spec:
                spec = ast.JoinedStr([ast.FormattedValue(ast.Name("value"), -1, part.format_spec)])
                function = parse_python(f"lambda value: {ast.unparse(spec)}", "eval").body
                parts.append(ast.Call(function, [self.visit(part.value)], []))
            else:
                parts.append(_call("plan_text", self.visit(part.value)))
        return ast.Call(ast.Attribute(ast.Constant(""), "join"), [ast.List(parts)], [])

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        words = _words(node.comparators[0])
        is_list = isinstance(node.comparators[0], ast.List | ast.Tuple)
        self.generic_visit(node)
        match node.ops:
            case [ast.Eq() | ast.NotEq()] if words and not is_list:
                test = _call("plan_is_word", node.left, words)
            case [ast.In() | ast.NotIn()] if words and is_list:
                test = _call("plan_is_word", node.left, words)
            case [ast.Eq() | ast.NotEq()]:
                test = _call("plan_equal", node.left, node.comparators[0])
            case [ast.In() | ast.NotIn()]:
                test = _call("plan_is_in", node.left, node.comparators[0])
            case _:
                return node
        is_negated = isinstance(node.ops[0], ast.NotEq | ast.NotIn)
        return ast.UnaryOp(ast.Not(), test) if is_negated else test

    def visit_Call(self, node: ast.Call) -> ast.AST:
        adds_a_line = self._adds_a_line(node)
        self.generic_visit(node)
        match node.func:
            case ast.Name(name) if name in self._procedure.helpers:
                helper = self._procedure.helpers[name]
                node.args = [] if helper.input == () else node.args
                if len(node.args) > 1 and len(helper.input_fields) < 2:
                    node.args = [_call("plan_text", ast.List(node.args))]
                return node if helper.output else _call("plan_reply", node)
            case ast.Name(name) if name == BASH:
                return _call("plan_run" if self._reads_status else "plan_run_or_raise", *node.args)
            case ast.Name(name) if name == APPEND or adds_a_line:
                has_tool = APPEND in self._procedure.tools
                return _call(
                    "plan_append_file" if has_tool else "plan_append_by_writing", *node.args
                )
            case ast.Name(name) if name in FUNCTIONS:
                return _call(f"plan_{name}", *node.args)
            case ast.Name("str") if len(node.args) == 1:
                return _call("plan_text", *node.args)
            case ast.Attribute(_, "join") if len(node.args) == 1:
                node.args = [_call("plan_texts", *node.args)]
            case ast.Attribute(owner, method) if method in _TEXT_METHODS:
                node.func.value = _call("plan_string", owner)
        return node

    def _adds_a_line(self, node: ast.Call) -> bool:
        """Tell whether a write is meant to add one line to a file that the script builds."""
        match node:
            case ast.Call(ast.Name("write_file"), [ast.Constant(str(file)), content]):
                value = self._assigned.get(getattr(content, "id", ""), content)
                is_whole = isinstance(value, ast.List | ast.ListComp) or "join(" in ast.unparse(
                    value
                )
                return (
                    not is_whole
                    and file in _replaced(self._procedure)
                    and any(
                        _LINE_BY_LINE.search(sentence.text)
                        for sentence in self._procedure.sentences
                        if any(each.target == file for each in sentence.demands)
                    )
                )
        return False


def _tested(test: ast.expr) -> Iterator[ast.expr]:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _tested(operand)
        case ast.BoolOp(_, values):
            yield from (each for value in values for each in _tested(value))
        case _:
            yield test

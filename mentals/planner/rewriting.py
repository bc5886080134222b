"""This module sends a script's calls, comparisons and conditions through the library.

A small model writes what a person would say, such as `if reply == "yes"`. The library makes that
mean what the person would mean.
"""

import ast
import re
from copy import deepcopy

from mentals.flows.commands import BASH
from mentals.lang.flow import parse_python
from mentals.lang.instruction import fill
from mentals.planner.edits import always_replaced
from mentals.planner.procedure import APPEND, EDIT, QUESTION, SEARCH, WRITE, Procedure
from mentals.planner.script_facts import ScriptFacts, constant_texts

FUNCTIONS = (
    *("load", "read_file", "exists", "write_file", "send_message", "user_input", "confirm"),
    *("judge", "choose", "generate", "number", "fail", "sum", "list_files"),
)
_TEXT_METHODS = {
    *("capitalize", "endswith", "isdigit", "lower", "lstrip", "replace", "rsplit", "rstrip"),
    *("split", "splitlines", "startswith", "strip", "title", "upper"),
}
_YES, _NO = {"yes", "y"}, {"no", "n"}
_PADDING = re.compile(r"f'(?P<alignment>.?[<>^]0?)?[1-9]\d*'")  # a format that needs no number
_NEITHER = re.compile(r"(?i)\b(neither|none of (these|those|them))\b")
_LINE_BY_LINE = re.compile(
    r"(?i)\b(per line|(a|one|each|own|separate|first) (new )?(lines?|rows?)|lines like"
    r"|(two|three|four|five|\d) lines|lines such as)\b"
)


def rewritten(tree: ast.Module, procedure: Procedure) -> ast.Module:
    _free_function_names(tree)
    _Rewriter(tree, procedure).visit(tree)
    return ast.fix_missing_locations(tree)


def _free_function_names(tree: ast.Module) -> None:
    """Rename each variable that would hide a function, as in `fine = fine(days)`."""
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    functions = {name.id for name in names if name in called}
    hidden = functions & {name.id for name in names if isinstance(name.ctx, ast.Store)}
    for name in names:
        if name.id in hidden and name not in called:
            name.id = f"_{name.id}"


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _list(items: list[ast.expr]) -> ast.List:
    return ast.List(items, ast.Load())


def _texts(texts: list[str]) -> ast.List:
    return _list([ast.Constant(each) for each in texts])


def _arithmetic(left: ast.expr, operator: ast.operator, right: ast.expr) -> ast.BinOp:
    prepare = "plan_factor" if isinstance(operator, ast.Mult) else "plan_operand"
    return ast.BinOp(_call(prepare, left), operator, _call(prepare, right))


def _may_be_repeated(node: ast.expr) -> bool:
    return not any(isinstance(each, ast.Call) for each in ast.walk(node))


class _Rewriter(ast.NodeTransformer):
    """Rewrites one script."""

    def __init__(self, tree: ast.Module, procedure: Procedure) -> None:
        self._procedure = procedure
        self._facts = ScriptFacts(tree)

    def visit(self, node: ast.AST) -> ast.AST:
        new: ast.AST = super().visit(node)
        if not (isinstance(node, ast.expr) and isinstance(new, ast.expr)):
            return new
        origin = self._facts.origins.get(node)
        if origin == BASH and node in self._facts.conditions:
            return ast.Attribute(new, "ok", ast.Load())
        if origin == BASH and node not in self._facts.whole_results:
            return ast.Attribute(new, "output", ast.Load())
        if node in self._facts.conditions and origin in self._procedure.helpers:
            return _call("plan_is_set" if self._may_find_none(origin) else "plan_is_yes", new)
        if node in self._facts.conditions and isinstance(node, ast.Subscript):
            return _call("plan_is_set", new)
        return new

    def _may_find_none(self, name: str | None) -> bool:
        """Tell whether a helper answers with what it has found, or else with the word "none"."""
        helper = self._procedure.helpers.get(name or "")
        text = fill(helper.prose.text, {}) if helper and helper.prose and not helper.output else ""
        return bool(re.search(r"(?i)\bnone\b", text)) and not re.search(r"(?i)\byes\b", text)

    def _visited(self, node: ast.expr) -> ast.expr:
        new = self.visit(node)
        assert isinstance(new, ast.expr)
        return new

    def visit_Return(self, node: ast.Return) -> ast.AST:
        value = self._visited(node.value) if node.value else ast.Constant(None)
        needs_no_text = self._procedure.output or ast.unparse(value) == "None"
        answer = _call("plan_without_noise" if needs_no_text else "plan_lines", value)
        # A script that stops early must leave the files of its later steps as they are.
        emptied = always_replaced(self._procedure) if node in self._facts.last_step else []
        return ast.Return(_call("plan_finish", answer, _texts(emptied)))

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _call("plan_items", node.iter, ast.Constant(isinstance(node.target, ast.Tuple)))
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        return self.visit_For(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add):
            return _call("plan_add", node.left, node.right)
        return _arithmetic(node.left, node.op, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if not _may_be_repeated(node.target):
            node.value = _call("plan_operand", self._visited(node.value))
            return node
        self.generic_visit(node)
        if isinstance(node.op, ast.Add):
            return ast.Assign([node.target], _call("plan_increased", node.target, node.value))
        return ast.Assign([node.target], _arithmetic(node.target, node.op, node.value))

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        """Spell out `key=counts.get`, since a flow cannot pass a method around."""
        if node.arg == "key" and isinstance(node.value, ast.Attribute):
            owner, method = ast.unparse(node.value.value), node.value.attr
            call = f"_key.{method}()" if owner == "str" else f"{owner}.{method}(_key)"
            node.value = parse_python(f"lambda _key: {call}", "eval").body
        return self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """Join the parts, since Python 3.11 cannot write every expression inside an f-string."""
        parts: list[ast.expr] = []
        for part in node.values:
            if not isinstance(part, ast.FormattedValue):
                parts.append(part)
            elif part.format_spec:
                spec = ast.JoinedStr([ast.FormattedValue(ast.Name("value"), -1, part.format_spec)])
                function = parse_python(f"lambda value: {ast.unparse(spec)}", "eval").body
                value = self._visited(part.value)
                if not (padding := _PADDING.fullmatch(ast.unparse(part.format_spec))):
                    value = _call("plan_operand", value)
                elif padding["alignment"]:
                    value = _call("plan_text", value)
                parts.append(ast.Call(function, [value], []))
            else:
                parts.append(_call("plan_text", self._visited(part.value)))
        return ast.Call(ast.Attribute(ast.Constant(""), "join"), [_list(parts)], [])

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 2 and _may_be_repeated(middle := node.comparators[0]):
            first = ast.Compare(node.left, node.ops[:1], [deepcopy(middle)])
            second = ast.Compare(middle, node.ops[1:], node.comparators[1:])
            self._facts.origins[first.comparators[0]] = self._facts.origins[middle]
            return ast.BoolOp(ast.And(), [self._visited(first), self._visited(second)])
        left, right = node.left, node.comparators[0]
        words, is_a_list = constant_texts(right), isinstance(right, ast.List | ast.Tuple)
        source, ignores_case = self._source_of_text(left), bool({left, right} & self._facts.recased)
        is_item_recased = left in self._facts.recased
        if self._procedure.ignores_case:
            ignores_case = is_item_recased = True
        self.generic_visit(node)
        left, right = node.left, node.comparators[0]
        match node.ops:
            case [ast.Eq() | ast.NotEq()] if words and not is_a_list:
                test = self._word_test(left, words, source)
            case [ast.In() | ast.NotIn()] if words and is_a_list:
                test = self._word_test(left, words, source)
            case [ast.Eq() | ast.NotEq()] if ignores_case:
                test = _call("plan_equal_in_any_case", left, right)
            case [ast.Eq() | ast.NotEq()]:
                test = _call("plan_equal", left, right)
            case [ast.In() | ast.NotIn()]:
                test = _call(
                    "plan_is_in_any_case" if is_item_recased else "plan_is_in", left, right
                )
            case [ast.Is() | ast.IsNot()] if self._may_find_none(source):
                test = _call("plan_is_word", left, _texts(["none", ""]))
            case [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]:
                return ast.Compare(_call("plan_compare", left, right), node.ops, [ast.Constant(0)])
            case _:
                return node
        is_negated = isinstance(node.ops[0], ast.NotEq | ast.NotIn | ast.IsNot)
        return ast.UnaryOp(ast.Not(), test) if is_negated else test

    def _source_of_text(self, node: ast.expr) -> str | None:
        match node:
            case ast.Call(ast.Attribute(owner, "lower" | "upper" | "strip")):
                return self._source_of_text(owner)
        return self._facts.origins.get(node)

    def _word_test(self, value: ast.expr, words: list[str], source: str | None) -> ast.expr:
        """A person may agree in other words than yes, and a helper may add a remark."""
        said, is_a_helper = {word.lower() for word in words}, source in self._procedure.helpers
        if source == QUESTION or is_a_helper:
            others = (it for it in self._facts.words_tested if it.lower() not in _YES | _NO)
            for meaning, spellings in (("yes", _YES), ("no", _NO)):
                if said <= spellings:
                    return _call("plan_says", value, ast.Constant(meaning), _texts(sorted(others)))
        match value:  # a file that lacks a field does not have that word in it
            case ast.Subscript(owner, ast.Constant(key)) if self._is_a_field_of_files(key):
                value = _call("plan_field", owner, ast.Constant(key))
        return _call("plan_names" if is_a_helper else "plan_is_word", value, _texts(words))

    def _is_a_field_of_files(self, key: object) -> bool:
        return any(key in each.keys for each in self._procedure.sources if each.suffix is not None)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        adds_a_line, names_a_file = self._adds_a_line(node), self._names_a_file_of_a_folder(node)
        _make_a_row_of_cells(node)
        match node:
            case ast.Call(ast.Name("int"), [reply]) if self._source_of_text(reply) == QUESTION:
                node.args = [_call("str", reply)]  # so that 4.5 is no whole number
        self.generic_visit(node)
        if names_a_file:
            node.args[0] = _call("plan_path", node.args[0])
        if isinstance(node.func, ast.Name) and node.func.id in self._procedure.helpers:
            return self._helper_call(node, node.func.id)
        new = self._library_call(node, adds_a_line)
        new.keywords = node.keywords  # one that the library lacks must be an error
        return new

    def _library_call(self, node: ast.Call, adds_a_line: bool) -> ast.Call:
        match node.func:
            case ast.Name(name) if name == BASH:
                return _call(
                    "plan_run" if self._facts.reads_status else "plan_run_or_raise", *node.args
                )
            case ast.Name(name) if name == APPEND or adds_a_line:
                has_tool = APPEND in self._procedure.tools
                function = "plan_append_file" if has_tool else "plan_append_by_writing"
                return _call(function, *node.args)
            case ast.Name(name) if name == WRITE and WRITE not in self._procedure.tools:
                return _call("plan_write_by_appending", *node.args)
            case ast.Name(name) if name in (SEARCH, EDIT):
                return _call(f"plan_{name}", *node.args, ast.Constant(self._procedure.ignores_case))
            case ast.Name("choose") if _NEITHER.search(self._procedure.text):
                return _call("plan_choose_or_neither", *node.args)
            case ast.Name(name) if name in FUNCTIONS:
                return _call(f"plan_{name}", *node.args)
            case ast.Name("str") if len(node.args) == 1:
                return _call("plan_text", *node.args)
            case ast.Name("int" | "float") if len(node.args) == 1 and not self._facts.has_a_try:
                node.args = [_call("plan_convertible", *node.args)]
            case ast.Name("sorted") | ast.Attribute(_, "sort"):
                _sort_by(node, self._sort_key())
            case ast.Name("round") if len(node.args) == 2 and "decimal" in self._procedure.text:
                return _call("plan_round", *node.args)
            case ast.Name("min" | "max"):
                _sort_by(node, "plan_rank")
            case ast.Attribute(_, "join") if len(node.args) == 1:
                node.args = [_call("plan_texts", *node.args)]
            case ast.Attribute(owner, method) if method in _TEXT_METHODS:
                node.func.value = _call("plan_string", owner)
        return node

    def _names_a_file_of_a_folder(self, call: ast.Call) -> bool:
        """A path that the script spells out is meant as it stands."""
        match call:
            case ast.Call(ast.Name(name), [path, *_]) if name in ("load", "read_file", EDIT):
                value = self._facts.value_of(path)
                return name not in self._procedure.helpers and not isinstance(value, ast.Constant)
        return False

    def _sort_key(self) -> str:
        if self._procedure.sorts_by_amount:
            return "plan_amount"
        return "plan_alphabetical" if self._procedure.sorts_by_name else "plan_rank"

    def _helper_call(self, node: ast.Call, name: str) -> ast.expr:
        helper = self._procedure.helpers[name]
        node.args = [] if helper.input == () else node.args
        if len(node.args) > 1 and len(helper.input_fields) < 2:
            node.args = [_call("plan_text", _list(node.args))]
        call: ast.expr = node
        if helper.uses or helper.prose is None:  # it could read a file whose lines are held
            call = ast.BoolOp(ast.Or(), [_call("plan_forget_files"), node])
        return call if helper.output else _call("plan_reply", call)

    def _adds_a_line(self, node: ast.Call) -> bool:
        """Tell whether a write is meant to add to a file: one that must stay, or is built up."""
        match node:
            case ast.Call(ast.Name("write_file"), [ast.Constant(str(file)), content]):
                if self._procedure.modes.get(file) == "append":
                    return file not in self._facts.files_read
                is_by_lines = any(
                    _LINE_BY_LINE.search(sentence.text)
                    for sentence in self._procedure.sentences
                    if any(each.target == file for each in sentence.demands)
                )
                is_replaced = file in self._procedure.replaced
                return is_by_lines and is_replaced and content not in self._facts.whole_files
        return False


def _make_a_row_of_cells(call: ast.Call) -> None:
    """A list of fields that is added to a table is one row, and not a list of lines."""
    match call:
        case ast.Call(ast.Name("append_file"), [_, ast.List([_, _, *_] as cells)]):
            if any(isinstance(each, ast.Subscript) for each in cells):
                call.args[1] = ast.Tuple(cells, ast.Load())


def _sort_by(call: ast.Call, rank: str) -> None:
    key = next((each.value for each in call.keywords if each.arg == "key"), None)
    if key is None:
        call.keywords.append(ast.keyword("key", ast.Name(rank, ast.Load())))
    elif isinstance(key, ast.Lambda):
        key.body = _call(rank, key.body)

"""This module notes where each value of a script comes from, before the script is rewritten."""

import ast
import re
from collections.abc import Iterator

from mentals.flows.commands import BASH
from mentals.lang.flow import calls_of


def constant_texts(node: ast.expr) -> list[str]:
    """Return the texts that a constant, or a list of constants, holds."""
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    words = [it.value for it in items if isinstance(it, ast.Constant) and isinstance(it.value, str)]
    return words if len(words) == len(items) else []


def _tested(test: ast.expr) -> Iterator[ast.expr]:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _tested(operand)
        case ast.BoolOp(_, values):
            yield from (each for value in values for each in _tested(value))
        case _:
            yield test


def _conditions(tree: ast.Module) -> Iterator[ast.expr]:
    """Yield each expression that the script takes as true or false."""
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp | ast.While):
            yield from _tested(node.test)
        elif isinstance(node, ast.comprehension):
            yield from (each for test in node.ifs for each in _tested(test))


class ScriptFacts:
    """Holds what is known of the nodes of one script."""

    def __init__(self, tree: ast.Module) -> None:
        nodes = list(ast.walk(tree))
        assignments = [node for node in nodes if isinstance(node, ast.Assign)]
        self._assigned = {
            each.targets[0].id: each.value
            for each in sorted(assignments, key=lambda it: -it.lineno)
            if isinstance(each.targets[0], ast.Name)
        }
        self.origins = {node: self._origin(node) for node in nodes if isinstance(node, ast.expr)}
        self.whole_files = {node for node in nodes if self._is_a_whole_text(node)}
        self.recased = {node for node in nodes if self._is_recased(node)}
        reads = [*calls_of(tree, "load"), *calls_of(tree, "read_file")]
        self.files_read = {
            word for call in reads for it in call.args for word in constant_texts(it)
        }
        self.last_step = {node for each in tree.body[-1:] for node in ast.walk(each)}
        self.has_a_try = any(isinstance(node, ast.Try) for node in nodes)
        self.conditions = set(_conditions(tree))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        self.reads_status = any(each.attr == "ok" for each in attributes) or any(
            self.origins[each] == BASH for each in self.conditions
        )
        # Anywhere else, the result of a command stands for what it has printed.
        self.whole_results = {each.value for each in attributes if each.attr in ("ok", "output")}
        self.whole_results |= {each.value for each in assignments} | self.conditions
        if any(self.origins[it.value] != BASH for it in attributes if it.attr in ("ok", "output")):
            self.whole_results |= set(calls_of(tree, BASH))  # they are kept in a list or a dict
        tests = (node for node in nodes if isinstance(node, ast.Compare))
        self.words_tested = {word for it in tests for word in constant_texts(it.comparators[0])}

    def value_of(self, node: ast.AST) -> ast.AST:
        """Return what a variable is first set to, or any other node as it is."""
        return self._assigned.get(node.id, node) if isinstance(node, ast.Name) else node

    def _origin(self, node: ast.expr) -> str:
        """Return the function whose result the expression is, if that can be told."""
        match node:
            case ast.Name(name, ast.Load()) if not isinstance(self._assigned.get(name), ast.Name):
                node = self._assigned.get(name, node)
        match node:
            case ast.Call(ast.Name(function)):
                return function
        return ""

    def _is_a_whole_text(self, node: ast.AST) -> bool:
        value = self.value_of(node)
        match value:
            case ast.List() | ast.ListComp() | ast.Dict() | ast.Call(ast.Attribute(_, "join")):
                return True
            case ast.JoinedStr():
                return bool(re.search(r"\\n.{2}", ast.unparse(value)))  # it has several lines
        return False

    def _is_recased(self, node: ast.AST) -> bool:
        """Tell whether a value is put in one letter case, which is done to ignore the case."""
        value = self.value_of(node)
        is_a_call = isinstance(value, ast.Call)
        return is_a_call and bool(
            re.search(r"\.(lower|upper)\(\)(\.strip\(\))?$", ast.unparse(value))
        )

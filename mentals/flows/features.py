"""The type checker knows more of Python than Monty has, so what a flow uses is tried out."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from functools import cache

import pydantic_monty as monty

from mentals.flows.interpreter import MAKE_CALLS_FIRST, MODULES
from mentals.lang.flow import ASK, BUILT_IN_NAMES, bound_names

_USE_A_SCRIPT = "for all of Python, call an instruction with `## run: python`"
_SAMPLES = {str: '""', dict: "{}", list: "[]", set: "{0}"}
_TAKE_ALL_ITEMS = {"all", "any", "dict", "list", "max", "min", "set", "sorted", "sum", "tuple"}
Missing = tuple[ast.expr | ast.stmt, str, str]  # a place, a message and a hint


class Features:
    """Finds each place where a flow uses something that Monty lacks."""

    def __init__(self, tree: ast.Module, callees: Iterable[str], pool: monty.Monty) -> None:
        self._nodes, self._bound, self._pool = list(ast.walk(tree)), bound_names(tree), pool
        self._functions = {*callees, ASK} - self._bound
        self._builtins = set(dir(builtins)) - self._bound - self._functions - BUILT_IN_NAMES
        self._modules = _modules(self._nodes)
        self._own_attributes = self._bound | set_attributes(tree)
        self._error_of = cache(self._try_out)

    def missing(self) -> Iterator[Missing]:
        tries = (node for node in self._nodes if isinstance(node, ast.Try) and node.handlers)
        optional = {statement for each in tries for statement in each.body}
        for node in self._nodes:
            if node in optional or not isinstance(node, ast.expr | ast.stmt):
                continue
            if message := self._what_it_lacks(node):
                yield node, message, _USE_A_SCRIPT
            if isinstance(node, ast.Call):
                yield from self._bad_callbacks(node)

    def _what_it_lacks(self, node: ast.expr | ast.stmt) -> str:
        match node:
            case ast.Import() | ast.ImportFrom():
                if error := self._error_of(ast.unparse(node)):
                    return f"a flow cannot import this: {error}"
            case ast.Name(name) if name in self._builtins and self._error_of(name):
                return f"a flow has no `{name}`"
            case ast.ClassDef(bases=[ast.Name(base), *_]) if base in self._builtins:
                if self._error_of(f"class Own({base}): pass"):
                    return f"a flow's class cannot inherit from `{base}`"
            case ast.Attribute(ast.Name(name), attribute) if name in self._modules:
                module = self._modules[name]
                if self._is_absent(f"import {module} as module\nmodule.{attribute}"):
                    return f"a flow has no `{module}.{attribute}`"
            case ast.Call(ast.Attribute() as method):
                if (sample := self._on_a_sample(method)) and self._is_absent(f"{sample}()"):
                    return f"a flow has no method `{method.attr}`"
        return ""

    def _bad_callbacks(self, call: ast.Call) -> Iterator[Missing]:
        """Monty cannot pause within a sort key or `list(map(...))`, nor pass a method around."""
        for callback in self._callbacks(call):
            sample = self._on_a_sample(callback) if isinstance(callback, ast.Attribute) else ""
            if sample and self._is_absent(sample):
                hint = f"write `lambda item: {ast.unparse(callback)}(item)`"
                yield callback, "a flow cannot pass a method as a function", hint
            called = [each.func for each in ast.walk(callback) if isinstance(each, ast.Call)]
            for each in called if isinstance(callback, ast.Lambda) else [callback]:
                if (name := ast.unparse(each)) in {*self._functions, "shlex.quote", "shlex.join"}:
                    yield each, f"`{name}` cannot be called from here", MAKE_CALLS_FIRST

    def _callbacks(self, call: ast.Call) -> Iterator[ast.expr]:
        """Yield each function that a built-in function or method will call by itself."""
        match call.func:
            case ast.Name("sorted" | "min" | "max") | ast.Attribute(attr="sort"):
                yield from (each.value for each in call.keywords if each.arg == "key")
        is_join = isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Constant)
        if is_join or getattr(call.func, "id", "") in _TAKE_ALL_ITEMS & self._builtins:
            match call.args:
                case [ast.Call(ast.Name("map" | "filter"), [function, *_]), *_]:
                    yield function

    def _on_a_sample(self, method: ast.Attribute) -> str:
        """Return the method as that of a built-in value, or "" if it may be something else."""
        owner = getattr(method.value, "id", "")
        if owner in self._modules or method.attr in self._own_attributes:
            return ""
        if owner in self._builtins:
            return f"{owner}.{method.attr}"
        samples = [text for kind, text in _SAMPLES.items() if hasattr(kind, method.attr)]
        return f"{samples[0]}.{method.attr}" if samples else ""

    def _is_absent(self, code: str) -> bool:
        return isinstance(self._error_of(code), AttributeError)

    def _try_out(self, code: str) -> BaseException | None:
        with self._pool.checkout(external_modules=MODULES) as session:
            try:
                session.feed_run(code)
            except monty.MontyError as error:
                return error.exception()
        return None


def set_attributes(tree: ast.Module) -> set[str]:
    """Return the attributes to which the code gives a value."""
    return {it.attr for it in ast.walk(tree) if isinstance(it, ast.Attribute) and _is_set(it)}


def _is_set(node: ast.Attribute | ast.Name) -> bool:
    return isinstance(node.ctx, ast.Store)


def _modules(nodes: list[ast.AST]) -> dict[str, str]:
    """Return the imported modules by their names, apart from names that have another use too."""
    others = {node.id for node in nodes if isinstance(node, ast.Name) and _is_set(node)}
    others |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    aliases = (each for node in nodes if isinstance(node, ast.Import) for each in node.names)
    modules = {each.asname or each.name: each.name for each in aliases}
    return {name: module for name, module in modules.items() if name not in others}

"""A flow's code is prepared for Monty here, with every line left where its author put it."""

import ast
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from mentals.lang.flow import EACH, bound_names, calls_of, parse_python, top_level_returns

BEGIN_EACH, BEGIN_ITEM, END_EACH, LEAVE_EACH = MARKERS = (
    "_begin_each",
    "_begin_item",
    "_end_each",
    "_leave_each",
)

# A function cannot leave Monty, so `each` runs inside it and tells the host where it stands.
# The host may put off an item's call, and then `_end_each` returns its result by index.
# A flow shares the prelude's globals, and may well have a `type` or a `list` of its own.
PRELUDE = f"""
_dict, _isinstance, _iter, _len = dict, isinstance, iter, len
_repr, _str, _texts, _type = repr, str, (str, bytes), type

def {EACH}(function, items):
    if _isinstance(items, _str):
        raise TypeError("each needs a list, and got a text; split it, as with .splitlines()")
    items = [item for item in items]
    results = []
    failure = None
    {BEGIN_EACH}(_len(items))
    try:
        for item in items:
            {BEGIN_ITEM}(_repr(item)[:200])
            results.append(function(item))
    except RuntimeError as error:
        failure = _str(error)
    except Exception as error:
        {LEAVE_EACH}(_str(error))
        raise
    for index, result in {END_EACH}(failure).items():
        results[index] = result
    return results

def _as_data(value):
    if _isinstance(value, _texts):
        return value
    if _isinstance(value, _dict):
        return {{key: _as_data(item) for key, item in value.items()}}
    if _type(value) is _type(_as_data):
        raise TypeError("a function cannot leave a flow; call it")
    try:
        items = _iter(value)
    except TypeError:
        return value
    return [_as_data(item) for item in items]

def eval(*arguments):
    raise NameError("a flow cannot run text as code")

exec = eval
"""
ITEM_CALL_IN_PRELUDE = PRELUDE.index("function(item)")


class Script(NamedTuple):
    """The code that Monty is given. Monty reports a place in it as an offset in bytes."""

    text: str
    line_starts: list[int]
    # These calls are the whole body of a lambda that is given to `each`.
    item_calls: frozenset[tuple[int, int]]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)


@lru_cache(maxsize=256)
def script_for(code: str, functions: frozenset[str]) -> Script:
    """Prepare code that may call these functions of the host."""
    # Without the last line, Monty would take the value of a final expression for the answer.
    text = _with_values_as_data(code, functions) + "\nNone"
    starts = _line_starts(text.encode())
    spans = (_span(call, starts) for call in _item_calls(parse_python(text)))
    return Script(text, starts, frozenset(spans))


def _with_values_as_data(code: str, functions: frozenset[str]) -> str:
    """Turn ranges and the views of a dict into lists, which would leave Monty as their repr."""
    data, tree = bytearray(code.encode()), parse_python(code)
    starts = _line_starts(bytes(data))
    values = [each.value for each in top_level_returns(tree) if each.value]
    values += _arguments(tree, functions - bound_names(tree))
    insertions = []
    for start, end in (_span(value, starts) for value in values):
        insertions += [(start, b" _as_data(("), (end, b"))")]
    for offset, text in sorted(insertions, reverse=True):
        data[offset:offset] = text
    return data.decode()


def _arguments(tree: ast.Module, functions: frozenset[str]) -> Iterator[ast.expr]:
    """Yield each argument of these functions that may not be plain data."""
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in functions:
            for argument in [*node.args, *(keyword.value for keyword in node.keywords)]:
                value = argument.value if isinstance(argument, ast.Starred) else argument
                if not isinstance(value, ast.Constant | ast.JoinedStr | ast.GeneratorExp):
                    yield value
        if not isinstance(node, ast.JoinedStr):  # Python 3.11 has no exact places within one
            pending += ast.iter_child_nodes(node)


def _item_calls(tree: ast.Module) -> Iterator[ast.Call]:
    if any(isinstance(node, ast.FunctionDef) and node.name == EACH for node in ast.walk(tree)):
        return
    for call in calls_of(tree, EACH):
        for argument in [*call.args[:1], *(keyword.value for keyword in call.keywords)]:
            if isinstance(argument, ast.Lambda) and isinstance(argument.body, ast.Call):
                yield argument.body


def _line_starts(data: bytes) -> list[int]:
    return [0, *accumulate(map(len, data.splitlines(keepends=True)))]


def _span(node: ast.expr, line_starts: list[int]) -> tuple[int, int]:
    assert node.end_lineno is not None and node.end_col_offset is not None
    start = line_starts[node.lineno - 1] + node.col_offset
    return start, line_starts[node.end_lineno - 1] + node.end_col_offset

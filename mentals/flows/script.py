"""A flow's code is prepared for Monty here, with every line left where its author put it."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from mentals.flows.coverage import REACH
from mentals.flows.substitution import SUBSTITUTION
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
_dict, _int, _isinstance, _iter, _len = dict, int, isinstance, iter, len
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
        is_quoted = _isinstance(error, KeyError) and error.args
        {LEAVE_EACH}(_str(error.args[0] if is_quoted else error))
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
{SUBSTITUTION}{REACH}"""
ITEM_CALL_IN_PRELUDE = PRELUDE.index("function(item)")
_SHOWS_ITS_CODE = re.compile(r"=\s*[}!:]")  # as f"{total=}" does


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
    text = _with_helpers(code, functions) + "\nNone"
    starts = _line_starts(text.encode())
    spans = (_span(call, starts) for call in _item_calls(parse_python(text)))
    return Script(text, starts, frozenset(spans))


def _with_helpers(code: str, functions: frozenset[str]) -> str:
    """Put a call of one of the prelude's helpers around each value that needs it."""
    data, tree = bytearray(code.encode()), parse_python(code)
    starts = _line_starts(bytes(data))
    insertions = []
    for helper, value in _helpers(tree, code, functions):
        start, end = _span(value, starts)
        # Of two values that start at one place, the longer one gets the outer call.
        insertions += [(start, -end, f"({helper}(("), (end, 0, ")))")]
    for offset, _, text in sorted(insertions, reverse=True):
        data[offset:offset] = text.encode()
    return data.decode()


def _helpers(
    tree: ast.Module, code: str, functions: frozenset[str]
) -> Iterator[tuple[str, ast.expr]]:
    """Yield each value for which Monty would differ from Python, after its helper's name."""
    # A range or the view of a dict would leave Monty as its repr.
    yield from (("_as_data", each.value) for each in top_level_returns(tree) if each.value)
    own_names = bound_names(tree)
    for call in _calls_with_exact_places(tree, code):
        match call:
            case ast.Call(ast.Name(name)) if name in functions and name not in own_names:
                yield from (("_as_data", value) for value in _arguments(call))
            case ast.Call(ast.Attribute(ast.Name("shlex"), "join")):
                yield from (("_as_data", value) for value in _arguments(call))
            case ast.Call(ast.Attribute(owner, "sub")):
                yield "_with_sub", owner
            case ast.Call(ast.Name("next"), [first, *_]) if "next" not in own_names | functions:
                if _is_a_list_in_monty(first):
                    yield "_iter", first


def _is_a_list_in_monty(value: ast.expr) -> bool:
    """Tell whether the value is a new iterator in Python, of which Monty makes a list."""
    match value:
        case ast.GeneratorExp() | ast.Call(ast.Name("enumerate" | "reversed" | "zip")):
            return True
        case ast.Call(ast.Attribute(attr="finditer")):
            return True
    return False


def _calls_with_exact_places(tree: ast.Module, code: str) -> Iterator[ast.Call]:
    """Python 3.11 has no exact places within an f-string that takes several lines."""
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call):
            yield node
        if isinstance(node, ast.JoinedStr):
            line = code.split("\n")[node.lineno - 1]
            if node.end_lineno != node.lineno or _SHOWS_ITS_CODE.search(line):
                continue
        pending += ast.iter_child_nodes(node)


def _arguments(call: ast.Call) -> Iterator[ast.expr]:
    """Yield each argument that may not be plain data."""
    for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
        value = argument.value if isinstance(argument, ast.Starred) else argument
        if not isinstance(value, ast.Constant | ast.JoinedStr | ast.GeneratorExp):
            yield value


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

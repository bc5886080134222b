"""This module finds where a flow searches for words, though its prose asks what a text means."""

import ast
import re
from calendar import day_name, month_name
from collections.abc import Iterator

from mentals.lang.flow import ASK, calls_of

_SEARCHES = {"count", "endswith", "find", "index", "rfind", "startswith"}
_PATTERN_SEARCHES = {"compile", "findall", "finditer", "fullmatch", "match", "search"}
_QUOTED = re.compile(r'"([^"\n]+)"|`([^`]+)`|“([^”\n]+)”|(?<!\w)[\'‘]([^\'’\n]+)[\'’](?!\w)')
_LISTED = r"(\S+(?:(?<=,) (?!or |and )\S+)*(?: (?:or|and) \S+)?)"  # as in: a, b or c
_NAMED_AS_TEXT = re.compile(
    r"(?i)\b(?:words?|string|prefix|suffix|(?:field|column|key|name)s? contains?"
    r"|(?:field|column|key)s?|prints(?: either)?"
    rf"|(?:start|begin|end)(?:s|ing|ning)? (?:with|in))\s+{_LISTED}"
    r"|\btext\s+(\S+)|(\S+)\s+(?=(?:field|column)s?\b)|\b(?:they|user) \w+ (yes|no)\b"
)
_NOTATION = re.compile(r"\A\.\w{1,5}\$?\Z|\w+\??://")  # an extension, or the scheme of a URL
_UNLIKE_A_WORD = re.compile(r"\S*(?:[A-Z]{2}|\w[_./:=<>-]\w|[.<\[]\w|\d)\S*")
_CALENDAR = {name.casefold() for name in (*day_name, *month_name)}
WORD = re.compile(r"[^\W\d_]{2,}")


def searches_for_meaning(tree: ast.Module, prose: str) -> Iterator[str]:
    """Yield each text that the code searches for, and that the prose does not give as exact."""
    exact = _exact_words(prose) | _choices_in(tree) | _CALENDAR
    for text in (*_texts_searched_for(tree), *_whole_words_searched_for(tree)):
        if not set(WORD.findall(_NOTATION.sub(" ", text).casefold())) <= exact:
            yield text


def _exact_words(prose: str) -> set[str]:
    """Return the words that the prose gives as text to match, and not for their meaning."""
    marked = ["".join(groups) for groups in _QUOTED.findall(prose) + _NAMED_AS_TEXT.findall(prose)]
    unusual = [each for each in prose.split() if _UNLIKE_A_WORD.fullmatch(each[:200])]
    return set(WORD.findall(" ".join([*marked, *unusual]).casefold()))


def _choices_in(tree: ast.Module) -> set[str]:
    """Return the words that the flow's questions offer as answers, which it may then look for."""
    choices = []
    for call in (*calls_of(tree, ASK), *calls_of(tree, "choose")):
        for kind in [*call.args[2:3], *(it.value for it in call.keywords if it.arg == "type")]:
            choices += texts_in(kind, tree)
    return set(WORD.findall(" ".join(choices).casefold()))


def _texts_searched_for(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, [ast.In() | ast.NotIn()], [within]):
                if not isinstance(within, ast.List | ast.Tuple | ast.Set):
                    yield from texts_in(left, tree)
            case ast.Call(ast.Attribute(ast.Name("re"), name), [pattern, *_]):
                for text in _texts_in_pattern(pattern, tree) if name in _PATTERN_SEARCHES else ():
                    yield re.sub(r"\\.|\[[^\]]*\]|\(\?(P<\w+>|[a-zA-Z]+)", " ", text).strip()
            case ast.Call(ast.Attribute(_, name), [text, *_]) if name in _SEARCHES:
                yield from texts_in(text, tree)
            case ast.Call(ast.Name("search_files"), [pattern, *_]):
                yield from texts_in(pattern, tree)


def _whole_words_searched_for(tree: ast.Module) -> Iterator[str]:
    """Yield the texts that are compared with each word of a text, or with the set of its words."""
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(left, ast.BitAnd(), right) | ast.Call(
                ast.Attribute(left, "intersection" | "isdisjoint"), [right]
            ):
                if _gives_words(left, tree) or _gives_words(right, tree):
                    yield from (*texts_in(left, tree), *texts_in(right, tree))
            case (
                ast.For(ast.Name(word), words)
                | ast.GeneratorExp(_, [ast.comprehension(ast.Name(word), words)])
                | ast.ListComp(_, [ast.comprehension(ast.Name(word), words)])
            ) if _gives_words(words, tree):
                for test in (each for each in ast.walk(node) if isinstance(each, ast.Compare)):
                    if re.match(rf"{word}\b(?!\[)", ast.unparse(test.left)):
                        yield from texts_in(test.comparators[0], tree)


def _gives_words(node: ast.expr, tree: ast.Module, followed: frozenset[str] = frozenset()) -> bool:
    match node:
        case ast.Call(ast.Attribute(_, "split"), []) | ast.Call(ast.Attribute(_, "findall")):
            return True
        case ast.Call(ast.Name("set"), [items]):
            return _gives_words(items, tree, followed)
        case ast.Name(name) if name not in followed:
            return any(_gives_words(it, tree, followed | {name}) for it in _sources_of(name, tree))
    return False


def _texts_in_pattern(pattern: ast.expr, tree: ast.Module) -> Iterator[str]:
    """Yield the texts that a pattern is, or is built from, as in `"|".join(words)`."""
    values = list(_sources_of(pattern.id, tree)) if isinstance(pattern, ast.Name) else []
    for value in [pattern, *values]:
        yield from texts_in(value, tree)
        for node in ast.walk(value):
            match node:
                case ast.Call(ast.Attribute(_, "join" | "escape"), [part]):
                    yield from texts_in(part, tree)
                case ast.FormattedValue(part):
                    yield from texts_in(part, tree)


def texts_in(node: ast.expr, tree: ast.Module, followed: frozenset[str] = frozenset()) -> list[str]:
    """Return the texts in the code that an expression can stand for."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [text for item in items for text in texts_in(item, tree, followed)]
        case ast.Call(ast.Attribute(owner, "lower" | "upper" | "casefold" | "split")) | ast.Call(
            ast.Name("set"), [owner]
        ):
            return texts_in(owner, tree, followed)
        case ast.Name(name) if name not in followed:
            sources = _sources_of(name, tree)
            return [text for each in sources for text in texts_in(each, tree, followed | {name})]
    return []


def _sources_of(name: str, tree: ast.Module) -> Iterator[ast.expr]:
    """Yield each expression that gives the name its value, or holds its values."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.Assign([ast.Name(target)], value)
                | ast.AnnAssign(ast.Name(target), _, ast.expr() as value)
                | ast.For(ast.Name(target), value)
                | ast.comprehension(ast.Name(target), value)
            ) if target == name:
                yield value
            case ast.For(pair, items) | ast.comprehension(pair, items):
                yield from _sources_in_dict(name, pair, items, tree)
            case ast.FunctionDef(function, ast.arguments(args=parameters)):
                for call in calls_of(tree, function):
                    given = zip(parameters, call.args, strict=False)
                    yield from (value for parameter, value in given if parameter.arg == name)


def _sources_in_dict(
    name: str, pair: ast.expr, items: ast.expr, tree: ast.Module
) -> Iterator[ast.expr]:
    """Yield the keys or the values that the name takes in `for key, value in table.items()`."""
    match pair, items:
        case (
            ast.Tuple([ast.Name(key), ast.Name(value)]),
            ast.Call(ast.Attribute(ast.Name(table), "items")),
        ) if name in (key, value):
            for node in ast.walk(tree):
                match node:
                    case ast.Assign([ast.Name(target)], ast.Dict(keys, values)) | ast.AnnAssign(
                        ast.Name(target), _, ast.Dict(keys, values)
                    ) if target == table:
                        yield from filter(None, keys if name == key else values)

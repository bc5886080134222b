"""`## key: value` lines: which are directives, and what their values mean."""

import re
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from mentals.base.text import closest
from mentals.lang.diagnostics import Position, Report
from mentals.lang.names import fold, is_name
from mentals.lang.outline import Line
from mentals.lang.sources import as_import, is_outside, parse_mcp_name

GUARDS = ("confirm", "verify")
_DIRECTIVE = re.compile(r" {0,3}##\s*(?P<key>[A-Za-z][A-Za-z_ -]{0,30}):\s*(?P<value>.*)")
_WITHOUT_COLON = re.compile(r" {0,3}##\s*((?:keep|max)[_ -]?context)[\s=]+(?:true|false|\d+)\s*")
_COLLECTION = r"(?:[\w.-]|\{\{[\w-]+\}\})+"
_LISTED = re.compile(r"[^,\s][^,]*")


def _boolean(value: str) -> bool:
    return bool(("false", "true").index(value.lower()))


def _matching(pattern: str, convert: Callable[[str], Any] = str) -> Callable[[str], Any]:
    def read(value: str) -> Any:
        if not re.fullmatch(pattern, value):
            raise ValueError(value)
        return convert(value)

    return read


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
    """Each item of a comma-separated list, without a bullet or quotes, and its offset."""
    for match in _LISTED.finditer(text):
        name = match[0].removeprefix("- ").strip().strip("`\"'")
        yield name, match.start() + match[0].find(name)


class Kind(NamedTuple):
    key: str
    read: Callable[[str], Any]  # raises ValueError
    expected: str = ""
    any_case: bool = False
    warns: bool = False  # with a capital it is body text, but gets a warning


_KINDS = {
    kind.key.replace("_", ""): kind
    for kind in [
        Kind("use", str, any_case=True),
        Kind("input", _matching(".+"), "a few words on what to pass, or `none`"),
        Kind("keep_context", _boolean, "`true` or `false`", any_case=True),
        Kind("max_context", _matching("[0-9]{1,9}", int), "a number of messages", any_case=True),
        Kind("description", _matching(".+"), "a few words for callers"),
        Kind("model", _matching(r"[^\s{}]+|[^{}]+\.gguf"), "the name of a model"),
        Kind("temperature", _matching(r"[01](\.\d*)?|\.\d+|2(\.0*)?", float), "a number, 0 to 2"),
        Kind("memory", _matching(_COLLECTION), "a collection's name, in one word", warns=True),
        Kind("run", _matching("bash|python"), "`bash` or `python`", warns=True),
        Kind("output", _matching(r"(?!\{\{)[{\[].*|[^\s\0]+\.json"), warns=True),
        Kind("verify", _reference, "the name of one instruction", warns=True),
        Kind("parallel", _boolean, "`true` or `false`", warns=True),
        Kind("confirm", _names, "names of tools, separated by commas", warns=True),
    ]
}


class Directive(NamedTuple):
    key: str
    value: Any  # None after an error, which has been reported
    position: Position  # of the value
    written: Line  # the part of the line that holds the value


def read_directive(line: Line, callables: Container[str], report: Report) -> Directive | None:
    """The directive on a line, or None if the line is body text."""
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
    squeezed = re.sub("[_ -]", "", written.lower())
    kind = _KINDS.get(squeezed)

    if kind is None:
        meant = _near_miss(squeezed) if written.islower() else None
        if meant and _suits(meant, value, callables):
            report.error(at_key, f"unknown directive `{written}`", f"did you mean `{meant.key}`?")
        return None
    if not (written.islower() or kind.any_case):
        if kind.warns and _suits(kind, value, callables):
            hint = f"the directive is `{kind.key}`, in lower case"
            report.warn(at_key, f"`## {written}:` is body text, not a directive", hint)
        return None
    if kind.key == "output" and not _suits(kind, value, callables):
        hint = "a type is an object or a list, such as { verdict: pass | fail }"
        report.warn(at_value, "this names no type or schema file, so the line is body text", hint)
        return None
    try:
        return Directive(kind.key, kind.read(value), at_value, rest)
    except ValueError:
        report.error(at_value, f"bad value for `{kind.key}`", f"expected {kind.expected}")
        return Directive(kind.key, None, at_value, rest)


def _near_miss(squeezed: str) -> Kind | None:
    swapped = (key for key in _KINDS if key[0] == squeezed[0] and sorted(key) == sorted(squeezed))
    key = next(swapped, None) or closest(squeezed, _KINDS, cutoff=0.8)
    return _KINDS[key] if key else None


def _suits(kind: Kind, value: str, callables: Container[str]) -> bool:
    if kind.key == "use":
        names = (name for name, _ in listed_names(value))
        return bool(value) and all(fold(name) in callables or is_outside(name) for name in names)
    if kind.key == "verify":
        return is_name(value) or is_outside(value)
    try:
        kind.read(value)
    except ValueError:
        return False
    return bool(value)

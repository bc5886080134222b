"""This module finds lines that are meant to guard a run, but that would be plain text.

Such a line is refused, and never repaired, so the text of a recorded run keeps its meaning.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from mentals.base.text import closest
from mentals.config.tables import DEFAULTS, FLAGS, TABLE_OF, flag_of
from mentals.lang.diagnostics import Position
from mentals.lang.directives import GUARDS, listed_names
from mentals.lang.instruction import Instruction, Key
from mentals.lang.names import fold, is_name, squeezed
from mentals.lang.outline import Line
from mentals.lang.permissions import KINDS
from mentals.lang.scope import Scope
from mentals.lang.sources import MAIN, is_outside

_LONGEST_LINE = 2000
_MARKS = r"(?P<indent>\s*+)(?P<hashes>#*+)[\s*`]*+"
_WITH_SEPARATOR = re.compile(
    _MARKS + r"(?P<key>[A-Za-z][A-Za-z_. -]{0,30}?)[\s*`]*+[:=\uff1a](?P<value>.*)"
)
_WITHOUT_SEPARATOR = re.compile(
    _MARKS + r"(?P<key>(?i:(?:max|allow|tool) )?[A-Za-z][A-Za-z_.-]{0,30})[*`]*+\s(?P<value>.*)"
)
_WORD = re.compile(r"[^\s,;&+*`\"'()\[\]]+")
_SWITCH = r"true|false|yes|no|on|off|[01]|enabled|disabled|always|required|all"
_NUMBER = r"[$€]?\.?\d[\d_,.]*\s*(k|m?s|m|h|(sec|second|min|minute|hour|step|token)s?|usd)?"
_VALUE_PATTERNS: dict[type, str] = {bool: _SWITCH, list: r"[^\s,]+(\s*,\s*[^\s,]+)*"}
_SYNONYMS = {"shell": "execute_bash_command", "run": "execute_bash_command"}
# An agent cannot set these for itself. Each is found by its key, its flag, or its table and key.
_SETTING_OF: dict[str, str] = {
    squeezed(spelling): key
    for key, table in TABLE_OF.items()
    if table in ("sandbox", "limits")
    for spelling in (key, flag_of(key), table + key)
}
# The others are too close to everyday words, as `notes` is to `Note`.
_MISTYPABLE = _SETTING_OF.keys() - {"notes", "deny", "enabled", "confirm"}
_EVERYDAY_HEADINGS = ("notes", "enabled", "tool output")  # with a capital, these are prose


class _Entry(NamedTuple):
    """An entry is a line in the rough form `## key: value`."""

    line: Line
    position: Position  # of the key
    key: str  # as it is written
    value: str
    has_separator: bool
    is_heading: bool
    is_indented: bool  # far enough to be code

    @property
    def words(self) -> list[str]:
        """Return the words of the value that could be names."""
        words = [word.rstrip(".!:") for word in _WORD.findall(self.value)]
        return [word for word in words if word.lower() not in ("", "-", "and", "or")]


class _Names(NamedTuple):
    """These are the names that a guard could use, in all files of the program."""

    known: Collection[str]
    by_part: Mapping[str, str]  # the tool that a word such as `bash` may be short for
    has_server: bool  # whose tools only a run knows


def refuse_idle_guards(
    scopes: Mapping[str, Scope], instructions: Mapping[Key, Instruction]
) -> None:
    """Report each `confirm`, `verify` or setting that stands where or how it has no effect."""
    known = {fold(each.name) for each in instructions.values()}
    tools = scopes[MAIN].tools
    uses = [use for each in instructions.values() for use in each.uses]
    used = [fold(use.name) for use in uses if fold(use.name) in tools]
    # The last name with a part wins, so a tool that the program uses goes before any other.
    by_part = {part: name for name in [*reversed(tools), *used] for part in name.split("_")}
    names = _Names({*known, *tools}, _SYNONYMS | by_part, any(use.server for use in uses))
    for scope in (each for each in scopes.values() if not each.is_prompt):
        for entry in _entries(scope.syntax.front_matter, scope.report.file):
            _check_front_matter(entry, names, scope)
        for entry in _entries(_plain_lines(scope), scope.report.file):
            _check_plain_line(entry, names, scope)
        _check_continued_lists(names, scope)


def _plain_lines(scope: Scope) -> Iterator[Line]:
    """Yield the help and the bodies. Fenced code is an example, unless its fence never closes."""
    syntax = scope.syntax
    unclosed = syntax.unclosed_fence.number if syntax.unclosed_fence else 0
    for lines in (syntax.preamble, *(section.body for section in syntax.sections)):
        yield from (line for line in lines if line.fence in (0, unclosed))


def _entries(lines: Iterable[Line], file: str) -> Iterator[_Entry]:
    for line in lines:
        text = line.text[:_LONGEST_LINE]
        match = _WITH_SEPARATOR.fullmatch(text)
        if match is None or match["key"].lower().endswith(" mcp"):  # that colon is the value's
            match = _WITHOUT_SEPARATOR.fullmatch(text)
        if match:
            yield _Entry(
                line=line,
                position=line.position(file, match.start("key"), len(match["key"])),
                key=match["key"],
                value=match["value"].partition(" #")[0].strip().strip("*`\"'").strip(),
                has_separator=match.re is _WITH_SEPARATOR,
                is_heading=bool(match["hashes"]),
                is_indented=len(match["indent"].expandtabs(4)) > 3,
            )


def _check_front_matter(entry: _Entry, names: _Names, scope: Scope) -> None:
    if not entry.has_separator or (entry.is_heading and "##" not in entry.line.text):
        return  # a YAML comment
    key = squeezed(entry.key)
    setting = _setting_in(entry, names)
    if key in ("sandbox", "deny") and not entry.value:  # the value is on the next lines
        setting = _SETTING_OF[key]
    if setting:
        _refuse_setting(entry, setting, scope)
    elif key in GUARDS and (not entry.value or _names_something(entry, key, names, scope)):
        message = f"`{entry.key}` in front matter guards nothing"
        hint = f"write `## {key}: NAME` below `# root`"
        scope.report.refuse(entry.position, message, hint)


def _check_plain_line(entry: _Entry, names: _Names, scope: Scope) -> None:
    if not (entry.is_heading or (entry.has_separator and entry.key in GUARDS)):
        return
    if entry.is_heading and not entry.is_indented and (setting := _setting_in(entry, names)):
        _refuse_setting(entry, setting, scope)
        return
    guard = closest(squeezed(entry.key), GUARDS, cutoff=0.8)
    if guard is None or not _names_something(entry, guard, names, scope):
        return
    sections = scope.syntax.sections
    if entry.line.fence:
        hint = f"close the code fence of line {entry.line.fence}"
    elif sections and entry.line.number <= sections[0].position.line:
        hint = f"write exactly `## {guard}: NAME`, below `# root`"
    else:
        hint = f"write exactly `## {guard}: NAME`; if it is prose, reword it"
    if guard == "confirm" and (tools := _abbreviated_tools(entry, names)):
        hint = f"did you mean `{', '.join(tools)}`? {hint}"
    message = f"this `{entry.key}` line is plain text, and guards nothing"
    if _is_ordinary_heading(entry, guard):
        scope.report.warn(entry.position, message, hint, is_serious=guard == "confirm")
    else:
        scope.report.refuse(entry.position, message, hint)


def _is_ordinary_heading(entry: _Entry, guard: str) -> bool:
    """Tell a heading such as `## Verify tests`, whose words may be names only by chance."""
    if entry.has_separator or entry.key.islower() or any(map(is_outside, entry.words)):
        return False
    return guard == "verify" or "_" not in entry.value


def _abbreviated_tools(entry: _Entry, names: _Names) -> list[str]:
    """Return the tools that the value hints at, if each word is a part of a name, as `bash` is."""
    words = [fold(word) for word in entry.words if not _is_known(word, names)]
    tools = [names.by_part.get(word) or names.by_part.get(word.removesuffix("s")) for word in words]
    return list(dict.fromkeys(filter(None, tools))) if all(tools) else []


def _check_continued_lists(names: _Names, scope: Scope) -> None:
    """A `use` list may go on in the next line, so an author may expect that of `confirm`."""
    sections = scope.syntax.sections
    lists = {position.line for section in sections for _, position in section.confirms}
    for before, line in pairwise(scope.syntax.lines):
        if before.number not in lists or line.fence:
            continue
        listed = [name for name, _ in listed_names(line.text.strip())]
        goes_on = before.text.rstrip().endswith(",") or line.text.startswith((" ", "\t", "- "))
        are_names = all(is_name(name) or is_outside(name) for name in listed)
        is_known = any(names.has_server or _is_known(name, names) for name in listed)
        if goes_on and are_names and is_known:
            position = line.whole(scope.report.file)
            message = "a `confirm` list ends with its line, so this guards nothing"
            scope.report.refuse(position, message, "start this line with `## confirm:` too")


def _names_something(entry: _Entry, guard: str, names: _Names, scope: Scope) -> bool:
    """Tell whether the value is a list of tools or instructions, rather than a sentence."""
    if not (words := entry.words):
        return False
    if all(_is_known(word, names) for word in words):
        return True
    if not (entry.has_separator and entry.is_heading):
        return False
    if guard == "confirm" and any("_" in word and _is_known(word, names) for word in words[:2]):
        return True  # as in `write_file (always)` or `before write_file`
    if guard == "confirm" and _abbreviated_tools(entry, names):
        return True
    if len(words) > entry.value.count(",") + 1:
        return False
    if guard == "confirm" and names.has_server:
        return True
    return any(_is_known(w, names) or scope.report.nearest(w, names.known, 0.8) for w in words)


def _is_known(word: str, names: _Names) -> bool:
    return fold(word) in names.known or is_outside(word)


def _setting_in(entry: _Entry, names: _Names) -> str | None:
    """Return the key that the line names, if the value looks like one of that setting."""
    key = squeezed(entry.key)
    if key not in _SETTING_OF and entry.has_separator:
        key = closest(key, _MISTYPABLE, cutoff=0.85) or key
    setting = _SETTING_OF.get(key)
    needs_lower_case = not entry.has_separator or entry.key.lower() in _EVERYDAY_HEADINGS
    if setting is None or (needs_lower_case and not entry.key.islower()):
        return None
    if setting == "deny":
        known = [word for word in entry.words if fold(word) in KINDS or _is_known(word, names)]
        if known and known == entry.words:
            return setting
        if not (known or entry.key.islower()):
            return None
    pattern = _VALUE_PATTERNS.get(type(DEFAULTS[setting]), _NUMBER)
    return setting if re.fullmatch(pattern, entry.value.rstrip("."), re.IGNORECASE) else None


def _refuse_setting(entry: _Entry, key: str, scope: Scope) -> None:
    message = f"`{entry.key}` is a setting, and has no effect in an agent"
    hint = f"set `{key}` under [{TABLE_OF[key]}] in config.toml"
    if key in FLAGS:
        hint += f", or pass {flag_of(key)}"
    scope.report.refuse(entry.position, message, hint)

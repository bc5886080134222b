"""Lines that are meant to guard a run, but that would be plain text.

Such a line is refused, and never repaired, so the text of a recorded run keeps its meaning.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from mentals.base.text import closest
from mentals.lang.directives import GUARDS, listed_names
from mentals.lang.names import fold, is_name
from mentals.lang.outline import Line
from mentals.lang.permissions import KINDS
from mentals.lang.program import Instruction, Key
from mentals.lang.scope import Scope
from mentals.lang.sources import is_outside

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
_LIST = r"[^\s,]+(\s*,\s*[^\s,]+)*"


class Setting(NamedTuple):
    """A key of config.toml, which no agent can set for itself."""

    table: str
    key: str
    value: str  # a pattern for what looks like its value
    flag: str = ""


SETTINGS = (
    Setting("sandbox", "enabled", _SWITCH, "--sandbox"),
    Setting("sandbox", "confirm", _SWITCH, "--confirm"),
    Setting("sandbox", "deny", _LIST, "--deny"),
    Setting("sandbox", "allow_read", _LIST, "--allow-read"),
    Setting("sandbox", "allow_write", _LIST, "--allow-write"),
    Setting("sandbox", "allow_env", _LIST, "--allow-env"),
    Setting("sandbox", "allow_net", _SWITCH, "--allow-net"),
    Setting("limits", "max_steps", _NUMBER, "--max-steps"),
    Setting("limits", "max_tokens", _NUMBER, "--max-tokens"),
    Setting("limits", "max_cost", _NUMBER, "--max-cost"),
    Setting("limits", "max_depth", _NUMBER, "--max-depth"),
    Setting("limits", "timeout", _NUMBER, "--timeout"),
    Setting("limits", "concurrency", _NUMBER, "--concurrency"),
    Setting("limits", "tool_timeout", _NUMBER),
    Setting("limits", "tool_output", _NUMBER),
    Setting("limits", "notes", _NUMBER),
    Setting("limits", "max_rejections", _NUMBER),
)


def _squeezed(key: str) -> str:
    return re.sub("[_. -]", "", key.lower())


_SETTING_OF = {
    _squeezed(spelling): each
    for each in SETTINGS
    for spelling in (each.key, each.flag or each.key, each.table + each.key)
}
# The others are too close to everyday words, as `notes` is to `Note`.
_MISTYPABLE = _SETTING_OF.keys() - {"notes", "deny", "enabled", "confirm"}


class _Entry(NamedTuple):
    """A line in the rough form `## key: value`."""

    line: Line
    start: int  # of the key
    key: str  # as it is written
    value: str
    has_separator: bool
    is_heading: bool
    is_indented: bool  # far enough to be code


class _Names(NamedTuple):
    """What a guard could name, in all files of the program."""

    known: Collection[str]
    has_server: bool  # whose tools only a run knows


def refuse_idle_guards(
    scopes: Mapping[str, Scope], instructions: Mapping[Key, Instruction]
) -> None:
    """Report each `confirm`, `verify` or setting that stands where or how it has no effect."""
    known = {fold(each.name) for each in instructions.values()}
    known.update(*(scope.tools for scope in scopes.values()))
    names = _Names(known, any(use.server for it in instructions.values() for use in it.uses))
    for scope in scopes.values():
        for entry in filter(None, map(_entry, scope.syntax.front_matter)):
            _check_front_matter(entry, names, scope)
        for entry in filter(None, map(_entry, _plain_lines(scope))):
            _check_plain_line(entry, names, scope)
        _check_continued_lists(names, scope)


def _plain_lines(scope: Scope) -> Iterator[Line]:
    """Yield the help and the bodies. Fenced code is an example, unless its fence never closes."""
    syntax = scope.syntax
    unclosed = syntax.unclosed_fence.number if syntax.unclosed_fence else 0
    for lines in (syntax.preamble, *(section.body for section in syntax.sections)):
        yield from (line for line in lines if line.fence in (0, unclosed))


def _entry(line: Line) -> _Entry | None:
    text = line.text[:_LONGEST_LINE]
    match = _WITH_SEPARATOR.fullmatch(text)
    if match is None or match["key"].lower().endswith(" mcp"):  # that colon is the value's
        match = _WITHOUT_SEPARATOR.fullmatch(text)
    if match is None:
        return None
    return _Entry(
        line=line,
        start=match.start("key"),
        key=match["key"],
        value=match["value"].partition(" #")[0].strip().strip("*`\"'").strip(),
        has_separator=match.re is _WITH_SEPARATOR,
        is_heading=bool(match["hashes"]),
        is_indented=len(match["indent"].expandtabs(4)) > 3,
    )


def _check_front_matter(entry: _Entry, names: _Names, scope: Scope) -> None:
    if not entry.has_separator or (entry.is_heading and "##" not in entry.line.text):
        return  # a YAML comment
    key = _squeezed(entry.key)
    setting = _setting_in(entry, names)
    if key in ("sandbox", "deny") and not entry.value:  # the value is on the next lines
        setting = _SETTING_OF[key]
    if setting:
        _refuse_setting(entry, setting, scope)
    elif key in GUARDS and (not entry.value or _names_something(entry, key, names, scope)):
        message = f"`{entry.key}` in front matter guards nothing"
        _refuse(entry, scope, message, f"write `## {key}: NAME` below `# root`")


def _check_plain_line(entry: _Entry, names: _Names, scope: Scope) -> None:
    if not (entry.is_heading or (entry.has_separator and entry.key in GUARDS)):
        return
    if entry.is_heading and not entry.is_indented and (setting := _setting_in(entry, names)):
        _refuse_setting(entry, setting, scope)
        return
    guard = closest(_squeezed(entry.key), GUARDS, cutoff=0.8)
    if guard is None or not _names_something(entry, guard, names, scope):
        return
    if entry.line.fence:
        hint = f"close the code fence of line {entry.line.fence}"
    elif entry.line.number > _first_heading(scope):
        hint = f"write exactly `## {guard}: NAME`; if it is prose, reword it"
    else:
        hint = f"write exactly `## {guard}: NAME`, below `# root`"
    _refuse(entry, scope, f"this `{entry.key}` line is plain text, and guards nothing", hint)


def _first_heading(scope: Scope) -> int:
    sections = scope.syntax.sections
    return sections[0].position.line if sections else 0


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
            position = line.position(scope.report.file, 0, len(line.text))
            message = "a `confirm` list ends with its line, so this guards nothing"
            scope.report.refuse(position, message, "start this line with `## confirm:` too")


def _names_something(entry: _Entry, guard: str, names: _Names, scope: Scope) -> bool:
    """Tell whether the value is a list of tools or instructions, rather than a sentence."""
    words = [word.rstrip(".!:") for word in _WORD.findall(entry.value)]
    words = [word for word in words if word.lower() not in ("", "-", "and", "or")]
    if not words:
        return False
    if all(_is_known(word, names) for word in words):
        return True
    if not (entry.has_separator and entry.is_heading):
        return False
    if guard == "confirm" and any("_" in word and _is_known(word, names) for word in words[:2]):
        return True  # as in `write_file (always)` or `before write_file`
    if len(words) > entry.value.count(",") + 1:
        return False
    if guard == "confirm" and names.has_server:
        return True
    return any(_is_known(w, names) or scope.report.is_near(w, names.known) for w in words)


def _is_known(word: str, names: _Names) -> bool:
    return fold(word) in names.known or is_outside(word)


def _setting_in(entry: _Entry, names: _Names) -> Setting | None:
    """Return the setting that the line names, if the value looks like one of that setting."""
    key = _squeezed(entry.key)
    if key not in _SETTING_OF and entry.has_separator:
        key = closest(key, _MISTYPABLE, cutoff=0.85) or key
    setting = _SETTING_OF.get(key)
    if setting is None or not (entry.has_separator or entry.key.islower()):
        return None
    if setting.key == "deny":
        words = _WORD.findall(entry.value)
        known = [word for word in words if fold(word) in KINDS or _is_known(word, names)]
        if known and len(known) == len([word for word in words if word not in ("and", "or")]):
            return setting
        if not (known or entry.key.islower()):
            return None
    return setting if re.fullmatch(setting.value, entry.value.rstrip("."), re.IGNORECASE) else None


def _refuse_setting(entry: _Entry, setting: Setting, scope: Scope) -> None:
    hint = f"set `{setting.key}` under [{setting.table}] in config.toml"
    if setting.flag:
        hint += f", or pass {setting.flag}"
    _refuse(entry, scope, f"`{entry.key}` is a setting, and has no effect in an agent", hint)


def _refuse(entry: _Entry, scope: Scope, message: str, hint: str) -> None:
    position = entry.line.position(scope.report.file, entry.start, len(entry.key))
    scope.report.refuse(position, message, hint)

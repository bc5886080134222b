"""From a section to an `Instruction`: look up every name in it."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from mentals.lang.code import take_code
from mentals.lang.names import fold
from mentals.lang.outline import Line
from mentals.lang.output import read_output
from mentals.lang.parse import Section, trimmed
from mentals.lang.program import INPUT, ROOT, Body, Instruction, Key, Prose, Slot, Template, Use
from mentals.lang.scope import Scope
from mentals.lang.sources import Read
from mentals.lang.variables import template

_NO_INPUT = ("null", "none", "nothing")
# `memory` and `fail` are everyday words, so a word counts only with an underscore or in backticks.
_TOOL_MENTION = re.compile(r"(?<=`)\w+(?=`)|\b[^\W_]+_\w+")


def resolve(section: Section, scope: Scope, read: Read) -> Instruction:
    report, key = scope.report, Key(scope.id, fold(section.name))
    values: dict[str, Any] = {key: each.value for key, each in section.directives.items()}
    uses: dict[str, Use] = {}
    for word, position in section.uses:
        if use := scope.find(word, position, "use"):
            uses.setdefault(fold(use.name), use)
    body: Body
    summary: Iterable[Line]
    if "run" in values:
        body, prose = take_code(section, scope.syntax.variables, report)
        summary, uses = trimmed(prose), {}
    else:
        text = template(section.body, report.file)
        options = {name: value for name, value in values.items() if name in Prose._fields}
        options["memory"] = _prose(section, "memory")
        body = Prose(text, _insertions(text, scope), **options)
        summary = takewhile(lambda line: line.text.strip(), section.body)
        _warn_of_unlisted_tools(section, scope, set(uses))
    takes_none = (values.get("input") or "").strip("`\"'.").lower() in _NO_INPUT
    typed = section.directives.get("output")
    return Instruction(
        key=key,
        name=(key.name == ROOT and scope.root_name) or section.name,
        position=section.position,
        body=body,
        description=_prose(section, "description") or template(summary, report.file),
        described="description" in values or "run" in values,
        uses=tuple(uses.values()),
        input=() if takes_none else _prose(section, "input"),
        output=typed and read_output(typed, scope.id, read, report),
        verifier=_check(section, key, scope),
        parallel=values.get("parallel", False),
        confirm=tuple(section.confirms),
    )


def _prose(section: Section, key: str) -> Template | None:
    directive = section.directives.get(key)
    if directive is None or directive.value is None:
        return None
    return template([directive.written], directive.position.file)


def _insertions(body: Template, scope: Scope) -> tuple[Use, ...]:
    """Each under the name in its slot. A variable of that name wins."""
    found: dict[str, Use] = {}
    for name, position in (part for part in body if isinstance(part, Slot)):
        is_variable = name == INPUT or name in scope.syntax.variables
        if not is_variable and fold(name) in scope.code:
            use = scope.find(name, position, "use")
            assert use is not None
            found.setdefault(name, use._replace(name=name))
    return tuple(found.values())


def _check(section: Section, key: Key, scope: Scope) -> Use | None:
    directive = section.directives.get("verify")
    if directive is None or directive.value is None:
        return None
    check = scope.find(directive.value, directive.position, "verify")
    if check and check.target == key:
        message = f"`{section.name}` cannot be its own check"
        scope.report.error(check.position, message, "name another instruction")
    return check


def _warn_of_unlisted_tools(section: Section, scope: Scope, listed: set[str]) -> None:
    for line in section.body:
        for match in () if line.fence else _TOOL_MENTION.finditer(line.text):
            tool = scope.tools.get(fold(match[0]))
            if tool and fold(tool) not in listed and not scope.has(tool):
                listed.add(fold(tool))
                at = line.position(scope.report.file, match.start(), len(tool))
                message = f"`{section.name}` names `{tool}` but may not call it"
                scope.report.warn(at, message, f"add `## use: {tool}`")

"""The resolver turns a section into an `Instruction` by looking up every name in it."""

import re
from dataclasses import replace
from itertools import takewhile

from mentals.lang.code import FLOW, take_code
from mentals.lang.diagnostics import Report
from mentals.lang.directives import DIRECTIVES
from mentals.lang.flow import refuse_clashing_names
from mentals.lang.instruction import (
    INPUT,
    ROOT,
    Body,
    Code,
    Flow,
    Instruction,
    Key,
    Prose,
    Slot,
    Template,
    Use,
)
from mentals.lang.names import fold
from mentals.lang.output import read_output
from mentals.lang.parse import Section, trimmed
from mentals.lang.scope import Scope
from mentals.lang.sources import Read
from mentals.lang.success import take_condition
from mentals.lang.variables import template

_NO_INPUT = re.compile(r"[`\"'.]*(null|none|nothing)[`\"'.]*", re.IGNORECASE)
# `memory` and `fail` are everyday words, so a word counts only with an underscore or in backticks.
_TOOL_MENTION = re.compile(r"(?<=`)\w+(?=`)|\b[^\W_]+_\w+")


def resolve(section: Section, scope: Scope, read: Read) -> Instruction:
    """Build the instruction. A directive's value goes into the field that has its name."""
    report, directives = scope.report, section.directives
    key = Key(scope.id, fold(section.name))
    fields = {name: directive.value for name, directive in directives.items()}
    for_model = {name: fields.pop(name) for name in directives if DIRECTIVES[name].is_for_model}
    uses: dict[str, Use] = {}
    for word, position in section.uses:
        if use := scope.find(word, position, "use"):
            uses.setdefault(fold(use.name), use)
    fields.pop("args", None)  # the parser has made them variables
    if isinstance(fields.get("output"), str):  # a prompt's has been read with its front matter
        fields["output"] = read_output(directives["output"].written, scope.id, read, report)
    is_root = key.name == ROOT
    is_flow, output = fields.get("run") == FLOW, fields.get("output")
    if not scope.is_prompt:
        fields["success"], lines = take_condition(section.body, output, is_root, is_flow, report)
        section = replace(section, body=trimmed(lines))
    body: Body
    if "run" in directives:
        del fields["run"]
        body, prose = take_code(section, scope, read)
        summary = trimmed(prose)
        _warn_of_idle_directives(section, body, report)
        if isinstance(body, Flow):
            body = body._replace(**{k: each for k, each in for_model.items() if k in Flow._fields})
            refuse_clashing_names(uses.values(), report)
        else:
            uses = {}
    else:
        text = template(section.body, report.file)
        body = Prose(text, _insertions(text, scope), **for_model)
        summary = list(takewhile(lambda line: line.text.strip(), section.body))
        _warn_of_unlisted_tools(section, scope, set(uses))
    if not fields.get("description"):
        fields["description"] = template(summary, report.file)
    if "input" in fields and _NO_INPUT.fullmatch(directives["input"].written.text):
        fields["input"] = ()
    if fields.pop("verify", None):
        fields["verifier"] = _verifier(section, key, scope)
    return Instruction(
        key=key,
        name=scope.root_name if is_root and scope.root_name else section.name,
        position=section.position,
        body=body,
        described="description" in directives or "run" in directives,
        uses=tuple(uses.values()),
        confirm=tuple(section.confirms),
        **fields,
    )


def _insertions(body: Template, scope: Scope) -> tuple[Use, ...]:
    """Find the code instructions that the slots name. A variable of the same name wins."""
    found: dict[str, Use] = {}
    for name, position in (part for part in body if isinstance(part, Slot)):
        is_variable = name == INPUT or name in scope.syntax.variables
        if not is_variable and fold(name) in scope.code:
            use = scope.find(name, position, "use")
            assert use is not None
            found.setdefault(name, use._replace(name=name))
    return tuple(found.values())


def _verifier(section: Section, key: Key, scope: Scope) -> Use | None:
    directive = section.directives["verify"]
    verifier = scope.find(directive.value, directive.position, "verify")
    if verifier and verifier.target == key:
        message = f"`{section.name}` cannot be its own check"
        scope.report.error(verifier.position, message, "name another instruction")
    return verifier


def _warn_of_idle_directives(section: Section, body: Code | Flow, report: Report) -> None:
    positions = {key: each.position for key, each in section.directives.items()}
    if section.uses and isinstance(body, Code):
        positions["use"] = section.uses[0][1]
    asks = isinstance(body, Flow) and body.asks
    cause = "is a flow, which has no context" if asks else "asks no model"
    for key, at in positions.items():
        if DIRECTIVES[key].is_for_model and not (asks and key in Flow._fields):
            report.warn(at, f"`{key}` does nothing here, since `{section.name}` {cause}")


def _warn_of_unlisted_tools(section: Section, scope: Scope, listed: set[str]) -> None:
    for line in (each for each in section.body if not each.fence):
        for match in _TOOL_MENTION.finditer(line.text):
            tool = scope.tools.get(fold(match[0]))
            if tool and fold(tool) not in listed and not scope.has(tool):
                listed.add(fold(tool))
                at = line.position(scope.report.file, match.start(), len(tool))
                message = f"`{section.name}` names `{tool}` but may not call it"
                scope.report.warn(at, message, f"add `## use: {tool}`")

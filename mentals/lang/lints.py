"""These lints find source that is well formed, but would not do what its author expects."""

from collections.abc import Container, Iterable, Mapping

from mentals.lang.diagnostics import Report
from mentals.lang.instruction import ROOT, Code, Flow, Instruction, Key
from mentals.lang.parse import Section
from mentals.lang.reachability import Reachability
from mentals.lang.scope import Scope
from mentals.lang.sources import MAIN


def lint_calls(
    it: Instruction, others: Mapping[Key, Instruction], reach: Reachability, report: Report
) -> None:
    """Report each verifier, import and `confirm` name that cannot do what its author expects."""
    if it.verifier and it.verifier.target:
        verifier = others[it.verifier.target]
        name = verifier.name
        can_fail = isinstance(verifier.body, Code | Flow) or reach.can_fail(verifier.key)
        if not (can_fail or verifier.verifier):
            message = f"`{name}` accepts every answer, since a check rejects only by failing"
            report.warn(it.verifier.position, message, "give it `## use: fail`", is_serious=True)
    for name, target, position in it.uses:
        is_agent = target and target.name == ROOT and target.file != it.key.file
        if is_agent and target and others[target].inserts_input():
            message = f"`{name}` inserts {{{{input}}}}, the input of the run and not of the call"
            report.warn(position, message, "give it an `## input:` line instead")
    for name, position in it.confirm:
        # Only a run knows the names of a server's tools.
        if not (reach.has_name(it.key, name) or reach.has_server(it.key)):
            hint = report.suggest(name, reach.names(it.key))
            hint = hint or f"add `## use: {name}`, or remove it here"
            report.error(position, f"`{it.name}` can never call `{name}`", hint)


def report_unsent_sections(
    scopes: Mapping[str, Scope],
    instructions: Mapping[Key, Instruction],
    reached: Iterable[Instruction],
) -> None:
    """Report the sections that nothing reaches.

    A heading of a pasted prompt, such as `# STEPS`, starts an instruction, and so cuts the rest
    of the prompt off the body that it was meant for.
    """
    keys = {each.key for each in reached}
    named = {use.target for each in instructions.values() for use in each.edges() if use.target}
    for scope in scopes.values():
        if scope.id != MAIN or ROOT not in scope.sections:
            _in_a_library(scope, keys, named)
            continue
        for name, section in scope.sections.items():
            if (key := Key(scope.id, name)) not in keys:
                is_heading = section.name.isupper() or _is_like_a_heading(section)
                _report(section, scope, is_error=is_heading and key not in named)


def _in_a_library(scope: Scope, reached: Container[Key], named: Container[Key]) -> None:
    """Other files may import any section, so only a heading that cuts a used body short counts.

    After an instruction whose own name has a capital, a capital is no sign of a heading.
    """
    is_in_a_used_body = False
    for name, section in scope.sections.items():
        key = Key(scope.id, name)
        if name == ROOT or key in named or not _is_like_a_heading(section):
            is_in_a_used_body = key in reached and (name == ROOT or not section.name[0].isupper())
        elif is_in_a_used_body:
            _report(section, scope, is_error=section.name.isupper())


def _is_like_a_heading(section: Section) -> bool:
    has_directives = section.directives or section.uses or section.confirms
    return section.name[0].isupper() and not has_directives


def _report(section: Section, scope: Scope, is_error: bool) -> None:
    message = f"nothing reaches `{section.name}`, so its text is never sent"
    hint = f"for a heading, write `## {section.name}`; for an instruction, name it in `## use:`"
    tell = scope.report.refuse if is_error else scope.report.warn
    tell(section.position, message, hint, is_serious=True)

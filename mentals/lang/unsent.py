"""Text that looks like part of a body, but that no model would ever read."""

from collections.abc import Container, Iterable, Mapping

from mentals.lang.parse import Section
from mentals.lang.program import ROOT, Instruction, Key, Slot
from mentals.lang.scope import Scope
from mentals.lang.sources import MAIN
from mentals.lang.variables import template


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
        if scope.id == MAIN and ROOT in scope.sections:
            _in_an_agent(scope, keys, named)
        else:
            _in_a_library(scope, keys, named)


def _in_an_agent(scope: Scope, reached: Container[Key], named: Container[Key]) -> None:
    for name, section in scope.sections.items():
        key = Key(scope.id, name)
        if key not in reached:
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


def warn_of_unsent_definitions(scope: Scope) -> None:
    """Warn of a variable that is cut out of a body, and that nothing inserts.

    Code has the variables in its environment, so a file with code may need any of them.
    """
    syntax = scope.syntax
    if scope.code or not (syntax.sections and syntax.variables):
        return
    parts = template(syntax.lines, scope.report.file)
    inserted = {part.name for part in parts if isinstance(part, Slot)}
    for name, default, position in syntax.variables.values():
        if default and name not in inserted and position > syntax.sections[0].position:
            message = f"nothing inserts the variable `{name}`, so its text is never sent"
            hint = f"insert it with {{{{{name}}}}}, or remove its two tags"
            scope.report.warn(position, message, hint, is_serious=True)

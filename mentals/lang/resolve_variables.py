"""This module works out which variables a file has, and warns of those that cannot work."""

from collections.abc import Collection, Container, Iterator
from itertools import chain

from mentals.lang.directives import DIRECTIVES
from mentals.lang.instruction import INPUT, Code, Flow, Instruction, Prose, Slot, variable_in_code
from mentals.lang.program import Variable
from mentals.lang.scope import Scope
from mentals.lang.sources import MAIN
from mentals.lang.variables import template


def resolve_variables(
    scope: Scope, instructions: Collection[Instruction], taken_flags: Container[str]
) -> dict[str, Variable]:
    """Return a file's variables, with those that it inserts but leaves for `--var` to define."""
    _warn_of_unsent_definitions(scope)
    report, defined = scope.report, scope.syntax.variables
    slots = [slot for each in instructions for slot in _slots(each)]
    flows = [each.body for each in instructions if isinstance(each.body, Flow)]
    read_by_flows = [each for flow in flows for each in flow.variables]
    variables = dict(defined)
    if scope.id != MAIN:  # what only the rest of a library needs is not required
        names = {slot.name for slot in [*slots, *(slot for slot, _ in read_by_flows)]}
        code = "".join(each.body.text for each in instructions if isinstance(each.body, Code))
        variables = {
            name: each
            for name, each in defined.items()
            if each.default or name in names or variable_in_code(name) in code
        }
    for name, default, position, *_ in variables.values():
        flag = "--" + name.replace("_", "-")
        if flag in taken_flags and (scope.id == MAIN or not default):
            message = f"the variable `{name}` clashes with the built-in option {flag}"
            report.warn(position, message, f"rename it, or set it with --var {name}=VALUE")
    for name, position in slots:
        if name != INPUT and name not in variables:
            variables[name] = Variable(name, None, position)
            hint = (
                "only a code instruction is inserted, and only into a body"
                if scope.has(name)
                else report.suggest(name, chain(defined, scope.code, [INPUT]))
            )
            message = f"unknown variable `{name}` stays as written"
            report.warn(position, message, hint or f"define it, or pass --var {name}=VALUE")
    for (name, position), is_needed in read_by_flows:
        if name == INPUT:
            report.error(position, "the input is not among the variables", "write `input`")
        elif name not in variables:
            variables[name] = Variable(name, "" if is_needed else None, position)
            if hint := report.suggest(name, defined):
                report.warn(position, f"unknown variable `{name}`", hint)
    return variables


def _slots(it: Instruction) -> Iterator[Slot]:
    """Yield the slots that stand for variables, and not for inserted code."""
    body = it.body if isinstance(it.body, Prose) else Prose()
    inserted = {use.name for use in body.insertions}
    yield from (part for part in body.text if isinstance(part, Slot) and part.name not in inserted)
    for key, row in DIRECTIVES.items():
        # A description that no directive gives is a part of the body.
        if row.is_template and (key != "description" or it.described):
            parts = getattr(body if row.is_for_model else it, key) or ()
            yield from (part for part in parts if isinstance(part, Slot))


def _warn_of_unsent_definitions(scope: Scope) -> None:
    """Warn of a variable that is cut out of a body, and that nothing inserts.

    Code has the variables in its environment, so a file with code may need any of them.
    """
    syntax = scope.syntax
    if scope.code or not (syntax.sections and syntax.variables):
        return
    parts = template(syntax.lines, scope.report.file)
    inserted = {part.name for part in parts if isinstance(part, Slot)}
    declared = {
        each.directives["args"].position.line
        for each in syntax.sections
        if "args" in each.directives
    }
    for name, default, position, *_ in syntax.variables.values():
        if position.line in declared:
            if name not in inserted:
                hint = f"insert it with {{{{{name}}}}}"
                scope.report.warn(
                    position, f"nothing uses the argument `{name}`", hint, is_serious=True
                )
        elif default and name not in inserted and position > syntax.sections[0].position:
            message = f"nothing inserts the variable `{name}`, so its text is never sent"
            hint = f"insert it with {{{{{name}}}}}, or remove its two tags"
            scope.report.warn(position, message, hint, is_serious=True)

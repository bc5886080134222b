"""From a file, and all that it imports, to one `Program`."""

import os
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

from mentals.base.errors import UsageError
from mentals.base.signatures import FAIL, native_signatures
from mentals.lang.diagnostics import Diagnostic, Position, SourceError
from mentals.lang.guards import refuse_idle_guards
from mentals.lang.program import (
    INPUT,
    ROOT,
    Code,
    Instruction,
    Key,
    Program,
    Prose,
    Skill,
    Slot,
    Variable,
    reachable_from,
    variable_in_code,
)
from mentals.lang.reach import Reach
from mentals.lang.resolve import resolve
from mentals.lang.scope import Export, Scope
from mentals.lang.sources import MAIN, Import, Read, Source, Sources, warn_if_legacy
from mentals.lang.unsent import report_unsent_sections, warn_of_unsent_definitions


class Analysis(NamedTuple):
    """All that is known about a program's source, whether or not it has errors."""

    scopes: Mapping[str, Scope]  # by the id of each file
    diagnostics: tuple[Diagnostic, ...]
    program: Program | None  # None if any diagnostic is an error

    def require_program(self) -> Program:
        """Return the program, or raise SourceError with the diagnostics of all its files."""
        if self.program is None:
            raise SourceError(self.diagnostics)
        return self.program


def analyze(
    main: Source,
    folder: str,
    read: Read,
    tools: Collection[str],
    taken_flags: Container[str],
    needs_root: bool = True,
) -> Analysis:
    """Parse, resolve and check a file and all that it imports. No source error is raised."""
    texts, links = {MAIN: main.text}, defaultdict[str, dict[str, str]](dict)

    def read_and_keep(file: str, path: str) -> Source:
        source = read(file, path)
        if Import(path, "").is_skill:
            from mentals.lang.skills import with_remark

            source = with_remark(source)
        texts[source.id], links[file][path] = source.text, source.id
        return source

    scopes, skills = _imported(main, read_and_keep, tools)
    instructions = skills | {
        (it := resolve(section, scope, read_and_keep)).key: it
        for scope in scopes.values()
        for section in scope.syntax.sections
    }
    own = [each for each in instructions.values() if each.key.file == MAIN]
    wanted = reachable_from(own, instructions)
    root = instructions.get(Key(MAIN, ROOT))
    if root is None and (needs_root or not own):
        scopes[MAIN].report_missing_root()
    else:
        report_unsent_sections(
            scopes, instructions, reachable_from([root], instructions) if root else wanted
        )
    refuse_idle_guards(scopes, instructions)
    reach = Reach(instructions)
    by_file = defaultdict[str, list[Instruction]](list)
    for instruction in (each for each in wanted if not isinstance(each.body, Skill)):
        by_file[instruction.key.file].append(instruction)
        _warn_of_surprises(instruction, instructions, reach, scopes[instruction.key.file])
        _check_confirmed(instruction, reach, scopes[instruction.key.file])
    for scope in scopes.values():
        warn_of_unsent_definitions(scope)
    variables = {id: _variables(scope, by_file[id], taken_flags) for id, scope in scopes.items()}
    variables |= {key.file: {} for key in skills}
    found = tuple(each for scope in scopes.values() for each in scope.report.in_order())
    if any(each.severity == "error" for each in found):
        return Analysis(scopes, found, None)
    program = Program(
        main.name,
        folder,
        scopes[MAIN].syntax.help,
        root or own[0],
        MappingProxyType({each.key: each for each in wanted}),
        MappingProxyType(variables),
        found,
        Sources(texts, dict(links)),
    )
    return Analysis(scopes, found, program)


def program_from(file: str, folder: str, sources: Sources, extra_tools: Iterable[str]) -> Program:
    """From the `sources` of an earlier program. No file is read."""

    def read(importer: str, written: str) -> Source:
        id = sources.links.get(importer, {}).get(written)
        if id is None or id not in sources.texts:
            raise UsageError(f"{written} was not recorded")
        return Source(id, name_beside(file, id), sources.texts[id], is_recorded=True)

    main = Source(MAIN, file, sources.texts[MAIN], is_recorded=True)
    return analyze(main, folder, read, [*native_signatures(), *extra_tools], ()).require_program()


def name_beside(file: str, id: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(file), id))


def _imported(
    main: Source, read: Read, tools: Collection[str]
) -> tuple[dict[str, Scope], dict[Key, Instruction]]:
    """Each file once, however many import it, and the skills."""
    scopes, skills = {MAIN: Scope(main, tools)}, {}
    unbound = [scopes[MAIN]]

    def bring(importer: Scope, wanted: Import, position: Position) -> Export:
        source = read(importer.id, wanted.path)
        if wanted.is_skill:
            from mentals.lang.skills import read_skill

            warn_if_legacy(source, position, importer.report)
            skill = read_skill(source)
            skills[skill.key] = skill
            return Export(skill.name, skill.key)
        if source.id not in scopes:
            scopes[source.id] = Scope(source, tools, wanted.stem)
            unbound.append(scopes[source.id])
        return scopes[source.id].export(wanted)

    for scope in unbound:
        scope.bind_imports(bring)
    return scopes, skills


def _warn_of_surprises(
    it: Instruction, others: Mapping[Key, Instruction], reach: Reach, scope: Scope
) -> None:
    if it.verifier and it.verifier.target:
        check = others[it.verifier.target]
        if not (isinstance(check.body, Code) or check.verifier or reach.has_tool(check.key, FAIL)):
            message = f"`{check.name}` accepts every answer, since a check rejects only by failing"
            scope.report.warn(
                it.verifier.position, message, "give it `## use: fail`", is_serious=True
            )
    for use in it.uses:
        is_agent = use.target and use.target.name == ROOT and use.target.file != it.key.file
        if is_agent and use.target and others[use.target].inserts_input():
            message = (
                f"`{use.name}` inserts {{{{input}}}}, the input of the run and not of the call"
            )
            scope.report.warn(use.position, message, "give it an `## input:` line instead")


def _check_confirmed(it: Instruction, reach: Reach, scope: Scope) -> None:
    """A name that is never called would guard nothing. Only a run knows a server's names."""
    for name, position in it.confirm:
        if not (reach.has_name(it.key, name) or reach.has_server(it.key)):
            hint = scope.report.suggest(name, reach.names(it.key))
            hint = hint or f"add `## use: {name}`, or remove it here"
            scope.report.error(position, f"`{it.name}` can never call `{name}`", hint)


def _variables(
    scope: Scope, instructions: Collection[Instruction], taken_flags: Container[str]
) -> dict[str, Variable]:
    """With the names that are inserted but not defined: `--var` can still give them a value."""
    report, defined = scope.report, scope.syntax.variables
    slots = [slot for each in instructions for slot in _slots(each)]
    variables = dict(defined)
    if scope.id != MAIN:  # what only the rest of a library needs is not required
        names = {slot.name for slot in slots}
        code = "".join(each.body.text for each in instructions if isinstance(each.body, Code))
        variables = {
            name: each
            for name, each in defined.items()
            if each.default or name in names or variable_in_code(name) in code
        }
    for name, default, position in variables.values():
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
    return variables


def _slots(it: Instruction) -> Iterator[Slot]:
    """Those that stand for variables."""
    body = it.body if isinstance(it.body, Prose) else Prose()
    inserted = {use.name for use in body.insertions}
    yield from (part for part in body.text if isinstance(part, Slot) and part.name not in inserted)
    prose = chain(it.description if it.described else (), it.input or (), body.memory or ())
    yield from (part for part in prose if isinstance(part, Slot))

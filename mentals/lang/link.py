"""The linker joins a file and all that it imports into one `Program`."""

import os
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from mentals.base.documents import LEGACY_REMARK
from mentals.base.errors import UsageError
from mentals.base.signatures import native_signatures
from mentals.lang import lints
from mentals.lang.diagnostics import Diagnostic, Position, SourceError
from mentals.lang.guards import refuse_idle_guards
from mentals.lang.instruction import ROOT, Instruction, Key, Skill
from mentals.lang.names import fold
from mentals.lang.program import Program, reachable_from
from mentals.lang.reachability import Reachability
from mentals.lang.resolve import resolve
from mentals.lang.resolve_variables import resolve_variables
from mentals.lang.scope import Export, Scope
from mentals.lang.sources import (
    FLOWS_LINK,
    MAIN,
    Import,
    Read,
    ReadFlows,
    Source,
    Sources,
    top_of,
    warn_if_legacy,
)


class Analysis(NamedTuple):
    """An analysis is all that is known about a program's source, with or without errors."""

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
    read_flows: ReadFlows,
    tools: Collection[str],
    taken_flags: Container[str],
    needs_root: bool = True,
    start: str = ROOT,
    is_library: bool = False,
) -> Analysis:
    """Parse, resolve and check a file and all that it imports. No source error is raised.

    Raises UsageError if `start` names another instruction than root, and the file lacks it.
    """
    texts = {MAIN: main.text}
    links = defaultdict[str, dict[str, str]](dict)

    def read_and_keep(file: str, path: str) -> Source:
        source = read(file, path)
        if source.is_legacy and Import(path, "").is_skill:  # in the text, which a journal keeps
            source = source._replace(text=f"{source.text}\n\n{LEGACY_REMARK}")
        texts[source.id] = source.text
        links[file][path] = source.id
        return source

    scopes, instructions = _load_imports(
        main, read_and_keep, tools, is_library or fold(start) != ROOT
    )
    for scope in scopes.values():
        for section in scope.syntax.sections:
            instruction = resolve(section, scope, read_and_keep)
            instructions[instruction.key] = instruction
    own = [each for each in instructions.values() if each.key.file == MAIN]
    wanted = reachable_from(own, instructions)
    if fold(start) != ROOT:
        scopes[MAIN].export(Import(main.name, start))
    root = instructions.get(Key(MAIN, fold(start)))
    if root is None and (needs_root or not own):
        scopes[MAIN].report_missing_root()
    else:
        starts = [each for each in own if each.key.name in (ROOT, fold(start))]
        reached = reachable_from(starts, instructions) if root else wanted
        lints.report_unsent_sections(scopes, instructions, reached)
    refuse_idle_guards(scopes, instructions)
    has_guards = any(each.confirm or each.verifier for each in wanted)
    reach = Reachability(instructions if has_guards else {})  # a long chain makes it large
    by_file = defaultdict[str, list[Instruction]](list)
    for instruction in (each for each in wanted if not isinstance(each.body, Skill)):
        by_file[instruction.key.file].append(instruction)
        lints.lint_calls(instruction, instructions, reach, scopes[instruction.key.file].report)
    variables = {id: resolve_variables(scopes[id], by_file[id], taken_flags) for id in scopes}
    variables |= {each.key.file: {} for each in wanted if isinstance(each.body, Skill)}
    reports = [scope.report for scope in scopes.values()]
    used = {each.key: each for each in wanted}
    for id, scope in scopes.items():
        if flows := read_flows(id):
            from mentals.lang.compiled import CompiledFile

            texts[flows.id], links[id][FLOWS_LINK] = flows.text, flows.id
            file = CompiledFile(flows, scope, read_and_keep)
            used |= {each.key: each for each in file.compiled(instructions, used, variables[id])}
            reports.append(file.report)
    diagnostics = tuple(each for report in reports for each in report.in_order())
    if any(each.severity == "error" for each in diagnostics):
        return Analysis(scopes, diagnostics, None)
    program = Program(
        file=main.name,
        folder=folder,
        help=scopes[MAIN].syntax.help,
        root=used[(root or own[0]).key],
        instructions=MappingProxyType(used),
        variables_by_file=MappingProxyType(variables),
        warnings=diagnostics,
        sources=Sources(texts, dict(links)),
        is_prompt=scopes[MAIN].is_prompt,
    )
    return Analysis(scopes, diagnostics, program)


def program_from(
    file: str,
    folder: str,
    sources: Sources,
    extra_tools: Iterable[str],
    needs_root: bool = True,
    start: str = ROOT,
) -> Program:
    """Build a program again from the `sources` of an earlier one. No file is read."""

    def read(importer: str, written: str) -> Source:
        id = sources.links.get(importer, {}).get(written)
        if id is None or id not in sources.texts:
            raise UsageError(f"{written} was not recorded")
        return Source(id, name_beside(file, id), sources.texts[id], is_recorded=True)

    def read_flows(id: str) -> Source | None:
        return read(id, FLOWS_LINK) if FLOWS_LINK in sources.links.get(id, {}) else None

    main = Source(MAIN, file, sources.texts[MAIN], is_recorded=True)
    tools = [*native_signatures(), *extra_tools]
    return analyze(main, folder, read, read_flows, tools, (), needs_root, start).require_program()


def name_beside(file: str, id: str) -> str:
    """Return the name, for messages, of the file with that id."""
    return id if top_of(id) else os.path.normpath(os.path.join(os.path.dirname(file), id))


def _load_imports(
    main: Source, read: Read, tools: Collection[str], is_library: bool
) -> tuple[dict[str, Scope], dict[Key, Instruction]]:
    """Parse each imported file once, however many import it, and read the skills."""
    scopes, skills = {MAIN: Scope(main, tools, is_library=is_library)}, {}
    unbound = [scopes[MAIN]]

    def load(importer: Scope, wanted: Import, position: Position) -> Export:
        source = read(importer.id, wanted.path)
        if wanted.is_skill:
            from mentals.lang.skills import read_skill

            warn_if_legacy(source, position, importer.report)
            skill = read_skill(source)
            skills[skill.key] = skill
            return Export(skill.name, skill.key)
        if source.id not in scopes:
            is_part = fold(wanted.instruction or ROOT) != ROOT
            scopes[source.id] = Scope(source, tools, wanted.alias or wanted.stem, is_part)
            unbound.append(scopes[source.id])
        return scopes[source.id].export(wanted)

    for scope in unbound:
        scope.expand_folders(read)
        scope.bind_imports(load)
    return scopes, skills

"""The loader reads an agent's files from the disk, and hands them to the language's linker."""

import os
from collections.abc import Collection, Container
from pathlib import Path

from mentals.base.documents import read_document
from mentals.base.errors import UsageError
from mentals.base.signatures import native_signatures
from mentals.base.text import did_you_mean
from mentals.lang.diagnostics import SourceError
from mentals.lang.instruction import Flow
from mentals.lang.link import analyze, name_beside
from mentals.lang.program import Program
from mentals.lang.sources import MAIN, Source, flows_name

AGENT_MEGABYTES = 5


def load_program(
    path: Path,
    extra_tools: Collection[str] = (),
    taken_flags: Container[str] = (),
    needs_root: bool = True,
    interpret: bool = False,
) -> Program:
    """Read and link an agent. Its variables cannot have the `taken_flags` as their own flags.

    With `interpret`, no compiled flow is read.
    Raises SourceError with every error in its files, or UsageError if it cannot be read.
    """
    main = _source(MAIN, str(path))
    real_main = os.path.realpath(path)
    folder, known = os.path.dirname(real_main), {real_main: main}

    def id_and_name(real: str) -> tuple[str, str]:
        id = os.path.relpath(real, folder)
        name = name_beside(main.name, id)
        return id, name if os.path.realpath(name) == real else real

    def read_flows(id: str) -> Source | None:
        beside = flows_name(os.path.normpath(os.path.join(folder, id)) if id else real_main)
        return _source(*id_and_name(beside)) if os.path.isfile(beside) and not interpret else None

    def read(importer_id: str, import_path: str) -> Source:
        real = os.path.realpath(os.path.join(folder, os.path.dirname(importer_id), import_path))
        if real not in known:
            id, name = id_and_name(real)
            if not os.path.isfile(real):
                raise _no_file(name)
            known[real] = _source(id, name)
        return known[real]

    tools = [*native_signatures(), *extra_tools]
    analysis = analyze(main, folder, read, read_flows, tools, taken_flags, needs_root)
    program = analysis.require_program()
    if any(isinstance(each.body, Flow) for each in program.instructions.values()):
        from mentals.flows.typecheck import check_program

        if errors := check_program(program, extra_tools):
            raise SourceError((*program.warnings, *errors))
    return program


def _source(id: str, name: str) -> Source:
    document = read_document(Path(name), AGENT_MEGABYTES)
    return Source(id, name, document.text, document.is_legacy)


def _no_file(name: str) -> UsageError:
    if os.path.exists(name):
        is_skill = os.path.isfile(os.path.join(name, "SKILL.md"))
        return UsageError(f"{name} is not a regular file", "name its SKILL.md" if is_skill else "")
    try:
        hint = did_you_mean(os.path.basename(name), os.listdir(os.path.dirname(name) or "."))
    except OSError:
        hint = ""
    return UsageError(f"there is no file {name}", hint or "a path starts from this file's folder")

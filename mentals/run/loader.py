"""The loader reads an agent's files from the disk, and hands them to the language's linker."""

import os
from collections.abc import Collection, Container
from pathlib import Path
from typing import TYPE_CHECKING

from mentals.base.documents import read_document
from mentals.base.errors import UsageError
from mentals.base.signatures import native_signatures
from mentals.base.text import did_you_mean
from mentals.lang.diagnostics import SourceError
from mentals.lang.instruction import ROOT, Flow
from mentals.lang.link import Analysis, analyze, name_beside
from mentals.lang.program import Program
from mentals.lang.sources import MAIN, Source, as_git_path, flows_name, path_of, top_of

if TYPE_CHECKING:
    from mentals.imports.lock import Lock

AGENT_MEGABYTES = 5


def load_program(
    path: Path,
    extra_tools: Collection[str] = (),
    taken_flags: Container[str] = (),
    needs_root: bool = True,
    interpret: bool = False,
    start: str = ROOT,
    lock: "Lock | None" = None,
    is_library: bool = False,
) -> Program:
    """Read and link an agent. Its variables cannot have the `taken_flags` as their own flags.

    With `interpret`, no compiled flow is read. A run of it begins at the instruction `start`.
    A library is never taken for a prompt.
    Raises SourceError with every error in its files, or UsageError if it cannot be read.
    """
    files = AgentFiles(_source(MAIN, str(path), str(path)), interpret, lock)
    program = files.analyze(
        extra_tools, taken_flags, needs_root, start, is_library
    ).require_program()
    if any(isinstance(each.body, Flow) for each in program.instructions.values()):
        from mentals.flows.typecheck import check_program

        if errors := check_program(program, extra_tools):
            raise SourceError((*program.warnings, *errors))
    return program


class AgentFiles:
    """Reads each file that one agent names, once."""

    def __init__(self, main: Source, interpret: bool = False, lock: "Lock | None" = None) -> None:
        self._main, self._interpret, self._lock = main, interpret, lock
        self._real_main = os.path.realpath(main.name)
        self._folder = os.path.dirname(self._real_main)
        self._known = {self._real_main: main}
        self._repositories: dict[str, str] = {}  # as each is written, by the id of its top

    def analyze(
        self,
        extra_tools: Collection[str],
        taken_flags: Container[str],
        needs_root: bool,
        start: str = ROOT,
        is_library: bool = False,
    ) -> Analysis:
        tools = [*native_signatures(), *extra_tools]
        readers = self._read, self._read_flows
        return analyze(
            self._main, self._folder, *readers, tools, taken_flags, needs_root, start, is_library
        )

    def _read_flows(self, id: str) -> Source | None:
        beside = flows_name(path_of(self._folder, id) if id else self._real_main)
        if self._interpret or not os.path.isfile(beside):
            return None
        top = top_of(id)
        return _source(*self._id_and_name(os.path.realpath(beside) if top else beside, top), beside)

    def _read(self, importer_id: str, written: str) -> Source:
        top, folder, path = top_of(importer_id), os.path.dirname(importer_id), written
        if wanted := as_git_path(written):
            top = folder = f"git+{self._pins().commit_of(wanted)}"
            path = wanted.path
            self._repositories.setdefault(top, f"git+{wanted.url}@{wanted.ref}")
        real = os.path.realpath(os.path.join(path_of(self._folder, folder), path))
        id, name = self._id_and_name(real, top)
        if written.endswith("/") and os.path.isdir(real):
            return Source(f"{id}/", name, _skills_in(real, name))
        if real not in self._known:
            if not os.path.isfile(real):
                raise _no_file(real, name)
            self._known[real] = _source(id, name, real if top else name)
        return self._known[real]

    def _pins(self) -> "Lock":
        from mentals.imports.lock import Lock

        self._lock = self._lock or Lock(Path(self._folder))
        return self._lock

    def _id_and_name(self, real: str, top: str) -> tuple[str, str]:
        """`top` is the id of the repository that must hold the file, if there is one."""
        if not top:
            id = os.path.relpath(real, self._folder)
            name = name_beside(self._main.name, id)
            return id, name if os.path.realpath(name) == real else real
        inside = os.path.relpath(real, os.path.realpath(path_of(self._folder, top)))
        if inside.split(os.sep)[0] == os.pardir:
            raise UsageError(f"this path leads out of {self._repositories[top]}")
        return f"{top}/{inside}", f"{self._repositories[top]}/{inside}"


def _source(id: str, name: str, path: str) -> Source:
    document = read_document(Path(path), AGENT_MEGABYTES)
    return Source(id, name, document.text, document.is_legacy)


def _skills_in(folder: str, name: str) -> str:
    """List a folder's skills, one path on each line, so that a journal can keep the list."""
    skill = "[sS][kK][iI][lL][lL].[mM][dD]"
    patterns = (skill, f"*/{skill}", f"*/*/{skill}")
    found = sorted(each for pattern in patterns for each in Path(folder).glob(pattern))
    # A SKILL.md below another skill is one of that skill's own files.
    folders = {each.parent for each in found}
    outermost = [each for each in found if folders.isdisjoint(each.parent.parents)]
    if not outermost:
        raise UsageError(f"the folder {name} holds no skill", "a skill is a folder with a SKILL.md")
    return "\n".join(str(each.relative_to(folder)) for each in outermost)


def _no_file(path: str, name: str) -> UsageError:
    if os.path.exists(path):
        hint = "for a folder of skills, end the path with /" if os.path.isdir(path) else ""
        return UsageError(f"{name} is not a regular file", hint)
    try:
        hint = did_you_mean(os.path.basename(path), os.listdir(os.path.dirname(path)))
    except OSError:
        hint = ""
    return UsageError(f"there is no file {name}", hint or "a path starts from this file's folder")

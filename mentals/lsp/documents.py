"""Analyse the text that an editor holds, with its imports as they are on the disk."""

import os
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from mentals.base.documents import unix_line_ends
from mentals.base.errors import UsageError
from mentals.imports.lock import Lock
from mentals.lang.diagnostics import Diagnostic, Position
from mentals.lang.link import Analysis
from mentals.lang.parse import Section
from mentals.lang.program import Program
from mentals.lang.scope import Scope
from mentals.lang.sources import MAIN, Source, path_of
from mentals.run.loader import AgentFiles


class Document(NamedTuple):
    """One file, and all that is known of it."""

    path: str
    lines: list[str]
    analysis: Analysis

    @property
    def scope(self) -> Scope:
        return self.analysis.scopes[MAIN]

    def path_of(self, id: str) -> str:
        return path_of(os.path.dirname(os.path.realpath(self.path)), id) if id else self.path

    def section_at(self, line: int) -> Section | None:
        above = (
            each for each in reversed(self.scope.syntax.sections) if each.position.line <= line
        )
        return next(above, None)


def analyse(path: str, text: str, taken_flags: Container[str] = ()) -> Document:
    """Opening a file never reaches the network, so a pinned import counts only if it is cached."""
    text = unix_line_ends(text.removeprefix("\ufeff"))
    try:
        lock = Lock(Path(os.path.realpath(path)).parent, is_offline=True)
    except UsageError:
        lock = None  # it is reported at the import that needs it
    files = AgentFiles(Source(MAIN, path, text), lock=lock)
    return Document(path, text.split("\n"), files.analyze((), taken_flags, needs_root=False))


def diagnostics_of(document: Document) -> list[Diagnostic]:
    """An error in an imported file is shown on the first line, and its warnings are left out."""
    found = [*document.analysis.diagnostics, *_flow_errors(document.analysis.program)]
    own = [each for each in found if each.position.file == document.path]
    others = (each for each in found if each not in own and each.severity == "error")
    top = Position(document.path, 1, 1, len(document.lines[0]))
    return own + [
        each._replace(position=top, message=f"{each.position}: {each.message}") for each in others
    ]


def _flow_errors(program: Program | None) -> list[Diagnostic]:
    from mentals.flows.typecheck import check_program
    from mentals.lang.instruction import Flow

    if program and any(isinstance(each.body, Flow) for each in program.instructions.values()):
        return list(check_program(program, ()))
    return []

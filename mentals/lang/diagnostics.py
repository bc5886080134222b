"""Source errors and warnings are gathered here, and drawn with a caret under their place."""

import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from mentals.base.errors import UsageError
from mentals.base.text import closest

EXCERPT_WIDTH = 100
# A suggestion compares a word with every name, so a file of nothing but errors gets only some.
MOST_SUGGESTIONS = 20


class Position(NamedTuple):
    """A position is a span within one line of a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    width: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Diagnostic(NamedTuple):
    """A diagnostic is one error or warning about a source file."""

    severity: Literal["error", "warning"]
    position: Position
    message: str
    hint: str
    source_line: str
    is_serious: bool = False  # text is never sent or may be garbled, or a guard does nothing

    def lines(self) -> tuple[str, str, str]:
        """Return the message, the source around the position, and the carets with the hint."""
        start = max(0, self.position.column - EXCERPT_WIDTH * 2 // 3)
        shown = self.source_line[start : start + EXCERPT_WIDTH]
        shown = "".join(char if char.isprintable() else " " for char in shown)
        column = self.position.column - 1 - start
        number = str(self.position.line)
        carets = "^" * max(1, _cells(shown[column : column + self.position.width]))
        return (
            f"{self.position}: {self.severity}: {self.message}",
            f"  {number} | {shown}".rstrip(),
            f"  {' ' * len(number)} | {' ' * _cells(shown[:column])}{carets} {self.hint}".rstrip(),
        )

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _cells(text: str) -> int:
    """Count the terminal cells that the text takes."""
    return sum(
        2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
        if unicodedata.category(char) != "Mn"
    )


class SourceError(UsageError):
    """An agent's source has at least one error. The diagnostics include its warnings."""

    def __init__(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


class Report:
    """A report gathers the diagnostics of one file."""

    def __init__(self, file: str, text: str, is_recorded: bool = False) -> None:
        self.file = file
        self._lines = text.split("\n")
        self._is_recorded = is_recorded
        self._found: list[Diagnostic] = []
        self._refusals: list[Diagnostic] = []
        self._suggestions = 0

    def error(self, position: Position, message: str, hint: str = "") -> None:
        line = self._lines[position.line - 1]
        self._found.append(Diagnostic("error", position, message, hint, line))

    def warn(
        self, position: Position, message: str, hint: str = "", *, is_serious: bool = False
    ) -> None:
        line = self._lines[position.line - 1]
        self._found.append(Diagnostic("warning", position, message, hint, line, is_serious))

    def refuse(self, position: Position, message: str, hint: str, is_serious: bool = False) -> None:
        """Report a line that has a meaning, though hardly the one that its author intended.

        That is an error in a file. In the text of a recorded run it is a warning, since that
        text cannot be fixed, and its run must go on with the steps that it had.
        """
        line = self._lines[position.line - 1]
        found = Diagnostic("warning", position, message, hint, line, is_serious)
        self._refusals.append(found if self._is_recorded else found._replace(severity="error"))

    def nearest(self, word: str, choices: Iterable[str], cutoff: float) -> str | None:
        """Return the choice that the word looks like, as long as the file has suggestions left."""
        self._suggestions += 1
        return closest(word, choices, cutoff) if self._suggestions <= MOST_SUGGESTIONS else None

    def suggest(self, word: str, choices: Iterable[str]) -> str:
        match = self.nearest(word, choices, cutoff=0.6)
        return f"did you mean `{match}`?" if match else ""

    def in_order(self) -> list[Diagnostic]:
        """Return all by position. A refusal gives way to its line's error, and hides a warning."""
        faulty = {each.position.line for each in self._found if each.severity == "error"}
        refusals: dict[int, Diagnostic] = {}  # the first of each line
        for each in self._refusals:
            if each.position.line not in faulty:
                refusals.setdefault(each.position.line, each)
        others = [e for e in self._found if e.is_serious or e.position.line not in refusals]
        return sorted([*others, *refusals.values()], key=lambda diagnostic: diagnostic.position)

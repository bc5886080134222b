"""Source errors and warnings: gathered during parsing, then drawn with a caret."""

import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from mentals.base.errors import UsageError
from mentals.base.text import closest, did_you_mean

EXCERPT_WIDTH = 100
# A suggestion compares a word with every name, so a file of nothing but faults gets only some.
MOST_SUGGESTIONS = 20


class Position(NamedTuple):
    file: str
    line: int
    column: int
    width: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Diagnostic(NamedTuple):
    severity: Literal["error", "warning"]
    position: Position
    message: str
    hint: str
    source_line: str
    is_serious: bool = False  # text is never sent or may be garbled, or a check does nothing

    def lines(self) -> tuple[str, str, str]:
        """The message, the source around the position, and the carets with the hint."""
        start = max(0, self.position.column - EXCERPT_WIDTH * 2 // 3)
        shown = self.source_line[start : start + EXCERPT_WIDTH]
        shown = "".join(char if char.isprintable() else " " for char in shown)
        column, number = self.position.column - 1 - start, str(self.position.line)
        carets = "^" * max(1, _cells(shown[column : column + self.position.width]))
        return (
            f"{self.position}: {self.severity}: {self.message}",
            f"  {number} | {shown}".rstrip(),
            f"  {' ' * len(number)} | {' ' * _cells(shown[:column])}{carets} {self.hint}".rstrip(),
        )

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _cells(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
        if unicodedata.category(char) != "Mn"
    )


class SourceError(UsageError):
    def __init__(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


class Report:
    """Gathers the diagnostics of one file."""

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

    def refuse(
        self, position: Position, message: str, hint: str, *, is_serious: bool = False
    ) -> None:
        """Report a line that has a meaning, though hardly the one that its author intended.

        That is an error in a file. In the text of a recorded run it is a warning, since that
        text cannot be mended, and its run must go on with the steps that it had.
        """
        line = self._lines[position.line - 1]
        found = Diagnostic("warning", position, message, hint, line, is_serious)
        self._refusals.append(found if self._is_recorded else found._replace(severity="error"))

    def suggest(self, word: str, choices: Iterable[str]) -> str:
        self._suggestions += 1
        return did_you_mean(word, choices) if self._suggestions <= MOST_SUGGESTIONS else ""

    def is_near(self, word: str, choices: Iterable[str]) -> bool:
        """Tell whether the word looks like one of the choices, mistyped."""
        self._suggestions += 1
        return self._suggestions <= MOST_SUGGESTIONS and bool(closest(word, choices, cutoff=0.8))

    def in_order(self) -> list[Diagnostic]:
        """Return all by position. A refusal gives way to its line's error, and hides a warning."""
        faulty = {each.position.line for each in self._found if each.severity == "error"}
        refusals: dict[int, Diagnostic] = {}  # the first of each line
        for each in self._refusals:
            if each.position.line not in faulty:
                refusals.setdefault(each.position.line, each)
        others = [e for e in self._found if e.is_serious or e.position.line not in refusals]
        return sorted([*others, *refusals.values()], key=lambda diagnostic: diagnostic.position)

"""This module tells whether two scripts have done the same in their dry runs.

A small model misreads prose in many ways, and reads it rightly in only one. So two drafts that
agree are much likelier to be right than one that has passed every other check.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from mentals.base.text import one_line
from mentals.lang.flow import parse_python
from mentals.lang.sentences import QUOTATION
from mentals.planner.omissions import strings_in
from mentals.planner.pretence import Effects
from mentals.planner.procedure import Procedure

_WORD = re.compile(r"-?\d+(?:\.\d+)?|[^\W\d_]+")
_SHOWN_CHARACTERS = 60


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.lower()) if word.isalpha()}


class Comparison:
    """Compares the effects of two scripts. Wording that the prose leaves open may differ."""

    def __init__(self, scripts: Sequence[str], procedure: Procedure) -> None:
        self._prose_words = _words([procedure.text])
        self._own_words: set[str] = set()  # those that the model has chosen
        if procedure.has_open_wording:
            written = _words(text for each in scripts for text in strings_in(parse_python(each)))
            quoted = _words(each[0] for each in QUOTATION.finditer(procedure.text))
            self._own_words = written - quoted

    def difference(self, first: Sequence[Effects], second: Sequence[Effects]) -> str:
        """Describe the first difference, or return an empty text if there is none.

        A run that was cut short counts only if no scenario has let both scripts finish.
        """
        pairs = list(zip(first, second, strict=True))
        whole = [pair for pair in pairs if all(each.ending != "cut short" for each in pair)]
        found = (text for pair in whole or pairs for text in self._differences(*pair))
        return next(found, "")

    def _differences(self, first: Effects, second: Effects) -> Iterator[str]:
        if first.ending != second.ending:
            yield f"one has {first.ending} where the other has {second.ending}"
        is_partial = first.ending == "cut short"
        yield from _first_mismatch("call", first.calls, second.calls, is_partial)
        yield from self._line_differences("print", first.output, second.output, is_partial)
        if first.ending == "answered":  # or else one of them may still hold its lines
            for path in sorted({*first.files, *second.files}):
                one, other = (each.files.get(path, "") for each in (first, second))
                yield from self._line_differences(f"write to {path}", [one], [other])

    def _line_differences(
        self, action: str, first: list[str], second: list[str], is_partial: bool = False
    ) -> Iterator[str]:
        lines = [
            [it for it in "\n".join(each).split("\n") if it.strip()] for each in (first, second)
        ]
        if self._own_words & _words([*first, *second]):
            lines = [list(filter(None, map(self._content, each))) for each in lines]
        yield from _first_mismatch(action, lines[0], lines[1], is_partial)

    def _content(self, line: str) -> str:
        """Return a line's values. One that has none is a verdict, in the words of the prose."""
        words = _WORD.findall(line.lower())
        values = [word for word in words if word not in self._own_words]
        return " ".join(values or [word for word in words if word in self._prose_words])


def _first_mismatch(
    action: str, first: Sequence[str], second: Sequence[str], is_partial: bool
) -> Iterator[str]:
    shared = min(len(first), len(second))
    index = next((n for n in range(shared) if first[n] != second[n]), shared)
    if index < shared or (len(first) != len(second) and not is_partial):
        one, other = (
            f"`{one_line(each[index], _SHOWN_CHARACTERS)}`" if each[index:] else "no more"
            for each in (first, second)
        )
        yield f"one would {action} {one}, and the other {other}"

"""This module tells whether two scripts have done the same in their dry runs.

A small model misreads prose in many ways, and reads it rightly in only one. So two drafts that
agree are much likelier to be right than one that has passed every other check.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence

from mentals.base.text import one_line
from mentals.lang.flow import parse_python
from mentals.lang.sentences import QUOTATION
from mentals.planner.omissions import strings_in
from mentals.planner.pretence import Effects
from mentals.planner.procedure import Procedure

_WORD = re.compile(r"-?\d+(?:\.\d+)?|[^\W\d_]+")
_YES_OR_NO = {"yes", "no", "not", "true", "false"}
_WITH_A_SUBJECT = (
    *("load", "read_file", "write_file", "append_file", "exists", "run"),
    *("judge", "choose", "generate", "user_input", "confirm"),
)
_SHOWN_CHARACTERS = 60


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.lower()) if word.isalpha()}


def _own_words(script: str) -> set[str]:
    """Return the words that a script puts out, and not those of its keys, paths and questions."""
    tree = parse_python(script)
    for node in ast.walk(tree):
        match node:
            case ast.Subscript():
                node.slice = ast.Constant(0)
            case ast.Call(ast.Name(name), [_, *others]) if name in _WITH_A_SUBJECT:
                node.args = others
    return _words(strings_in(tree))


class Comparison:
    """Compares the effects of two scripts. Wording that the prose leaves open may differ."""

    def __init__(self, scripts: Sequence[str], procedure: Procedure) -> None:
        self._free_words: set[str] = set()  # those that the model has chosen
        self._verdicts: set[str] = set()  # those among them that must be the same
        if procedure.has_open_wording:
            first, second = map(_own_words, scripts)
            quoted = _words(each[0] for each in QUOTATION.finditer(procedure.text))
            self._free_words = (first | second) - quoted
            self._verdicts = self._free_words & (first & second | _YES_OR_NO)

    def difference(self, first: Sequence[Effects], second: Sequence[Effects]) -> str:
        """Describe the first difference, or return an empty text if there is none.

        A run that was stopped at a limit counts only if no scenario has let both scripts finish.
        """
        pairs = list(zip(first, second, strict=True))
        whole = [pair for pair in pairs if all(each.is_whole for each in pair)]
        begun = [pair for pair in pairs if all(each.ending != "crashed" for each in pair)]
        if not begun:
            return "no dry run can take both to their end"
        found = (text for pair in whole or begun for text in self._differences(*pair))
        return next(found, "")

    def _differences(self, first: Effects, second: Effects) -> Iterator[str]:
        is_partial = not (first.is_whole and second.is_whole)
        if first.ending != second.ending and not is_partial:
            yield f"one has {first.ending} where the other has {second.ending}"
        yield from _first_mismatch("call", first.calls, second.calls, is_partial)
        yield from self._line_differences("print", first.output, second.output, is_partial)
        for path, old in sorted((first.old_files | second.old_files).items()):
            one, other = (each.files.get(path, old) for each in (first, second))
            if not (is_partial and old in (one, other)):  # that one may write it at its end
                yield from self._line_differences(f"write to {path}", [one], [other], is_partial)

    def _line_differences(
        self, action: str, first: list[str], second: list[str], is_partial: bool
    ) -> Iterator[str]:
        lines = [
            [it for it in "\n".join(each).split("\n") if it.strip()] for each in (first, second)
        ]
        if self._free_words & _words([*first, *second]):
            lines = [list(filter(None, map(self._content, each))) for each in lines]
        yield from _first_mismatch(action, lines[0], lines[1], is_partial)

    def _content(self, line: str) -> str:
        """Return a line's values in their order, and then its verdicts."""
        words = _WORD.findall(line.lower())
        values = [word for word in words if word not in self._free_words]
        return " ".join([*values, *sorted(self._verdicts.intersection(words))])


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

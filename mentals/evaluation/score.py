"""A score adds up how one agent, on one model, did on the rows of a table."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mentals.base.text import one_line
from mentals.evaluation.grading import Comparison, canonical

MOST_WRONG_ROWS = 10
_MOST_CLASSES = 50  # a column with more labels than this holds no classes
_OTHER = "(other)"
_Z = 1.959964  # for 95%


class WrongRow(NamedTuple):
    """This is a row whose answer disagrees with its labels."""

    id: str | int
    comparisons: list[Comparison]  # those that disagree
    error: str | None


def wilson_interval(right: int, rows: int) -> tuple[float, float]:
    """Return the 95% interval of an accuracy. It holds for few rows, and near 0 and 1."""
    share, spread = right / rows, _Z**2 / rows
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return 0.0 if right == 0 else centre - half, 1.0 if right == rows else centre + half


class Confusion:
    """Counts the answers that each label of one column has got."""

    def __init__(self) -> None:
        self._counts = defaultdict[str, Counter[str]](Counter)
        self._spellings: dict[str, str] = {}  # of each label, as it was first written

    def add(self, comparison: Comparison) -> None:
        if len(self._counts) > _MOST_CLASSES:
            return
        label = canonical(comparison.label)
        self._spellings.setdefault(label, one_line(comparison.label, 200))
        answer = label if comparison.is_right else canonical(comparison.answer)
        counts = self._counts[label]
        is_crowded = answer not in counts and len(counts) > 2 * _MOST_CLASSES
        counts[_OTHER if is_crowded and answer not in self._counts else answer] += 1

    def table(self) -> dict[str, dict[str, int]] | None:
        """Return the counts by label and then by answer, or None if the labels are no classes."""
        if len(self._counts) > _MOST_CLASSES:
            return None
        return {
            self._spellings[label]: {
                self._spellings.get(answer, answer): number for answer, number in counts.items()
            }
            for label, counts in sorted(self._counts.items())
        }


@dataclass
class Score:
    """A row counts as right if the answer agrees with all of its labels."""

    rows: int = 0
    right: int = 0
    confusion: dict[str, Confusion] = field(default_factory=lambda: defaultdict(Confusion))
    first_wrong: list[WrongRow] = field(default_factory=list)

    def add(self, id: str | int, comparisons: Sequence[Comparison], error: str | None) -> None:
        wrong = [each for each in comparisons if not each.is_right]
        self.rows += 1
        self.right += not wrong
        for each in comparisons:
            self.confusion[each.column].add(each)
        if wrong and len(self.first_wrong) < MOST_WRONG_ROWS:
            self.first_wrong.append(WrongRow(id, wrong, error))

    @property
    def accuracy(self) -> float:
        return self.right / self.rows

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.right, self.rows)

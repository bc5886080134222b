"""A tally adds up the trials of one set of candidate flows, and decides whether they pass."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mentals.compiler.cases import TrialCase
from mentals.compiler.trials import Trial
from mentals.evaluation.score import wilson_interval
from mentals.lang.program import Program

_GROUPS: dict[str, Callable[[TrialCase], bool]] = {
    "tests": lambda case: case.labels is None,
    "examples": lambda case: case.labels is not None and not case.is_held_out,
    "held-out examples": lambda case: case.is_held_out,
}


class Tally(NamedTuple):
    """The trials may cover only some of the cases, if the flows had failed by then."""

    cases: Sequence[TrialCase]
    trials: list[Trial]
    program: Program  # whose candidates know which of their lines have run

    @property
    def passed(self) -> int:
        return sum(not each.problems for each in self.trials)

    def can_pass(self, minimum: float) -> bool:
        """Tell whether no test has failed so far, and no more examples than may."""
        failed = [each.case for each in self.trials if each.problems]
        rows = sum(case.labels is not None for case in self.cases)
        if any(case.labels is None for case in failed):
            return False
        return not failed or (rows - len(failed)) / rows >= minimum

    def passes(self, minimum: float) -> bool:
        """The held-out examples also count apart, since repairs may have fitted the others."""
        if len(self.trials) < len(self.cases) or not self.can_pass(minimum):
            return False
        held_out = [not each.problems for each in self.trials if each.case.is_held_out]
        return not held_out or wilson_interval(sum(held_out), len(held_out))[1] >= minimum

    def summary(self) -> str:
        parts = []
        for name, belongs in _GROUPS.items():
            if tried := [not each.problems for each in self.trials if belongs(each.case)]:
                parts.append(f"{sum(tried):,} of {len(tried):,} {name}")
        untried = len(self.cases) - len(self.trials)
        return f"passed {', '.join(parts)}" + (f"; {untried:,} more not tried" if untried else "")

"""This module gathers the cases that a flow is tried on: an agent's tests, and labelled rows."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mentals.base.errors import UsageError
from mentals.batch.columns import Columns
from mentals.batch.inputs import read_rows
from mentals.batch.intake import rows_have_input
from mentals.batch.plan import BatchPlan
from mentals.testing.cases import Case
from mentals.testing.discovery import Test, read_tests, tests_beside

MOST_ROWS = 10_000
_HELD_OUT_EVERY = 3


class TrialCase(NamedTuple):
    """This is a test, or a row of the examples in the form of one."""

    test: Test
    labels: Mapping[str, str] | None = None  # of a row
    is_held_out: bool = False  # the model that compiles is never told of it


def cases_from_tests(agent: Path) -> list[TrialCase]:
    file = tests_beside(agent)
    return [TrialCase(test) for test in read_tests(file)] if file.exists() else []


def cases_from_table(table: Path, plan: BatchPlan, say: Callable[[str], None]) -> list[TrialCase]:
    """Read the labelled rows. Raises UsageError."""
    if not (cases := list(_row_cases(table, plan, say))):
        raise UsageError(f"{table} has no labelled rows")
    return cases


def _row_cases(table: Path, plan: BatchPlan, say: Callable[[str], None]) -> Iterator[TrialCase]:
    has_input = rows_have_input(plan, table, lambda path: None)
    columns = Columns(plan.program.variables, plan.config.secrets.hide, plan.selection)
    rows = (row for _, row in read_rows(table, columns, say) if not row.lacks_its_labels)
    for number, row in enumerate(rows, 1):
        if number > MOST_ROWS:
            raise UsageError(f"{table} has more than {MOST_ROWS:,} rows", "give a sample of them")
        variables = plan.variables | row.variables
        plan.program.values(variables)  # raises for a wrong or missing variable
        if plan.program.needs_input() and not row.input.strip():
            raise UsageError(f"{table}: the row `{row.label}` has no input")
        case = Case(input=row.input if has_input else "", variables=dict(variables))
        test = Test(table, f"row {row.label}", case, plan.program)
        yield TrialCase(test, row.labels, is_held_out=number % _HELD_OUT_EVERY == 0)

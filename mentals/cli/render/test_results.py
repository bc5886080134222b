"""This module prints the results of `mentals test`."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import groupby

from mentals.base.text import count, one_line
from mentals.cli.terminal.streams import Line, write_columns, write_report
from mentals.core.turns import Usage
from mentals.testing.runner import TestResult

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def show_result(result: TestResult, model: str) -> None:
    if result.is_stale:
        label = ("stale ", "bold yellow")
    else:
        label = ("FAIL  ", "bold red") if result.problems else ("ok    ", "green")
    facts = [model, count(result.usage.steps, "step"), f"{result.seconds:.2f} s"]
    remark = f"  ({', '.join(filter(None, facts))})" if result.seconds else ""
    lines: list[Line] = [[label, (one_line(str(result.test), 500), ""), (remark, "dim")]]
    for problem in result.problems:
        first, *details = problem.text.split("\n")
        lines.append([(f"      {first}", "bold")])
        # Behind a bar, no line of an agent's text can pass for a CI runner's command.
        for line in details:
            style = _DIFF_COLOURS.get(line[:1], "") if problem.is_diff else ""
            lines.append([("      | ", "dim"), (line, style)])
    write_report(*lines)


def show_rates(by_model: Mapping[str, Sequence[TestResult]]) -> None:
    rows = []
    for model, results in by_model.items():
        for test, group in groupby(results, lambda result: str(result.test)):
            rows.append(_rates(model, test, list(group)))
        rows.append(_rates(model, "all", results))
    write_report([])
    write_columns(rows)


def _rates(model: str, test: str, results: Sequence[TestResult]) -> dict[str, object]:
    """Return a row of the table. The figures after the pass rate are means over the runs."""
    runs, passed = len(results), sum(not each.problems for each in results)
    used = sum((each.usage for each in results), Usage())
    return {
        **({"model": model} if model else {}),
        "test": test,
        "passed": f"{passed}/{runs} {passed / runs:.0%}",
        "steps": f"{used.steps / runs:.1f}",
        "tokens": f"{(used.input_tokens + used.output_tokens) / runs:.0f}",
        "cost": "-" if used.cost is None else f"{used.cost / runs:.4f}",
        "seconds": f"{sum(each.seconds for each in results) / runs:.1f}",
    }


def show_totals(results: Sequence[TestResult], errors: int, live_only: int, seconds: float) -> None:
    stale = [each.test.file for each in results if each.is_stale]
    failed = sum(bool(each.problems) for each in results) - len(stale)
    parts = [f"{len(results) - failed - len(stale)} passed"]
    for number, text in [
        (failed, f"{failed} failed"),
        (len(stale), f"{len(stale)} stale"),
        (errors, count(errors, "error")),
        (live_only, f"{live_only} left for --live"),
    ]:
        if number:
            parts.append(text)
    style = "bold red" if failed or stale or errors else "bold green"
    write_report([(", ".join(parts), style), (f" in {seconds:.2f} s", "dim")])
    if stale:
        command = shlex.join(["mentals", "test", "--update", *map(str, dict.fromkeys(stale))])
        write_report([("to record on the real model: ", "dim"), (command, "")])

"""What `mentals test` prints."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import groupby

from mentals.base.text import count, one_line
from mentals.cli.terminal.streams import Line, write_columns, write_report
from mentals.core.turns import Usage
from mentals.testing.trials import Verdict

_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def show_verdict(verdict: Verdict, model: str) -> None:
    word = "stale" if verdict.is_stale else "FAIL" if verdict.faults else "ok"
    style = {"stale": "bold yellow", "FAIL": "bold red", "ok": "green"}[word]
    facts = [model, count(verdict.usage.steps, "step"), f"{verdict.seconds:.2f} s"]
    remark = f"  ({', '.join(filter(None, facts))})" if verdict.seconds else ""
    lines: list[Line] = [
        [(f"{word:6}", style), (one_line(str(verdict.test), 500), ""), (remark, "dim")]
    ]
    for fault in verdict.faults:
        first, *details = fault.split("\n")
        is_diff = bool(details) and details[0].startswith("--- ")
        lines.append([(f"      {first}", "bold")])
        # Behind a bar, no line of an agent's text can pass for a CI runner's command.
        for line in details:
            lines.append([("      | ", "dim"), (line, _COLOURS.get(line[:1], "") * is_diff)])
    write_report(*lines)


def show_rates(by_model: Mapping[str, Sequence[Verdict]]) -> None:
    rows = []
    for model, verdicts in by_model.items():
        for test, group in groupby(verdicts, lambda verdict: str(verdict.test)):
            rows.append(_rates(model, test, list(group)))
        rows.append(_rates(model, "all", verdicts))
    write_report([])
    write_columns(rows)


def _rates(model: str, test: str, verdicts: Sequence[Verdict]) -> dict[str, object]:
    """The figures after the pass rate are those of a mean run."""
    runs, passed = len(verdicts), sum(not each.faults for each in verdicts)
    used = sum((each.usage for each in verdicts), Usage())
    return {
        **({"model": model} if model else {}),
        "test": test,
        "passed": f"{passed}/{runs} {passed / runs:.0%}",
        "steps": f"{used.steps / runs:.1f}",
        "tokens": f"{(used.input_tokens + used.output_tokens) / runs:.0f}",
        "cost": "-" if used.cost is None else f"{used.cost / runs:.4f}",
        "seconds": f"{sum(each.seconds for each in verdicts) / runs:.1f}",
    }


def show_totals(verdicts: Sequence[Verdict], errors: int, left: int, seconds: float) -> None:
    stale = [each.test.file for each in verdicts if each.is_stale]
    failed = sum(bool(each.faults) for each in verdicts) - len(stale)
    parts = [f"{len(verdicts) - failed - len(stale)} passed", failed and f"{failed} failed"]
    parts += [len(stale) and f"{len(stale)} stale", errors and count(errors, "error")]
    parts += [left and f"{left} left for --live"]
    style = "bold red" if failed or stale or errors else "bold green"
    write_report(
        [(", ".join(map(str, filter(None, parts))), style), (f" in {seconds:.2f} s", "dim")]
    )
    if stale:
        command = shlex.join(["mentals", "test", "--update", *map(str, dict.fromkeys(stale))])
        write_report([("to record on the real model: ", "dim"), (command, "")])

"""This module prints the scores of `mentals eval`."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from mentals.base.text import one_line
from mentals.cli.terminal.streams import printable, write_columns, write_grid, write_stdout
from mentals.core.turns import Usage
from mentals.evaluation.score import Score, WrongRow

_MOST_LABELS, _MOST_OTHER_ANSWERS, _CELL_WIDTH = 15, 3, 24


class Scored(NamedTuple):
    """This is the score of one agent on one model, with what it has cost."""

    agent: str
    model: str
    score: Score
    usage: Usage
    results: str  # the file with all its answers


def percent(share: float) -> str:
    """Round down, so that a score with a wrong row never reads as 100%."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:.1f}%"


def show_scores(scored: Sequence[Scored], as_json: bool) -> None:
    if as_json:
        write_stdout(json.dumps([_as_object(each) for each in scored]))
        return
    write_columns([_summary(each) for each in scored])
    for each in scored:
        write_stdout(printable(f"\n{each.agent} on {each.model}"))
        for column, confusion in each.score.confusion.items():
            if (table := confusion.table()) and len(table) <= _MOST_LABELS:
                _show_confusion(column, table)
        for row in each.score.first_wrong:
            write_stdout(printable(_wrong_line(row)))
        if more := each.score.rows - each.score.right - len(each.score.first_wrong):
            write_stdout(printable(f"and {more:,} more; all answers are in {each.results}"))


def _summary(scored: Scored) -> dict[str, object]:
    score, usage = scored.score, scored.usage
    return {
        "agent": scored.agent,
        "model": scored.model,
        "right": f"{score.right}/{score.rows}",
        "accuracy": percent(score.accuracy),
        "95% interval": " to ".join(map(percent, score.interval)),
        "tokens": f"{usage.input_tokens + usage.output_tokens:,}",
        "cost": "-" if usage.cost is None else f"${usage.cost:.4f}",
    }


def _show_confusion(column: str, table: Mapping[str, Mapping[str, int]]) -> None:
    """Print a row for each label, and a column for each label and the commonest other answers."""
    totals = sum(map(Counter, table.values()), Counter[str]())
    others = [answer for answer, _ in totals.most_common() if answer not in table]
    answers, rest = [*table, *others[:_MOST_OTHER_ANSWERS]], others[_MOST_OTHER_ANSWERS:]
    heading = [one_line(each, _CELL_WIDTH) or "(empty)" for each in answers]
    lines: list[list[object]] = [[f"{column} \\ answer", *heading, *(["(rest)"] if rest else [])]]
    for label, counts in table.items():
        line = [one_line(label, _CELL_WIDTH), *(counts.get(answer, 0) for answer in answers)]
        lines.append([*line, sum(counts.get(each, 0) for each in rest)] if rest else line)
    write_grid(lines)


def _wrong_line(row: WrongRow) -> str:
    faults = [
        f"{column} is `{one_line(label, 60)}`, and the answer `{one_line(answer, 60)}`"
        for column, label, answer, _ in row.comparisons
    ]
    if row.error:
        faults.append(one_line(row.error, 120))
    return f"wrong: row {one_line(str(row.id), 80)}: {'; '.join(faults)}"


def _as_object(scored: Scored) -> dict[str, object]:
    score = scored.score
    return {
        "agent": scored.agent,
        "model": scored.model,
        "rows": score.rows,
        "right": score.right,
        "accuracy": score.accuracy,
        "interval": score.interval,
        "usage": msgspec.to_builtins(scored.usage),
        "confusion": {column: each.table() for column, each in score.confusion.items()},
        "wrong": [
            {"id": id, "column": it.column, "label": it.label, "answer": it.answer, "error": error}
            for id, comparisons, error in score.first_wrong
            for it in comparisons
        ],
        "results": scored.results,
    }

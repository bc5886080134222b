"""This module turns a quotation from the prose into GBNF, and finds it again in a script."""

import json
import re
from collections.abc import Iterable

from mentals.lang.sentences import PLACEHOLDER
from mentals.planner.procedure import Procedure

_HOLE = "hole"
_FIGURES = ("total", "sum", "average", "count", "score")
_THINGS = (*_FIGURES, "name", "amount", "number", "file", "item", "value", "text", "line", "id")
_LABELS = (
    *("alert", "error", "warn", "warning", "ok", "fail", "failed", "pass", "passed", "low", "high"),
    *("urgent", "missing", "done", "late", "overdue", "up", "down", "yes", "no", "reorder"),
)


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def one_of(choices: Iterable[str]) -> str:
    return f"({' | '.join(dict.fromkeys(choices))})"


def template(text: str, procedure: Procedure) -> str:
    """Return the Python strings that fill in a quotation. A word in capitals may also stay."""
    parts, end = [], 0
    for each in PLACEHOLDER.finditer(text):
        hole = one_of([_HOLE, literal(each[0])]) if _may_stay(each, procedure) else _HOLE
        parts += [literal(_as_in_f_string(text[end : each.start()])), hole]
        end = each.end()
    plain = literal(literal(text))
    if not parts:
        return plain
    filled = " ".join(['"f\\""', *parts, literal(_as_in_f_string(text[end:])), '"\\""'])
    may_all_stay = all(_may_stay(each, procedure) for each in PLACEHOLDER.finditer(text))
    return one_of([filled, plain]) if may_all_stay else f"({filled})"


def _may_stay(word: re.Match[str], procedure: Procedure) -> bool:
    """Tell whether a word in capitals may be meant as it is, as ALERT is and NAME is not."""
    text, lower = word[0], word[0].lower()
    if len(text) < 2 or not text.isupper() or lower in map(str.lower, procedure.fields):
        return False
    is_first = word.start() == 0
    is_labelled = word.string[: word.start()].rstrip().endswith((":", "="))
    is_a_thing = is_labelled or lower in _THINGS or re.search(rf"\b{lower}s?\b", procedure.text)
    return lower in _LABELS or (is_first and lower in _FIGURES) or not is_a_thing


def _as_in_f_string(text: str) -> str:
    return literal(text)[1:-1].replace("{", "{{").replace("}", "}}")


def gives(code: str, texts: Iterable[str]) -> bool:
    """Tell whether the code holds the quotations, apart from their placeholders."""
    parts = [part for text in texts for part in PLACEHOLDER.split(text)]
    return all(_as_in_f_string(part) in code or literal(part)[1:-1] in code for part in parts)

"""This module picks the worked examples that are most like a procedure.

A small model follows a script that it has just seen far better than it invents one.
"""

import math
import re
from collections import Counter
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

import tomli

from mentals.lang.demands import Action
from mentals.lang.sentences import FILE, outside_quotations
from mentals.planner.opening import opening_of
from mentals.planner.procedure import Procedure

PROMPTS = Path(__file__).parents[1] / "prompts"
_PICKING_ORDER = (0, 1, 0, 1)  # which of the two sets picks the next example
_LEAST_WORTH = 5  # about two cues; the model takes ten seconds to read an example
# Each pattern finds in a script a layout of the data, or a kind of call.
_TRAITS = {
    "folder": r'\[\{"file_name"',
    "folder of texts": r'\[\{"file_name".*"text":',
    "folder of lines": r'\[\{"file_name".*"lines":',
    "folder of rows": r'\[\{"file_name".*"rows":',
    "folder of numbers": r'\[\{"file_name".*"numbers":',
    "folder of forms": r'\[\{"file_name"(?!.*"(lines|rows|numbers)":).*"(?!stem|text|path)\w+":',
    "table": r'(#|gives|is) \[\{"(?!file_name)',
    "lines": r'(#|gives|is) \["',
    "numbers": r"(#|gives|is) \[-?\d",
    "settings": r"(?m)(\)  #|\"\) gives) \{",
    "one number": r"  # -?\d",
    "several sources": r"load\(.*\n.*load\(",
    "no source": r"\A(?![\s\S]*load\()",
    "input": r"# input is",
    "helper": r"(?m)^# (?!load)\w+\(",
    "typed answer": r"# The answer is",
    "retries": r"max_tries =",
    "run": r"\brun\(",
    "ask": r"user_input\(",
    "send": r"send_message\(",
    "save": r"(write|append)_file\(",
    "search": r"search_files\(",
    "edit": r"edit_file\(",
    "fail": r"\bfail\(",
    "judgement": r"\b(judge|choose)\(",
}
# An example that has one of these would tempt the model to use it where the prose does not.
_MISLEADING = {"run", "ask", "helper", "retries", "judgement", "send", "save", "search", "edit"}
_JUDGING = re.compile(
    r"(?i)\b(decide|judge|classif|categori[sz]|whether|(sounds?|seems?|(is|are) about)\b|assess)"
)
_SHOWN_ALREADY = 0.5  # the worth of a feature that the set has, against that of a new one


class Example(NamedTuple):
    """An example is a procedure's prose with its script."""

    task: str
    script: str
    cues: frozenset[str]  # the beginnings of words in prose that calls for such a script


@cache
def example_files() -> list[str]:
    return [file.read_text("utf-8") for file in sorted((PROMPTS / "plan_examples").glob("*.toml"))]


@cache
def _examples() -> list[Example]:
    tables = (each for text in example_files() for each in tomli.loads(text)["examples"])
    return [Example(it["task"], it["script"], frozenset(it["cues"].split(", "))) for it in tables]


def _traits_of(script: str) -> set[str]:
    return {name for name, pattern in _TRAITS.items() if re.search(pattern, script)}


def example_sets(procedure: Procedure) -> tuple[list[Example], list[Example]]:
    """Return two sets with no example in common. The closest example of each comes last.

    The sets pick in turn, and each prefers an example that shows something new to it.
    """
    free = _worths(procedure)
    sets: tuple[list[Example], list[Example]] = [], []
    shown = set[str](), set[str]()
    for turn in _PICKING_ORDER:
        totals = {each: _total(worths, shown[turn]) for each, worths in free.items()}
        best = max(totals, key=totals.__getitem__)
        if totals[best] >= _LEAST_WORTH or not sets[turn]:
            sets[turn].insert(0, best)
            shown[turn].update(free.pop(best))
    return sets


def _worths(procedure: Procedure) -> dict[Example, dict[str, float]]:
    """Score each example's features, which are its cues and the traits of its script.

    One that the procedure shares adds more the rarer it is. A trait that it lacks takes some away.
    """
    traits = _expected_traits(procedure)
    prose = FILE.sub("", outside_quotations(procedure.text)).lower()
    features = {each: (_traits_of(each.script), each.cues) for each in _examples()}
    counts = Counter(name for own, cues in features.values() for name in (*own, *cues))

    def rarity(feature: str) -> float:
        return math.log(len(features) / counts[feature])

    return {
        example: {cue: rarity(cue) for cue in sorted(cues) if _is_in(cue, prose)}
        | {f"has {name}": 2 * rarity(name) for name in sorted(own & traits)}
        | {f"adds {name}": -4 if name in _MISLEADING else -1 for name in sorted(own - traits)}
        for example, (own, cues) in features.items()
    }


def _expected_traits(procedure: Procedure) -> set[str]:
    actions: tuple[Action, ...] = ("run", "ask", "fail", "send", "save")
    traits = _traits_of(opening_of(procedure)) | set(filter(procedure.can, actions))
    if procedure.has_text_to_judge and not procedure.helpers and _JUDGING.search(procedure.text):
        traits.add("judgement")
    return traits


def _is_in(cue: str, prose: str) -> bool:
    """A short cue must be a whole word, or else "on" would be found in "only"."""
    end = r"s?(?![a-z])" if len(cue) < 4 else ""
    return bool(re.search(rf"(?<![a-z]){re.escape(cue)}{end}", prose))


def _total(worths: dict[str, float], shown: Collection[str]) -> float:
    return sum(
        worth * _SHOWN_ALREADY if feature in shown and worth > 0 else worth
        for feature, worth in worths.items()
    )

"""This module makes up what a person, a command or a helper says in a dry run.

The replies are those that the scripts test for, so that each branch is taken in some run.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from mentals.flows.commands import BASH
from mentals.lang.flow import parse_python
from mentals.lang.instruction import Instruction, fill
from mentals.lang.sentences import QUOTATION, quoted_text
from mentals.planner.procedure import QUESTION, Procedure

_NUMBERS = (2, 7, 30, 120, 600)
_YES_OR_NO = {"yes", "no", "y", "n"}
_USUAL_FIELDS = 6
_SHARE_OF_WORDS = 0.3  # among numbers, where a word usually ends a loop
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_WORD = re.compile(r"-?\d+(?:\.\d+)?|[^\W\d]+")
_PRINTING = re.compile(r"(?i)\b(prints|outputs)\b")
_OPTIONS = re.compile(
    r"(?i)\b(?:answer|reply|respond|return|say)\b[^.]*?((?:\w+, )*\w+,? or \w+)\."
)
_SHORTEST_SUBJECT, _MOST_SUBJECTS = 8, 200


class Replies:
    """Holds the replies that make sense to some scripts."""

    def __init__(self, scripts: Sequence[str], procedure: Procedure) -> None:
        self._speakers = {"run": BASH, "confirm": QUESTION}
        self._speakers |= {name: name for name in (BASH, QUESTION, *procedure.helpers)}
        self._words: dict[str, set[str]] = defaultdict(set)
        self._gives_numbers: set[str] = set()
        self._fields: dict[str, tuple[str, int]] = {}  # the separator and their number
        self._numbers: set[float] = set(_NUMBERS)
        self._words[QUESTION] |= procedure.choices
        self._printed = _sample_outputs(procedure)
        self._subjects: list[str] = []  # of the judgements so far
        self._labels = set(_WORD.findall(" ".join(procedure.fields).lower()))
        for name, helper in procedure.helpers.items():
            self._words[name] |= _options_of(helper)
        for script in scripts:
            self._read(parse_python(script))

    def subject_of(self, text: str) -> str:
        """One script may judge a whole record and another its main field, which is the same."""
        text = text.strip()
        for known in self._subjects:
            shorter, longer = sorted((known, text), key=len)
            if len(shorter) >= _SHORTEST_SUBJECT and shorter in longer:
                return known
        if len(self._subjects) < _MOST_SUBJECTS:
            self._subjects.append(text)
        return text

    def without_labels(self, text: str) -> str:
        """Drop the names of fields from a helper's input: "car, 40 miles" is like "car 40"."""
        return " ".join(it for it in _WORD.findall(text.lower()) if it not in self._labels)

    def pick(self, speaker: str, chance: Random) -> str:
        if speaker == BASH and self._printed:
            sample = chance.choice(self._printed)
            return _NUMBER.sub(lambda _: str(self.pick_number(chance)), sample)
        separator, count = self._fields.get(speaker, ("", 1))
        return separator.join(self._pick_field(speaker, chance) for _ in range(count))

    def _pick_field(self, speaker: str, chance: Random) -> str:
        words = self._words[speaker]
        if words & _YES_OR_NO:
            words = words - _YES_OR_NO | {"yes", "no"}
        is_only_words = len(words) > 1 and speaker not in self._gives_numbers
        if is_only_words or (words and chance.random() < _SHARE_OF_WORDS):
            return chance.choice(sorted(words))
        return str(self.pick_number(chance))

    def pick_number(self, chance: Random) -> float:
        return chance.choice(sorted(self._numbers))

    def _read(self, tree: ast.Module) -> None:
        origins = self._origins(tree)

        def speakers_in(node: ast.AST) -> set[str]:
            return {speaker for name in _names(node) for speaker in origins[name]}

        for node in ast.walk(tree):
            match node:
                case ast.Assign([ast.Tuple(names)], ast.Call(ast.Attribute(text, "split"), given)):
                    self._fields |= dict.fromkeys(
                        speakers_in(text), (_separator(given), len(names))
                    )
                case ast.Call(ast.Attribute(text, "split"), given):
                    for speaker in speakers_in(text):
                        self._fields.setdefault(speaker, (_separator(given), _USUAL_FIELDS))
                case ast.Compare() | ast.Call(ast.Attribute(_, "startswith" | "endswith")):
                    for speaker in speakers_in(node):
                        self._note_constants(speaker, node)
                case ast.Call(ast.Name("number" | "int" | "float")):
                    self._gives_numbers |= speakers_in(node)
                case ast.Call(ast.Name("confirm")):
                    self._words[QUESTION].add("yes")
                case ast.If(ast.Name() | ast.Call(ast.Name()) as test):
                    for speaker in speakers_in(test) - {BASH}:
                        self._words[speaker].add("yes")

    def _origins(self, tree: ast.Module) -> dict[str, set[str]]:
        """Return for each name whose replies its value may come from."""
        origins = defaultdict(set, {name: {it} for name, it in self._speakers.items()})
        statements = (node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.For))
        for each in sorted(statements, key=lambda statement: statement.lineno):
            target = each.target if isinstance(each, ast.For) else each.targets[0]
            value = each.iter if isinstance(each, ast.For) else each.value
            speakers = {speaker for name in _names(value) for speaker in origins[name]}
            if isinstance(target, ast.Name | ast.Tuple):
                for name in _names(target):
                    origins[name] |= speakers
        return origins

    def _note_constants(self, speaker: str, test: ast.Compare | ast.Call) -> None:
        sides = test.args if isinstance(test, ast.Call) else [test.left, *test.comparators]
        for item in (item for side in sides for item in getattr(side, "elts", [side])):
            match item:
                case ast.Constant(str(word)):
                    self._words[speaker].add(word.lower() if word.istitle() else word)
                case ast.Constant(int(number) | float(number)) if not isinstance(number, bool):
                    self._numbers |= {number, number + 1, max(0, number - 1)}
                    self._gives_numbers.add(speaker)


def _sample_outputs(procedure: Procedure) -> list[str]:
    """Return what the prose shows of its only command's output, as in: it prints "temp 412 C"."""
    clauses = (_PRINTING.split(each.text)[2:3] for each in procedure.sentences)
    texts = (re.split(r"[;:] | and ", clause)[0] for each in clauses for clause in each)
    samples = [quoted_text(each) for text in texts for each in QUOTATION.finditer(text)]
    has_a_layout = any(_NUMBER.search(each) and not _NUMBER.fullmatch(each) for each in samples)
    return samples if has_a_layout and len(procedure.commands) == 1 else []


def _options_of(helper: Instruction) -> set[str]:
    """Return the answers that a helper's prose lists, as in "Reply with ripe or unripe."."""
    text = re.sub('["`]', "", fill(helper.prose.text, {})) if helper.prose else ""
    return {word for each in _OPTIONS.findall(text) for word in _WORD.findall(each)} - {"or"}


def _separator(arguments: list[ast.expr]) -> str:
    match arguments:
        case [ast.Constant(str(separator)), *_]:
            return separator
    return " "


def _names(node: ast.AST) -> Iterator[str]:
    return (each.id for each in ast.walk(node) if isinstance(each, ast.Name))

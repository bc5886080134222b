"""This module decides whether one answer agrees with the labels of its row."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from mentals.base.errors import UsageError
from mentals.base.text import as_text, did_you_mean
from mentals.batch.columns import normalized
from mentals.lang.program import Program

NO_MATCH = "(no match)"
_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_PLAIN_NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.\d+)?|\.\d+)")  # as text, 007 is a name


class Expectation(NamedTuple):
    """An expectation is one `--expect`: a column of labels, and what is compared with it."""

    field: str | None  # of a typed answer; None stands for the whole answer
    column: str

    @classmethod
    def parse(cls, text: str) -> "Expectation":
        field, equals, column = text.partition("=")
        return cls(field.strip(), column.strip()) if equals else cls(None, text.strip())


class Comparison(NamedTuple):
    """A comparison holds one label, and the part of an answer that should agree with it."""

    column: str
    label: str
    answer: str
    is_right: bool


class Grader:
    """Compares the answers of one agent with labels. `hide` masks the secrets in a label."""

    def __init__(
        self,
        program: Program,
        expectations: Sequence[Expectation],
        extract: str | None,
        hide: Callable[[str], str],
    ) -> None:
        """Raises UsageError if the agent's answer cannot have what is expected."""
        self._is_typed, self._hide = program.root.output is not None, hide
        self._expectations = [_with_field(each, program) for each in expectations]
        self.extract = extract
        try:
            self._pattern = None if extract is None else re.compile(extract, re.DOTALL)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"bad regular expression for --extract: {error}") from None

    def grade(self, answer: str | None, status: str, labels: Mapping[str, str]) -> list[Comparison]:
        """Compare the answer with each label that is not empty. No answer is a wrong one."""
        found = []
        for field, column in self._expectations:
            if not (label := self._hide(labels[column].strip())):
                continue
            if answer is None:
                found.append(Comparison(column, label, f"({status})", is_right=False))
                continue
            value = json.loads(answer) if self._is_typed else answer
            if field is not None:
                value = value.get(field) if isinstance(value, dict) else None
            found.append(self._compare(column, label, value))
        return found

    def _compare(self, column: str, label: str, value: Any) -> Comparison:
        if self._pattern:
            matches = list(self._pattern.finditer(as_text(value)))
            if not matches:
                return Comparison(column, label, NO_MATCH, is_right=False)
            # A model reasons first and concludes last.
            groups = [each for each in matches[-1].groups() if each is not None]
            value = groups[0] if groups else matches[-1][0]
        return Comparison(column, label, as_text(value).strip(), agrees(value, label))


def agrees(value: Any, label: str) -> bool:
    """Tell whether a label spells this value, in any of the usual ways."""
    if isinstance(value, bool):
        return _TRUTHS.get(label.casefold()) is value
    if _NUMBER.fullmatch(percent := label.removesuffix("%").rstrip()) and percent != label:
        share = f"{Decimal(percent) / 100:f}"  # which is what a spreadsheet shows in this way
        return agrees(value, share) or canonical(as_text(value)) == canonical(label)
    if isinstance(value, int):
        return bool(_NUMBER.fullmatch(label)) and Decimal(label) == value
    if isinstance(value, float):  # its last digits are noise, as in 0.1 + 0.2
        return bool(_NUMBER.fullmatch(label)) and math.isclose(float(label), value, rel_tol=1e-14)
    if not isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return bool(json.loads(label) == value)
        return False
    if label.startswith(("[", "{")):  # an answer without a type may be JSON all the same
        with suppress(ValueError, RecursionError):
            if json.loads(label) == json.loads(value):
                return True
    text, wanted = canonical(value), canonical(label)
    if _PLAIN_NUMBER.fullmatch(text) and _PLAIN_NUMBER.fullmatch(wanted):
        return Decimal(text) == Decimal(wanted)
    return text == wanted


def canonical(text: str) -> str:
    """Return a text without regard to letter case, spacing and a final full stop."""
    composed = unicodedata.normalize("NFC", text.casefold())  # an accent has two encodings
    return " ".join(composed.split()).removesuffix(".")


def _with_field(expectation: Expectation, program: Program) -> Expectation:
    """Find the field of a typed answer that is meant, where the option leaves it out."""
    output, (field, column) = program.root.output, expectation
    fields = list(output.schema.get("properties", ())) if output else []
    if field is None and not fields:
        return expectation
    for name in fields:
        is_meant = normalized(name) == normalized(field or column)
        if is_meant or (field is None and len(fields) == 1):
            return Expectation(name, column)
    if field is None:
        hint = f"write --expect FIELD={column}, with one of: {', '.join(fields)}"
        raise UsageError(f"the answer of {program.file} has several fields", hint)
    if output and not fields and output.schema.get("type") in (None, "object"):
        return expectation  # its schema does not list its fields
    hint = did_you_mean(field, fields) or f"its fields: {', '.join(fields) or 'none'}"
    raise UsageError(f"the answer of {program.file} has no field `{field}`", hint)

"""A source is a file, a folder or the input, as the model is told of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from mentals.lang.sentences import FILE
from mentals.planner.headers import MOST_WORDS_IN_A_NAME, is_a_name
from mentals.planner.layouts import Layout
from mentals.planner.library.numbers import plan_is_number
from mentals.planner.patterns import Patterns, columns_in
from mentals.planner.samples import keys_in, sample_of, shape_of
from mentals.planner.spoken_layouts import is_spoken_of

_MOST_CHOICES, _MOST_COLUMNS, _MOST_VALUES = 4, 3, 1000
_OF_THE_FILE = ("file_name", "stem", "path", "text")


@dataclass(frozen=True)
class Source:
    """Holds some data as a script would get it, and how the script loads it."""

    path: str  # empty for the input itself
    variable: str
    expression: str  # which loads it
    layout: Layout
    value: Any  # of a folder, only its first files
    suffix: str | None = None  # of the files in a folder
    is_preloaded: bool = True  # no earlier step can change it
    is_needed: bool = True  # a script must use it

    @cached_property
    def sample(self) -> str:
        if not self.path and self.layout.kind == "value":  # the model would copy it into its script
            return "a number" if plan_is_number(self.value) else "a text"
        return sample_of(self.value)

    @property
    def shape(self) -> str:
        """Return all that a script depends on, and none of the content."""
        return repr((self.expression, self.layout, self.suffix, shape_of(self.value)))

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(keys_in(self.value)))

    @property
    def has_free_text(self) -> bool:
        cells = (cell for column in self._columns.values() for cell in column[:_MOST_VALUES])
        return "…" in self.sample or any(len(cell.split()) > MOST_WORDS_IN_A_NAME for cell in cells)

    @property
    def size(self) -> int:
        """Return the number of its rows, lines or files."""
        return len(self.value) if isinstance(self.value, list | dict) else 1

    @cached_property
    def cells(self) -> frozenset[str]:
        """Return its values that are one word, which a script may test for."""
        return frozenset(it for each in self._columns.values() for it in each if it.isalpha())

    @cached_property
    def fixed_words(self) -> set[str]:
        return Patterns(self.value).fixed_words

    @cached_property
    def _columns(self) -> dict[str | int, list[str]]:
        return columns_in(self.value)

    def values_named_in(self, prose: str) -> list[str]:
        """Say which columns hold the values that the prose speaks of, where the sample does not."""
        prose, found = FILE.sub("", prose), []
        for column, cells in self._columns.items():
            names = [it for it in cells[:_MOST_VALUES] if is_a_name(it)]
            named = [it for it in names if is_spoken_of(it, prose)][:_MOST_CHOICES]
            is_shown = all(sample_of(it) in self.sample for it in named)
            if is_shown or column in _OF_THE_FILE:
                continue
            is_complete = len(names) == len(cells) <= _MOST_CHOICES
            values = " or ".join(map(sample_of, cells if is_complete else named))
            found.append(f"[{sample_of(column)}] {'is' if is_complete else 'may be'} {values}.")
        return found[:_MOST_COLUMNS]

    def columns_of_kinds(self, prose: str) -> list[int]:
        """Return the positions of the columns of which the prose names several values."""
        return [
            column
            for column, cells in self._columns.items()
            if isinstance(column, int) and len(cells) <= _MOST_CHOICES
            if sum(is_spoken_of(cell, prose) for cell in cells) > 1
        ]

    @property
    def fullest_row(self) -> tuple[Any, ...]:
        """Return a row that has no header and the fewest empty fields, if there is one."""
        if self.layout.kind != "rows":
            return ()
        parts = [self.value] if self.suffix is None else [each["rows"] for each in self.value]
        rows = (row for part in parts for row in part)
        return min(rows, key=lambda row: row.count(""), default=())

    def with_columns(self, names: Sequence[str]) -> "Source":
        """Return the same source, with these names for the fields of its rows."""
        if not names:
            return self

        def named(rows: list[tuple[Any, ...]]) -> list[dict[str, Any]]:
            return [dict(zip(names, row, strict=True)) for row in rows]

        if self.suffix is None:
            value = named(self.value)
        else:
            value = [{**file, "rows": named(file["rows"])} for file in self.value]
        return replace(self, layout=self.layout._replace(columns=tuple(names)), value=value)

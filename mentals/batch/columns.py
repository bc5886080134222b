"""This module decides what each input column means: the id, the input, a variable or a label."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from mentals.base.errors import UsageError
from mentals.base.text import did_you_mean, one_line
from mentals.batch.rows import Row
from mentals.lang.instruction import INPUT

ID = "id"
_MAX_ID_LENGTH = 1000
_MAX_NAMED_COLUMNS = 50
Whole = Callable[[Collection[str]], str]  # writes the cells of these columns as one JSON object


def normalized(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


class Selection(NamedTuple):
    """A selection holds the columns that the user has named in options, and the sheet."""

    inputs: tuple[str, ...] = ()  # one is the input itself, and several are a JSON object
    id: str | None = None
    kept: tuple[str, ...] = ()  # these are copied to the results
    labels: tuple[str, ...] = ()  # these are withheld from the agent
    sheet: str | None = None

    def names(self) -> list[str]:
        return [*self.inputs, *filter(None, [self.id]), *self.kept, *self.labels]

    def check(self) -> None:
        """Raise UsageError if the options contradict each other."""
        if not all(name.strip() for name in (*self.names(), ID if self.id is None else self.id)):
            raise UsageError("an option names a column, and the name is empty")
        given = {normalized(name) for name in (*self.inputs, self.id or "")}
        for label in self.labels:
            if normalized(label) in given:
                raise UsageError(f"`{label}` holds labels, and so cannot be the input or the id")


class Columns:
    """Makes rows from named cells, and remembers which columns it has seen.

    `clean` masks the secrets in an id, and in whatever a message quotes.
    """

    def __init__(
        self, variables: Collection[str], clean: Callable[[str], str], selection: Selection
    ) -> None:
        self._variables, self.clean, self.selection = variables, clean, selection
        self._meanings = {normalized(name): name for name in variables}
        if not selection.inputs:
            self._meanings[INPUT] = INPUT
        self._meanings[normalized(selection.id or ID)] = ID
        self._selected = {normalized(name): name for name in selection.names()}
        self._labels = set(map(normalized, selection.labels))
        self._unseen = dict(self._selected)
        self.filled: set[str] = set()  # the variables that some row has set
        self.has_variables = False  # some row has a column for one, even if its cell is empty
        self.unused: dict[str, None] = {}  # the columns without a meaning, in order
        self._first_row_has: dict[str, bool] = {}  # an `id`, and an `input`

    @property
    def has_whole_rows(self) -> bool:
        """Whether each row is its own input, because no column is."""
        return not self._first_row_has.get(INPUT, True)

    def meaning(self, name: str) -> str | None:
        """Return `id`, `input` or the variable that a column stands for, or else None."""
        if normalized(name) in self._labels:
            return None
        is_variable = name in self._variables and name != self.selection.id
        return name if is_variable else self._meanings.get(normalized(name))

    def knows(self, name: str) -> bool:
        return self.meaning(name) is not None or normalized(name) in self._selected

    def row(self, fields: Mapping[str, str], number: int, whole: Whole) -> Row:
        """Make a row from its cells, or raise ValueError.

        Without an id column its id is `number`, and without an input column its input is all
        cells but the labels. An empty cell sets no variable.
        """
        selected = self._selected_in(fields)
        known = self._known_cells(fields, selected, whole)
        id = self.clean(known[ID].strip()) if ID in known else number
        if id == "" or len(str(id)) > _MAX_ID_LENGTH:
            raise ValueError(f"its id must have 1 to {_MAX_ID_LENGTH:,} characters")
        variables = {n: t.strip() for n, t in known.items() if n in self._variables and t.strip()}
        self.filled.update(variables)
        self.has_variables |= any(name in self._variables for name in known)
        others = [name for name in fields if not self.knows(name)][:_MAX_NAMED_COLUMNS]
        unused = tuple(one_line(self.clean(name), 40) for name in others)
        if len(self.unused) < _MAX_NAMED_COLUMNS:
            self.unused |= dict.fromkeys(unused)
        if INPUT not in known:
            known[INPUT] = whole([name for name in fields if normalized(name) not in self._labels])

        def cells(names: Iterable[str]) -> dict[str, str]:
            return {name: fields[selected[name]] if name in selected else "" for name in names}

        kept, labels = cells(self.selection.kept), cells(self.selection.labels)
        return Row(id, known[INPUT], variables, unused_columns=unused, kept=kept, labels=labels)

    def require_selected(self) -> None:
        """Raise ValueError if there are rows, and none has had a column that an option names."""
        for name in self._unseen.values() if self._first_row_has else ():
            raise self._no_column(name, self.unused)

    def _selected_in(self, fields: Collection[str]) -> dict[str, str]:
        """Map each column that an option names to its name in this row."""
        found: dict[str, str] = {}
        for name in fields if self._selected else ():
            if (key := normalized(name)) in self._selected:
                if found.setdefault(key, name) != name:
                    raise ValueError(f"two columns are named `{self._selected[key]}`")
                self._unseen.pop(key, None)
        names = self.selection.names()
        return {name: found[normalized(name)] for name in names if normalized(name) in found}

    def _known_cells(
        self, fields: Mapping[str, str], selected: Mapping[str, str], whole: Whole
    ) -> dict[str, str]:
        """Return the id, the input and the variables, as far as the row has them."""
        known: dict[str, str] = {}
        for name, text in fields.items():
            if (meaning := self.meaning(name)) in known:
                raise ValueError(f"two columns are named `{meaning}`")
            if meaning:
                known[meaning] = text
        for name in filter(None, [*self.selection.inputs, self.selection.id]):
            if name not in selected:
                raise self._no_column(name, fields)
        if inputs := [selected[name] for name in self.selection.inputs]:
            known[INPUT] = whole(inputs) if inputs[1:] else fields[inputs[0]]
        for name in (ID, INPUT):
            if self._first_row_has.setdefault(name, name in known) != (name in known):
                raise ValueError(f"either all rows have `{name}`, or none")
        return known

    def _no_column(self, name: str, others: Collection[str]) -> ValueError:
        listed = one_line(", ".join(others), 300)
        hint = did_you_mean(name, others) or (listed and f"among its columns are: {listed}")
        return ValueError(f"there is no column `{name}`", self.clean(hint))


def cells_as_json(fields: Mapping[str, str], names: Collection[str]) -> str:
    return json.dumps({name: fields[name] for name in names}, ensure_ascii=False)

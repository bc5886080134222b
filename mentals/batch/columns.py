"""What a column means: the id, the input, a variable, or nothing."""

import re
from collections.abc import Callable, Collection, Mapping

from mentals.base.text import one_line
from mentals.batch.rows import Row
from mentals.lang.program import INPUT

ID = "id"
LONGEST_ID = 1000
_MOST_NAMED = 50


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


class Columns:
    """Makes rows from named cells. `clean` masks an id, and whatever a message quotes."""

    def __init__(self, variables: Collection[str], clean: Callable[[str], str]) -> None:
        self._variables, self.clean = variables, clean
        self._meanings = {_folded(name): name for name in [*variables, ID, INPUT]}
        self.filled: set[str] = set()  # the variables that any row has set
        self.has_variables = False  # any row has a column for one, if only an empty cell
        self.unused: dict[str, None] = {}  # the columns that mean nothing
        self._has: dict[str, bool] = {}  # as the first row

    @property
    def has_whole_rows(self) -> bool:
        return not self._has.get(INPUT, True)

    def meaning(self, name: str) -> str | None:
        return name if name in self._variables else self._meanings.get(_folded(name))

    def row(self, fields: Mapping[str, str], number: int, whole: Callable[[], str]) -> Row:
        """Without an id it is the row's number. An empty cell sets nothing. Raises ValueError."""
        known: dict[str, str] = {}
        for name, text in fields.items():
            if (meaning := self.meaning(name)) in known:
                raise ValueError(f"two columns are named `{meaning}`")
            if meaning:
                known[meaning] = text
        for name in (ID, INPUT):
            if self._has.setdefault(name, name in known) != (name in known):
                raise ValueError(f"either all rows have `{name}`, or none")
        id = self.clean(known[ID].strip()) if ID in known else number
        if id == "" or len(str(id)) > LONGEST_ID:
            raise ValueError(f"its id must have 1 to {LONGEST_ID:,} characters")
        variables = {n: t.strip() for n, t in known.items() if n in self._variables and t.strip()}
        self.filled.update(variables)
        self.has_variables |= any(name in self._variables for name in known)
        others = [name for name in fields if not self.meaning(name)][:_MOST_NAMED]
        unused = tuple(one_line(self.clean(name), 40) for name in others)
        if len(self.unused) < _MOST_NAMED:
            self.unused |= dict.fromkeys(unused)
        input = known[INPUT] if INPUT in known else whole()
        return Row(id, input, variables, unused_columns=unused)

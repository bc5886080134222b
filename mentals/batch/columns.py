"""This module decides what each input column means: the id, the input or a variable."""

import re
from collections.abc import Callable, Collection, Mapping

from mentals.base.text import one_line
from mentals.batch.rows import Row
from mentals.lang.program import INPUT

ID = "id"
_MAX_ID_LENGTH = 1000
_MAX_NAMED_COLUMNS = 50


def _normalized(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip()).casefold()


class Columns:
    """Makes rows from named cells, and remembers which columns it has seen.

    `clean` masks the secrets in an id, and in whatever a message quotes.
    """

    def __init__(self, variables: Collection[str], clean: Callable[[str], str]) -> None:
        self._variables, self.clean = variables, clean
        self._meanings = {_normalized(name): name for name in [*variables, ID, INPUT]}
        self.filled: set[str] = set()  # the variables that some row has set
        self.has_variables = False  # some row has a column for one, even if its cell is empty
        self.unused: dict[str, None] = {}  # the columns without a meaning, in order
        self._first_row_has: dict[str, bool] = {}  # an `id`, and an `input`

    @property
    def has_whole_rows(self) -> bool:
        """Whether each row is its own input, because there is no `input` column."""
        return not self._first_row_has.get(INPUT, True)

    def meaning(self, name: str) -> str | None:
        """Return `id`, `input` or the variable that a column stands for, or else None."""
        return name if name in self._variables else self._meanings.get(_normalized(name))

    def row(self, fields: Mapping[str, str], number: int, whole: Callable[[], str]) -> Row:
        """Make a row from its cells, or raise ValueError.

        Without an `id` column its id is `number`, and without an `input` column its input is
        `whole()`. An empty cell sets no variable.
        """
        known: dict[str, str] = {}
        for name, text in fields.items():
            if (meaning := self.meaning(name)) in known:
                raise ValueError(f"two columns are named `{meaning}`")
            if meaning:
                known[meaning] = text
        for name in (ID, INPUT):
            if self._first_row_has.setdefault(name, name in known) != (name in known):
                raise ValueError(f"either all rows have `{name}`, or none")
        id = self.clean(known[ID].strip()) if ID in known else number
        if id == "" or len(str(id)) > _MAX_ID_LENGTH:
            raise ValueError(f"its id must have 1 to {_MAX_ID_LENGTH:,} characters")
        variables = {n: t.strip() for n, t in known.items() if n in self._variables and t.strip()}
        self.filled.update(variables)
        self.has_variables |= any(name in self._variables for name in known)
        others = [name for name in fields if not self.meaning(name)][:_MAX_NAMED_COLUMNS]
        unused = tuple(one_line(self.clean(name), 40) for name in others)
        if len(self.unused) < _MAX_NAMED_COLUMNS:
            self.unused |= dict.fromkeys(unused)
        input = known[INPUT] if INPUT in known else whole()
        return Row(id, input, variables, unused_columns=unused)

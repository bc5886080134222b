"""A batch's rows, and what becomes of each."""

import hashlib

import msgspec
from msgspec import Struct

from mentals.base.attachments import Attachment
from mentals.base.text import one_line
from mentals.core.turns import Usage

MOST_OUTAGES = 10  # in a row, after which the other rows are spared


class Row(Struct, frozen=True, omit_defaults=True):
    id: str | int
    input: str = ""
    variables: dict[str, str] = {}
    image: Attachment | None = None
    fault: str = ""  # why its file cannot be read
    remark: str = ""  # the warning that its text was read as Windows-1252
    fingerprints: tuple[
        str, ...
    ] = ()  # of the secrets that are masked in the input and the variables
    is_barred: bool = False  # its file is one that must not be read
    unused_columns: tuple[str, ...] = ()  # a stored row keeps them only for a warning

    @property
    def label(self) -> str:
        """Its id, as a message shows it."""
        return one_line(str(self.id), 80)

    def digest(self) -> str:
        """Return a digest of the row's data, by which a change is noticed."""
        facts = self.input, sorted(self.variables.items()), self.image and self.image.data
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:32]


class RowResult(Struct, frozen=True, omit_defaults=True):
    status: str
    usage: Usage = Usage()
    output: str | None = None
    messages: list[str] = []
    error: str | None = None
    journal: str | None = None  # its file, from OUT's folder
    is_outage: bool = False  # the endpoint would have failed any row
    warnings: list[str] = []
    models: list[str] | None = None  # that replied; the first format did not record them


class Pending(Struct, frozen=True):
    key: str  # names its journal, and changes whenever the row is to start anew
    row: Row

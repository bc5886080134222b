"""This module defines a batch's rows and their results, as they are stored."""

import hashlib

import msgspec
from msgspec import Struct, field

from mentals.base.attachments import Attachment
from mentals.base.text import one_line
from mentals.core.turns import Usage

MAX_OUTAGES = 10  # consecutive rows, after which the endpoint counts as down


class Row(Struct, frozen=True, omit_defaults=True):
    """A row holds what one run of the batch is given."""

    id: str | int
    input: str = ""
    variables: dict[str, str] = {}
    image: Attachment | None = None
    error: str = field(default="", name="fault")  # why its file cannot be read
    encoding_warning: str = field(default="", name="remark")
    pdf_warning: str = ""  # of pages without text
    fingerprints: tuple[str, ...] = ()  # of the secrets that are masked in it
    is_forbidden: bool = field(default=False, name="is_barred")  # its file must not be read
    unused_columns: tuple[str, ...] = ()  # a stored row keeps them only for a warning
    kept: dict[str, str] = {}  # the cells that are copied to its result
    labels: dict[str, str] = {}  # the right answers, which are never stored

    @property
    def label(self) -> str:
        """The row's id, as a message shows it."""
        return one_line(str(self.id), 80)

    @property
    def lacks_its_labels(self) -> bool:
        return bool(self.labels) and not any(text.strip() for text in self.labels.values())

    def digest(self) -> str:
        """Return a digest of the row's data, by which a change is noticed."""
        facts = self.input, sorted(self.variables.items()), self.image and self.image.data
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:32]


class RowResult(Struct, frozen=True, omit_defaults=True):
    """A row's result says how its run ended, and becomes a line of the output file."""

    status: str
    usage: Usage = Usage()
    output: str | None = None
    messages: list[str] = []
    error: str | None = None
    journal: str | None = None  # its path, relative to the output file's folder
    is_outage: bool = False  # the endpoint would have failed any row
    warnings: list[str] = []
    models: list[str] | None = None  # those that replied; version 1 did not record them


class PendingRow(Struct, frozen=True):
    """A pending row has no result yet. It may have a journal from an earlier attempt."""

    key: str  # names its journal, and changes whenever the row is to start anew
    row: Row

"""This module merges a batch's inputs into its state, and decides what each run is sent."""

import os
from pathlib import Path

from msgspec.structs import replace

from mentals.base.documents import LEGACY_ENCODING
from mentals.base.errors import AgentFailed, UsageError
from mentals.batch.columns import Columns
from mentals.batch.inputs import PathCheck, read_rows
from mentals.batch.link_guard import LinkGuard
from mentals.batch.plan import BatchPlan, unsent_warning
from mentals.batch.rows import Row
from mentals.batch.state import BatchState, StoredRow
from mentals.core.events import Emit, Notice
from mentals.journal.entries import FINISHED, OK
from mentals.lang.instruction import INPUT, Code, Flow, Prose, inserts, variable_in_code
from mentals.lang.program import Program

_GARBLED = "it was run on garbled text, its UTF-8 read as Windows-1252; --retry-failed runs it anew"


class Intake:
    """Reads the inputs for one command. With `retry`, failed rows become pending again."""

    def __init__(self, state: BatchState, plan: BatchPlan, retry: bool, emit: Emit) -> None:
        self._state, self._plan, self._retry, self._emit = state, plan, retry, emit
        self._secrets = plan.config.secrets

    def read(self, inputs: Path) -> None:
        """Read the inputs within a transaction of the state. Raises UsageError."""
        program, guard = self._plan.program, LinkGuard(self._plan, inputs, self._state.folder)
        has_input = rows_have_input(self._plan, inputs, guard.reason_against)
        columns = Columns(program.variables, self._secrets.hide, self._plan.selection)
        is_warned = os.path.isdir(inputs)  # there, each file's row warns of itself
        with self._state.reloading_rows():
            for line, row in read_rows(inputs, columns, self._say, guard.reason_against):
                if row.encoding_warning and not is_warned:
                    self._emit(Notice(self._secrets.hide(row.encoding_warning)))
                    is_warned = True
                if not row.lacks_its_labels:
                    self._merge_row(line, row, has_input)
        if not self._state.counts():
            labelled = "labelled " if self._plan.selection.labels else ""
            raise UsageError(f"{inputs} has no {labelled}rows")
        try:
            program.values(self._plan.variables, set_later=columns.filled)
        except UsageError as error:
            raise UsageError(error.message, f"{error.hint}, or add a column of that name") from None
        self._explain(columns, has_input)

    def _explain(self, columns: Columns, has_input: bool) -> None:
        """Tell the user which columns are sent, where that is not obvious."""
        names = ", ".join(columns.unused)
        if has_input and columns.has_whole_rows:
            apart = ", apart from its labels" if columns.selection.labels else ""
            self._say(f"there is no `input` column, so the whole row is the input{apart}")
        elif names and not has_input and self._plan.program.root.input is None:
            self._emit(Notice(unsent_warning(columns.unused)))
        elif names and not columns.selection.inputs:
            self._say(f"these columns are no variables, and are not used: {names}")
        if not has_input and not columns.has_whole_rows:
            self._emit(Notice("root takes no input, so the input column is not sent"))

    def _merge_row(self, line: int, row: Row, has_input: bool) -> None:
        state = self._state
        digest, to_store = row.digest(), self._for_storage(row, has_input)
        known = state.find(row.id)
        if known is None:
            state.add(line, digest, to_store)
            return
        if known.line is not None:
            raise UsageError(f"lines {known.line} and {line} have the same id, `{row.label}`")
        is_retried = self._retry and known.status != OK
        if known.digest == digest or self._matches_version_1(known, row):
            if is_retried and known.status in FINISHED:
                state.add(line, digest, to_store)
            else:
                state.keep(line, digest, to_store, None if is_retried else known.status)
        elif known.status is None or is_retried or row.labels:  # a score needs the present row
            state.add(line, digest, to_store)
        elif row.is_forbidden:  # it ended before its file was forbidden, and is not read again
            state.keep(line, known.digest, known.row, known.status)
        elif self._matches_version_1(known, _garbled(row)):
            self._redo_garbled(line, digest, to_store)
        else:
            remedy = "give it a new id" if known.status == OK else "pass --retry-failed"
            hint = f"{remedy}, or choose another OUT; without an `id` column, only add at the end"
            raise UsageError(f"the row `{row.label}` has changed since it was run", hint)

    def _for_storage(self, row: Row, has_input: bool) -> Row:
        """Return the row as it is stored: with only what its run gets, and without secrets."""
        input = row.input if has_input else ""
        (input, variables), fingerprints = self._secrets.conceal((input, row.variables))
        row = replace(row, input=input, variables=variables, fingerprints=fingerprints)
        row = replace(row, kept=self._secrets.mask(row.kept), labels={})
        # Only where root has no `## input:` may its author not know that columns are left out.
        if has_input or self._plan.program.root.input is not None:
            row = replace(row, unused_columns=())
        is_ascii = all(map(str.isascii, [input, *variables.values()]))
        warning = "" if is_ascii else self._secrets.hide(row.encoding_warning)
        return replace(row, encoding_warning=warning)

    def _matches_version_1(self, known: StoredRow, row: Row) -> bool:
        """Compare with a row of format 1, whose digest is that of its masked text."""
        if known.digest != known.row.digest():
            return False
        return self._secrets.mask(known.row).digest() == self._secrets.mask(row).digest()

    def _redo_garbled(self, line: int, digest: str, row: Row) -> None:
        """Fail a row that ended on misread text. To repeat its effects is the user's choice."""
        result = self._state.last_result(row.id)
        assert result is not None
        if self._retry:
            self._state.add(line, digest, row)
            return
        self._state.keep(line, digest, row, AgentFailed.status)
        failure = replace(result, status=AgentFailed.status, error=_GARBLED)
        self._state.replace_result(row.id, failure)
        self._emit(Notice(f"row {row.label}: {_GARBLED}"))

    def _say(self, text: str) -> None:
        self._emit(Notice(text, warning=False))


def rows_have_input(plan: BatchPlan, inputs: Path, check: PathCheck) -> bool:
    """Decide whether the rows' runs get an input, besides their variables."""
    program = plan.program
    if _asks_for_input(program):
        return True
    if program.root.input == ():
        if os.path.isdir(inputs):
            message = f"{program.file} takes no input, so it would read no file of {inputs}"
            raise UsageError(message, "say in root's `## input:` what a file holds")
        return False
    if os.path.isdir(inputs) or not program.variables:
        return True
    # The agent does not say. If columns fill its variables, those are what it works on.
    columns = Columns(program.variables, plan.config.secrets.hide, plan.selection)
    for _ in read_rows(inputs, columns, lambda text: None, check):
        if not columns.has_whole_rows:
            return True
        if columns.has_variables:
            return False
    return True


def _asks_for_input(program: Program) -> bool:
    """Return whether the agent declares an input, inserts it, or has code that may read it."""
    root, bodies = program.root, [each.body for each in program.reachable()]
    collections = [body.memory for body in bodies if isinstance(body, Prose) and body.memory]
    if program.takes_input() or any(inserts(each, INPUT) for each in collections):
        return True
    if root.input == ():
        return False
    if root.prose is None:
        return not isinstance(root.body, Flow)
    inserted = (program.target(use).body for use in root.prose.insertions)
    if any(isinstance(body, Code) and "ARG_" in body.text for body in inserted):
        return True
    return any(variable_in_code(INPUT) in code.text for code in program.code())


def _garbled(row: Row) -> Row:
    """Return a file's row with its UTF-8 read as Windows-1252, as format 1 may have it."""
    return replace(row, input=row.input.encode().decode(LEGACY_ENCODING, "replace"))

"""This module opens a batch for one command, and stores its rows' results."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from mentals.base.documents import stored_path
from mentals.base.errors import MentalsError, UsageError
from mentals.base.storage import storage_errors
from mentals.batch.formats import format_for
from mentals.batch.intake import Intake
from mentals.batch.output_file import OutputFile
from mentals.batch.plan import BatchPlan
from mentals.batch.rows import RowResult
from mentals.batch.state import LOCAL, BatchState, open_state
from mentals.core.events import Emit, Notice
from mentals.core.turns import Usage
from mentals.journal.entries import FINISHED, OK
from mentals.journal.file import load_journal
from mentals.run.destinations import has_chosen_destination, keep_to_destination


class ResultWriter:
    """Stores results in groups. One that a kill loses is replayed from its journal."""

    def __init__(self, state: BatchState, out: OutputFile, is_half_done: bool) -> None:
        self.state, self.out, self._is_half_done = state, out, is_half_done
        self.counts = Counter(state.counts())  # by status; None counts the pending rows
        self.on_end: Callable[[str | int, RowResult], None] = lambda id, result: None
        self._ended: list[tuple[str, str | int, RowResult]] = []

    def set_place(self, place: str) -> None:
        """Record where the rows run. Raises UsageError if half-done ones are elsewhere."""
        if self.state.record.place not in (None, place) and self._is_half_done:
            hint = "name that one; if it is gone, pass --cancel, and half-done rows start over"
            raise UsageError("the batch was begun on another queue", hint)
        with self.state.transaction():
            self.state.record.place = place

    def add(self, key: str, id: str | int, result: RowResult) -> None:
        """Keep a result until the next `flush`."""
        if result.status != OK and (journal := self.state.journal(key)).exists():
            name = stored_path(journal.relative_to(self.out.path.parent))
            result = replace(result, journal=name)
        self._ended.append((key, id, result))

    def flush(self) -> None:
        """Write the added results to the state, and then to the output file."""
        state, ended = self.state, []
        added, self._ended = self._ended, []
        with state.transaction():
            for key, id, result in added:
                last = state.last_result(id)
                if state.finish(key, id, result):
                    ended.append((key, id, result))
                    if state.record.place != LOCAL:  # a local batch counts each reply at once
                        state.record.spent += result.usage - (last.usage if last else Usage())
            data = b"".join(self._line(id, result) for _, id, result in ended)
            self.out.prepare_append(data)
        self.out.append(data)
        for key, id, result in ended:
            self.counts.update({None: -1, result.status: 1})
            self.on_end(id, result)
            if result.status == OK:
                with suppress(OSError):
                    self.state.journal(key).unlink()

    def _line(self, id: str | int, result: RowResult) -> bytes:
        stored = self.state.find(id) if self.out.format.kept else None
        return self.out.format.line(id, result, stored.row.kept if stored else {})

    def close(self) -> None:
        self.flush()
        self.out.require_unchanged()
        self.out.rewrite()
        self.counts = Counter(self.state.counts())
        with storage_errors(self.state.folder):
            self.state.delete_unneeded_journals()


@contextmanager
def open_result_writer(
    plan: BatchPlan, inputs: Path, out_path: Path, retry: bool, is_queued: bool, emit: Emit
) -> Iterator[ResultWriter]:
    """Start or continue a batch. A UsageError leaves its state and its output as they were."""
    format = format_for(out_path, plan.program, plan.selection.kept)
    place = _output_path(out_path, inputs)
    with open_state(place, plan.digest()) as state:
        out = OutputFile(place, format, state)
        restart = f"to start anew, delete {state.folder} and {out_path}"
        if state.record.place not in (None, LOCAL):
            restart += ", after --cancel"
        if state.record.agent not in (plan.digest(), plan.masked().digest()):
            message = f"the agent, its --var or its --instructions have changed since {out_path}"
            raise UsageError(f"{message} was begun", f"choose another OUT; or, {restart}")
        out.require_unchanged()
        is_restored = not state.is_new and not place.exists()
        with state.transaction():
            is_half_done = any(s is None or (retry and s not in FINISHED) for s in state.counts())
            was_queued = state.record.place != LOCAL
            if is_half_done and state.record.place and was_queued != is_queued:
                word = "without" if is_queued else "with"
                raise UsageError(f"the batch was begun {word} --queue", "finish it in the same way")
            state.record.agent = plan.digest()
            Intake(state, plan, retry, emit).read(inputs)
            if is_half_done and not is_queued:
                _keep_to_destinations(state, plan)
        if is_restored:
            emit(Notice(f"{out_path} is written again from its state; {restart}", warning=False))
        with storage_errors(state.folder):
            state.journals.mkdir(exist_ok=True)
        out.rewrite()
        yield ResultWriter(state, out, is_half_done)


def _keep_to_destinations(state: BatchState, plan: BatchPlan) -> None:
    """Raise UsageError if a half-done row would go on at another endpoint, unasked."""
    config = plan.config
    for pending in state.pending():
        try:
            recorded = load_journal(state.journal(pending.key), f"the row `{pending.row.label}`")
        except MentalsError:  # it has not begun, or its own run will report the damage
            continue
        has_chosen = has_chosen_destination(config.flags, config.file, recorded.attempts[-1].model)
        if not (has_chosen or recorded.is_finished):
            keep_to_destination(recorded, config, plan.program.models())


def _output_path(out: Path, inputs: Path) -> Path:
    place = Path(os.path.realpath(out))
    is_same = os.path.exists(place) and os.path.exists(inputs) and place.samefile(inputs)
    if is_same or place.is_relative_to(os.path.realpath(inputs)):
        raise UsageError(f"{out} is the inputs, or lies among them", "choose another OUT")
    if not os.path.isdir(place.parent) or (os.path.exists(place) and not os.path.isfile(place)):
        raise UsageError(f"cannot write {out}", "name a regular file in a folder that exists")
    return place

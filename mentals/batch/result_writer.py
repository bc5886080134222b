"""A batch in progress: what may go on, and keeping each outcome."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from mentals.base.documents import stored_path
from mentals.base.errors import MentalsError, UsageError
from mentals.base.storage import storage_errors
from mentals.batch.formats import form_for
from mentals.batch.intake import Intake
from mentals.batch.output_file import Out
from mentals.batch.plan import BatchPlan
from mentals.batch.rows import RowResult
from mentals.batch.state import LOCAL, BatchState, open_state
from mentals.core.events import Emit, Notice
from mentals.core.turns import Usage
from mentals.journal.entries import FINISHED, OK
from mentals.journal.file import load_journal
from mentals.run.destinations import has_chosen_destination, keep_to_destination


class ResultWriter:
    """Outcomes are stored in groups. One that a kill loses comes again from its journal."""

    def __init__(self, state: BatchState, out: Out, is_half_done: bool) -> None:
        self.state, self.out, self._is_half_done = state, out, is_half_done
        self.counts = Counter(state.counts())  # by status, and under None those to do
        self.on_end: Callable[[str | int, RowResult], None] = lambda id, outcome: None
        self._ended: list[tuple[str, str | int, RowResult]] = []

    def run_at(self, place: str) -> None:
        """Raises UsageError if the journals of half-done rows are elsewhere."""
        if self.state.record.place not in (None, place) and self._is_half_done:
            hint = "name that one; if it is gone, pass --cancel, and half-done rows start over"
            raise UsageError("the batch was begun on another queue", hint)
        with self.state.changing():
            self.state.record.place = place

    def note(self, key: str, id: str | int, outcome: RowResult) -> None:
        if outcome.status != OK and (journal := self.state.journal(key)).exists():
            name = stored_path(journal.relative_to(self.out.path.parent))
            outcome = replace(outcome, journal=name)
        self._ended.append((key, id, outcome))

    def store(self) -> None:
        state, noted, ended, self._ended = self.state, self._ended, [], []
        with state.changing():
            for key, id, outcome in noted:
                last = state.last_outcome(id)
                if state.finish(key, id, outcome):
                    ended.append((key, id, outcome))
                    if state.record.place != LOCAL:  # here, each reply is counted as it comes
                        state.record.spent += outcome.usage - (last.usage if last else Usage())
            data = b"".join(self.out.form.line(id, outcome) for _, id, outcome in ended)
            self.out.announce(data)
        self.out.append(data)
        for key, id, outcome in ended:
            self.counts.update({None: -1, outcome.status: 1})
            self.on_end(id, outcome)
            if outcome.status == OK:
                with suppress(OSError):
                    self.state.journal(key).unlink()

    def close(self) -> None:
        self.store()
        self.out.refuse_anothers()
        self.out.rewrite()
        self.counts = Counter(self.state.counts())
        with storage_errors(self.state.folder):
            self.state.drop_spare_journals()


@contextmanager
def open_result_writer(
    plan: BatchPlan, inputs: Path, out_path: Path, retry: bool, is_queued: bool, emit: Emit
) -> Iterator[ResultWriter]:
    """Raises UsageError before anything is touched."""
    form, place = form_for(out_path, plan.program), _place_of(out_path, inputs)
    with open_state(place, plan.digest()) as state:
        out, anew = Out(place, form, state), f"to start anew, delete {state.folder} and {out_path}"
        if state.record.place not in (None, LOCAL):
            anew += ", after --cancel"
        if state.record.agent not in (plan.digest(), plan.masked().digest()):
            message = f"the agent, its --var or its --instructions have changed since {out_path}"
            raise UsageError(f"{message} was begun", f"choose another OUT; or, {anew}")
        out.refuse_anothers()
        is_restored = not state.is_new and not place.exists()
        with state.changing():
            is_half_done = any(s is None or (retry and s not in FINISHED) for s in state.counts())
            if is_half_done and (was := state.record.place) and (was == LOCAL) == is_queued:
                way = "without" if is_queued else "with"
                raise UsageError(f"the batch was begun {way} --queue", "finish it in the same way")
            state.record.agent = plan.digest()
            Intake(state, plan, retry, emit).read(inputs)
            if is_half_done and not is_queued:
                _keep_to_destinations(state, plan)
        if is_restored:
            emit(Notice(f"{out_path} is written again from its state; {anew}", warning=False))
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


def _place_of(out: Path, inputs: Path) -> Path:
    place = Path(os.path.realpath(out))
    is_same = os.path.exists(place) and os.path.exists(inputs) and place.samefile(inputs)
    if is_same or place.is_relative_to(os.path.realpath(inputs)):
        raise UsageError(f"{out} is the inputs, or lies among them", "choose another OUT")
    if not os.path.isdir(place.parent) or (os.path.exists(place) and not os.path.isfile(place)):
        raise UsageError(f"cannot write {out}", "name a regular file in a folder that exists")
    return place

"""The journal of a live run: a recorded step gives its result, and any other is performed and kept.

A new run is simply one whose journal is empty.
"""

import asyncio
import os
import pathlib
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol, TypeVar, cast

from mentals.base.errors import (
    LimitReached,
    MentalsError,
    StoreError,
    UsageError,
    WaitingForPerson,
)
from mentals.base.text import timestamp
from mentals.config.secrets import Secrets
from mentals.core.events import Emit, Notice, Path, Resumed
from mentals.core.ports import Journal, Kind, Outcome, Step
from mentals.core.turns import Usage
from mentals.journal import entries, runs
from mentals.journal.entries import Attempt, Done, End, Entry, Header, RunInputs
from mentals.journal.file import JournalFile, refuse_existing
from mentals.journal.recorded_run import RecordedRun

T = TypeVar("T")
_WithSecrets = TypeVar("_WithSecrets", RunInputs, Done)
_UNKNOWN_OUTCOME = Outcome(
    "The run was stopped during this call, so its outcome is unknown: it may have taken effect "
    "in full, in part or not at all. Check before you do it again.",
    unknown=True,
)
_MOST_IDLE_ROUNDS = 10_000
_BUSY_PAUSE = 0.005  # seconds


class Storage(Protocol):
    """Where a journal's lines are kept: in a file, or in a queue's database."""

    async def append(self, *entries: Entry, sync: bool = False) -> None:
        """Write the entries, in the order of the calls. Raises StoreError."""

    def close(self) -> None: ...


def new_recorder(file: str | None, agent: str, folder: pathlib.Path) -> "Recorder":
    """Make the recorder of a new run in `folder`, for `file` or else under MENTALS_HOME."""
    location = runs.new_location() if file is None else runs.file_location(file, pathlib.Path())
    return Recorder(location, header_for(agent, folder))


def reopen(location: runs.JournalLocation) -> tuple["Recorder", RecordedRun]:
    """Lock a stopped run's journal, and read it. The caller closes the recorder."""
    recorder = Recorder(location, None)
    assert recorder.recorded is not None
    return recorder, recorder.recorded


def header_for(agent: str, folder: pathlib.Path) -> Header:
    return Header(entries.VERSION, timestamp(), os.path.realpath(agent), str(folder.absolute()))


class Recorder(Journal):
    """Replays the steps that its journal holds, and performs and appends all others."""

    def __init__(
        self,
        location: runs.JournalLocation,
        header: Header | None,
        elsewhere: tuple[Storage, RecordedRun | None] | None = None,
    ) -> None:
        """With a header it is a new run. Without, the run at that location is taken up.

        `elsewhere` is a storage that is no file, with what it holds so far.
        """
        self.location = location
        self.file = None if elsewhere else location.path
        self.recorded: RecordedRun | None = None
        self.question: entries.NumberedQuestion | None = None  # the one that it has ended on
        self.has_ended = False  # its `End` is written
        self.prunes = True  # old journals, when it closes
        self.is_for_sharing = False  # as a test's recording is, which is never resumed
        self._header = header
        self._storage: Storage | None = None
        # These wait for the first new entry, so a resume that gets nowhere leaves no trace.
        self._opening_entries: list[Entry] = []
        self._warnings: list[Entry] = []
        self._replayed_steps = 0
        self._computing = 0  # flows
        self._catching_up = asyncio.Lock()
        self._is_live = header is not None  # it has no recorded step left to replay
        self._has_begun = self._has_appended = False
        if elsewhere:
            self._storage, self.recorded = elsewhere
        elif header is None:
            self._storage, self.recorded = JournalFile.reopen(location.path, str(location))
        else:
            refuse_existing(location.path)

    async def begin(
        self, inputs: RunInputs, attempt: Attempt, emit: Emit, secrets: Secrets
    ) -> None:
        """Start an attempt. Only a new run writes its inputs."""
        self._emit, self._secrets, self._opening_entries = emit, secrets, [attempt]
        if self.is_for_sharing:
            attempt.destinations = []
        if self._header is not None:
            self._storage = self._storage or JournalFile.create(self.location.path)
            self._opening_entries = [self._header, self._concealed(inputs), attempt]
            await self._append()
        self._has_begun = True

    def note_warning(self, notice: Notice) -> None:
        """Keep a warning, which is written together with the next entry."""
        known = self.recorded.warnings if self.recorded else []
        if not self.is_for_sharing and all(notice.text != each.text for each in known):
            self._warnings.append(entries.Warned(notice.text, notice.kind))

    def attempt_number(self, path: Path) -> int:
        return self.recorded.begun.get(path, len(self.recorded.attempts)) if self.recorded else 0

    def has_reached(self, path: Path) -> bool:
        return self.recorded is not None and path in self.recorded.reached

    def holds(self, path: Path) -> bool:
        return self.recorded is not None and path in self.recorded.steps

    def recorded_kind(self, path: Path) -> Kind | None:
        return self.recorded.kind_at(path) if self.recorded else None

    @contextmanager
    def computing(self) -> Iterator[None]:
        self._computing += 1
        try:
            yield
        finally:
            self._computing -= 1

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        recorded, start = self.recorded, time.monotonic()
        if recorded and step.path in recorded.steps:
            self._replayed_steps += 1
            return cast(T, recorded.result(step))
        if recorded and not self._is_live:
            await self._catch_up(recorded, step)
        if recorded and step.path in recorded.begun:
            result = cast(T, _UNKNOWN_OUTCOME)
        else:
            if not step.repeatable:
                await self._append(entries.Started(step.path, step.name), sync=True)
            elif self._opening_entries:
                await self._append()  # a full disk shows before anything is spent
            result = await perform()
        seconds = round(time.monotonic() - start, 3)
        done = Done(step.path, step.kind, step.name, seconds, entries.stored_result(result))
        await self._append(self._concealed(done))
        return result

    async def _catch_up(self, recorded: RecordedRun, step: Step) -> None:
        """Wait until calls that overlapped have all been replayed, before any of them goes on.

        Replaying waits for nothing but flows. So if none is computing, the event loop keeps
        turning and no step is replayed, the run has departed from its journal.
        """
        async with self._catching_up:
            idle_rounds = 0
            while (replayed := self._replayed_steps) < len(recorded.steps):
                is_busy = self._computing > 0
                await asyncio.sleep(_BUSY_PAUSE if is_busy else 0)
                idle_rounds = 0 if is_busy or replayed != self._replayed_steps else idle_rounds + 1
                if idle_rounds > _MOST_IDLE_ROUNDS:
                    raise recorded.diverged(step)
            if not self._is_live:
                self._is_live = True
                self._emit(Resumed(recorded.usage.steps))

    async def end(self, error: MentalsError | None, usage: Usage) -> None:
        """Write how the attempt ended. If that fails, the run reads as killed and loses nothing."""
        if not self._has_begun or (isinstance(error, UsageError) and not self._is_live):
            return
        end = self._end_entry(error, usage)
        self.question = end.question
        try:
            await self._append(end, sync=end.status not in entries.FINISHED)
        except StoreError as store_error:
            if not isinstance(error, StoreError):
                self._emit(Notice(f"the run's end is not recorded: {store_error.message}"))
        else:
            self.has_ended = True

    def _end_entry(self, error: MentalsError | None, usage: Usage) -> End:
        if not self._is_live and self.recorded:
            usage = self.recorded.usage
        if error is None:
            return End(entries.OK, usage)
        end = End(error.status, usage, error.message, error.hint, error.stack)
        if isinstance(error, LimitReached):
            end.limit = error.limit
        elif isinstance(error, WaitingForPerson):
            number = self.recorded.questions if self.recorded else 0
            is_asked_again = self.recorded and self.recorded.question and not self._has_appended
            end.question = entries.NumberedQuestion(
                number if is_asked_again else number + 1, *error.question
            )
        return end

    def _concealed(self, entry: _WithSecrets) -> _WithSecrets:
        entry, fingerprints = self._secrets.conceal(entry)
        if not self.is_for_sharing:
            entry.secrets = fingerprints
        return entry

    async def _append(self, *new: Entry, sync: bool = False) -> None:
        assert self._storage is not None
        if opening := self._opening_entries:
            self._opening_entries = []  # or a call that overlaps would write them too
            try:
                await self._storage.append(*opening)
            except BaseException:
                self._opening_entries = opening
                raise
        if new:
            warnings, self._warnings = self._warnings, []
            await self._storage.append(*warnings, *new, sync=sync)
            self._has_appended = True

    def close(self) -> None:
        storage, self._storage = self._storage, None
        if storage is None:
            return
        storage.close()
        if self._has_begun and self.location.is_own and self.prunes:
            with suppress(StoreError):
                runs.prune()

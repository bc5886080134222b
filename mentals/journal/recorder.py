"""The journal of a live run: a recorded step gives its result, and any other is performed and kept.

A new run is one whose journal is empty.
"""

import asyncio
import os
import pathlib
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Protocol, TypeVar, cast

from mentals.config.secrets import Secrets
from mentals.core.events import Emit, Notice, Path, Resumed
from mentals.core.ports import Journal, Outcome, Step
from mentals.core.turns import Usage
from mentals.errors import LimitReached, MentalsError, StoreError, UsageError, WaitingForPerson
from mentals.journal import runs
from mentals.journal.entries import (
    FINISHED,
    OK,
    VERSION,
    Done,
    End,
    Entry,
    Given,
    Header,
    Question,
    Sitting,
    Started,
    Warned,
)
from mentals.journal.file import JournalFile, refuse_existing
from mentals.journal.past import Past
from mentals.text import timestamp

T = TypeVar("T")
_WithSecrets = TypeVar("_WithSecrets", Given, Done)
_UNKNOWN = Outcome(
    "The run was stopped during this call, so its outcome is unknown: it may have taken effect "
    "in full, in part or not at all. Check before you do it again.",
    unknown=True,
)
_IDLE_ROUNDS = 10_000


class Appender(Protocol):
    async def append(self, *entries: Entry, sync: bool = False) -> None:
        """In the order of the calls. Raises StoreError."""

    def close(self) -> None: ...


def new_recorder(file: str | None, agent: str, folder: pathlib.Path) -> "Recorder":
    """For a run in `folder`, with its journal in `file`, or else under MENTALS_HOME."""
    place = runs.new_place() if file is None else runs.named_place(file, pathlib.Path())
    return Recorder(place, header_for(agent, folder))


@contextmanager
def reopened(place: runs.Place) -> Iterator[tuple["Recorder", Past]]:
    with closing(Recorder(place, None)) as recorder:
        assert recorder.past is not None
        yield recorder, recorder.past


def header_for(agent: str, folder: pathlib.Path) -> Header:
    return Header(VERSION, timestamp(), os.path.realpath(agent), str(folder.absolute()))


class Recorder(Journal):
    def __init__(
        self,
        place: runs.Place,
        header: Header | None,
        elsewhere: tuple[Appender, Past | None] | None = None,
    ) -> None:
        """With a header it is a new run. Without, the run at that place is taken up."""
        self.place = place
        self.past: Past | None = None
        self.has_begun, self.is_file = False, elsewhere is None
        self.prunes = True  # old journals, when it closes
        self.is_for_sharing = False  # as a test's recording is, which is never resumed
        self._warnings: list[Warned] = []  # not yet written
        self.question: Question | None = None  # the one that it has ended on
        self._header = header
        self._file: Appender | None = None
        self._unwritten: list[Entry] = []  # a resume that gets nowhere leaves no trace
        self._replayed = 0
        self._catching_up = asyncio.Lock()
        self._is_live = header is not None
        self._has_moved_on = False
        if elsewhere:
            self._file, self.past = elsewhere
        elif header is None:
            self._file, self.past = JournalFile.reopen(place.path, str(place))
        else:
            refuse_existing(place.path)

    async def begin(self, given: Given, sitting: Sitting, emit: Emit, secrets: Secrets) -> None:
        self._emit, self._secrets, self._unwritten = emit, secrets, [sitting]
        if self.is_for_sharing:
            sitting.destinations = []
        if self._header is not None:
            self._file = self._file or JournalFile.create(self.place.path)
            self._unwritten[:0] = self._header, self._concealed(given)
            await self._append()
        self.has_begun = True

    def _concealed(self, entry: _WithSecrets) -> _WithSecrets:
        entry, fingerprints = self._secrets.conceal(entry)
        if not self.is_for_sharing:
            entry.secrets = fingerprints
        return entry

    def note_warning(self, notice: Notice) -> None:
        """Keep a warning, which is written together with the next entry."""
        if not self.is_for_sharing and not (self.past and notice in self.past.warnings):
            self._warnings.append(Warned(notice))

    def sitting(self, path: Path) -> int:
        return self.past.begun.get(path, len(self.past.sittings)) if self.past else 0

    def has_reached(self, path: Path) -> bool:
        return self.past is not None and path in self.past.reached

    def holds(self, path: Path) -> bool:
        return self.past is not None and path in self.past.steps

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        past, start = self.past, time.monotonic()
        if past and step.path in past.steps:
            self._replayed += 1
            return cast(T, past.result(step))
        if past and not self._is_live:
            await self._catch_up(past, step)
        if past and step.path in past.begun:
            result = cast(T, _UNKNOWN)
        else:
            if not step.repeatable:
                await self._append(Started(step.path, step.name), sync=True)
            elif self._unwritten:
                await self._append()  # a full disk shows before anything is spent
            result = await perform()
        seconds = round(time.monotonic() - start, 3)
        await self._append(self._concealed(Done(step.path, step.kind, step.name, seconds, result)))
        return result

    async def _catch_up(self, past: Past, step: Step) -> None:
        """Calls that overlapped replay side by side, and none goes on before all have caught up.

        Replaying never waits for the outside, so rounds of the loop without progress mean none.
        """
        async with self._catching_up:
            idle = 0
            while (replayed := self._replayed) < len(past.steps):
                await asyncio.sleep(0)
                idle = idle + 1 if replayed == self._replayed else 0
                if idle > _IDLE_ROUNDS:
                    raise past.diverged(step)
            if not self._is_live:
                self._is_live = True
                self._emit(Resumed(past.usage.steps))

    async def end(self, error: MentalsError | None, usage: Usage) -> None:
        """Without this line the run reads as killed, and loses nothing by it."""
        if not self.has_begun or (isinstance(error, UsageError) and not self._is_live):
            return
        end = self._ending(error, usage)
        self.question = end.question
        try:
            await self._append(end, sync=end.status not in FINISHED)
        except StoreError as fault:
            if not isinstance(error, StoreError):
                self._emit(Notice(f"the run's end is not recorded: {fault.message}"))
        else:
            if error and end.question:
                error.remedy = {"answer": "TEXT", "question": str(end.question.number)}

    def _ending(self, error: MentalsError | None, usage: Usage) -> End:
        if not self._is_live and self.past:
            usage = self.past.usage
        if error is None:
            return End(OK, usage)
        end = End(error.status, usage, error.message, error.hint, error.stack)
        if isinstance(error, LimitReached):
            end.limit = next(iter(error.remedy), "")
        elif isinstance(error, WaitingForPerson):
            is_same = self.past and self.past.question and not self._has_moved_on
            number = (self.past.questions if self.past else 0) + (0 if is_same else 1)
            end.question = Question(number, error.question, error.is_approval)
        return end

    async def _append(self, *entries: Entry, sync: bool = False) -> None:
        assert self._file is not None
        if unwritten := self._unwritten:
            self._unwritten = []  # or a call that overlaps would write them too
            try:
                await self._file.append(*unwritten)
            except BaseException:
                self._unwritten = unwritten
                raise
        if entries:
            warnings, self._warnings = self._warnings, []
            await self._file.append(*warnings, *entries, sync=sync)
            self._has_moved_on = True

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()
        if file and self.has_begun and self.place.is_own and self.prunes:
            with suppress(StoreError):
                runs.prune()

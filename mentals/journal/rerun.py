"""A rerun is a new run that takes from an earlier one what would come out the same."""

import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from mentals.base.errors import AgentFailed, LimitReached, UsageError
from mentals.base.text import count
from mentals.config.load import Config
from mentals.core import events
from mentals.core.events import Emit, Path
from mentals.core.plans import Plan
from mentals.core.ports import Journal, JournalExhausted, Kind, Model, Request, Step
from mentals.core.turns import Reply, Usage
from mentals.journal.recorded_run import RecordedRun
from mentals.journal.replay import Playback

T = TypeVar("T")


class _Reading(Playback):
    """Plays a whole journal, and notes each request and the order of the steps."""

    def __init__(self, recorded: RecordedRun, note: Callable[[Request], None]) -> None:
        super().__init__(recorded)
        self._note = note
        self.order: list[Path] = []
        self.cut_off: list[tuple[int, str]] = []  # where in `order` a call was begun, and not ended
        self.numbered: list[int] = []  # where in `order` each step is that `mentals show` numbers

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        if step.path not in self._recorded.steps:
            if step.path in self._recorded.begun:
                self.cut_off.append((len(self.order), step.name))
            raise JournalExhausted
        result = self._recorded.result(step)
        if isinstance(result, Reply | Plan) and result.usage.steps:
            self.numbered.append(len(self.order))
        self.order.append(step.path)
        if step.kind == "ask":
            await perform()
        return cast(T, result)

    async def reply(self, request: Request, emit: Emit) -> Reply:
        self._note(request)
        return Reply("")


class Rerun(Journal):
    """Stands between a new run and both its journal and its model."""

    def __init__(
        self,
        earlier: RecordedRun,
        config: Config,
        journal: Journal,
        destination_of: Callable[[str | None], str],
    ) -> None:
        """`destination_of` says where the model of a `## model:` line is asked now."""
        self._destination_of = cache(destination_of)
        self._destinations = {url for each in earlier.attempts for url in each.destinations}
        self.earlier, self._config, self._journal = earlier, config, journal
        self.reused = 0  # replies
        self._replies: dict[bytes, dict[Path, Reply]] = defaultdict(dict)  # by what was shown
        self._digests: dict[Path, bytes] = {}
        self._taken: set[Path] = set()  # the steps before --from
        self._reached: set[Path] = set()  # those, and the calls that hold them
        self._old_calls: dict[Path, object] = {}
        self._changed_calls: set[Path] = set()

    async def prepare(self, first_step: int | None) -> None:
        """Rebuild the earlier run's requests. Raises UsageError if it has no `first_step`."""
        reading = _Reading(self.earlier, self._note_request)
        with suppress(JournalExhausted, AgentFailed, LimitReached):
            await reading.run(self._note_call)
        if first_step is None:
            return
        starts = [*reading.numbered, len(reading.order)]
        if first_step > len(starts):
            took = count(len(reading.numbered), "step")
            raise UsageError(f"{self.earlier.name} has no step {first_step}: it took {took}")
        for at, name in reading.cut_off:
            if at <= starts[first_step - 1]:
                raise UsageError(
                    f"{self.earlier.name} was stopped during `{name}`, whose outcome is unknown",
                    "resume that run first, or give --from an earlier step",
                )
        self._taken = set(reading.order[: starts[first_step - 1]])
        self._reached = {path[:depth] for path in self._taken for depth in range(1, len(path) + 1)}

    def _note_request(self, request: Request) -> None:
        reply = self.earlier.steps[request.path].result
        attempt = self.earlier.attempts[self.earlier.begun[request.path]]
        model = reply.fallback or request.model or attempt.model
        digest = self._digests[request.path] = self._digest(request, model, attempt.protocol)
        self._replies[digest][request.path] = reply

    def _digest(self, request: Request, model: str | None, protocol: str | None) -> bytes:
        """Leave out where the request stands and what it has cost, which no model is shown."""
        turns = (_unpaid(each) if isinstance(each, Reply) else each for each in request.turns)
        shown = replace(request, path=(), file="", model=model, turns=tuple(turns))
        facts = msgspec.to_builtins([self._config.secrets.mask(shown), protocol])
        return hashlib.sha256(ascii(facts).encode()).digest()

    def _note_call(self, event: events.Event) -> None:
        if isinstance(event, events.Opening):
            self._old_calls[event.path] = _what_is_called(self._config.secrets.mask(event))

    def observe(self, event: events.Event) -> None:
        """Learn from an event of the new run where its calls differ from the earlier ones."""
        if isinstance(event, events.Opening) and event.path in self._reached:
            old = self._old_calls.get(event.path)
            if old != _what_is_called(event):
                self._changed_calls.add(event.path)

    def around(self, model: Model) -> "Rerun":
        self._model = model
        return self

    async def reply(self, request: Request, emit: Emit) -> Reply:
        """Equal requests get their replies in turn, each at its own place if it has one."""
        llm = self._config.llm
        replies = self._replies.get(self._digest(request, request.model or llm.model, llm.protocol))
        is_elsewhere = (
            self._destinations and self._destination_of(request.model) not in self._destinations
        )
        if not replies or is_elsewhere:
            return await self._model.reply(request, emit)
        self.reused += 1
        reply = replies.pop(request.path if request.path in replies else next(iter(replies)))
        if reply.is_summary:
            lead = f"the model's context is full in `{request.instruction}`"
            emit(events.Notice(f"{lead}: its earlier turns are replaced by the recorded summary"))
        return _unpaid(reply)

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        # The date is a part of what the model is shown, so it stays that of the earlier run.
        if any(step.path[:depth] in self._changed_calls for depth in range(len(step.path) + 1)):
            raise self._departure(step)
        is_date = step.kind == "look" and step.path in self.earlier.steps
        if not (is_date or step.path in self._taken):
            return await self._journal.step(step, perform)
        result = self._earlier_result(step)

        async def give() -> T:
            return cast(T, result)

        return await self._journal.step(step, give)

    def _earlier_result(self, step: Step) -> Any:
        done = self.earlier.steps[step.path]
        if (done.kind, done.name) != (step.kind, step.name):
            raise self._departure(step)
        if isinstance(done.result, Reply):
            self.reused += 1
            self._replies[self._digests[step.path]].pop(step.path, None)
            return _unpaid(done.result)
        return replace(done.result, usage=Usage()) if isinstance(done.result, Plan) else done.result

    def _departure(self, step: Step) -> UsageError:
        return UsageError(
            f"before the step of --from, the agent now comes to a call of `{step.name}` "
            f"that {self.earlier.name} did not make there",
            "give --from an earlier step, or leave it out",
        )

    def attempt_number(self, path: Path) -> int:
        """What follows the taken steps counts as resumed, since a kernel has lost its variables."""
        return int(bool(self._taken) and path not in self._taken)

    def has_reached(self, path: Path) -> bool:
        return path in self._reached

    def holds(self, path: Path) -> bool:
        return path in self._taken

    def recorded_kind(self, path: Path) -> Kind | None:
        return self.earlier.kind_at(path) if path in self._taken else None

    def computing(self) -> AbstractContextManager[None]:
        return self._journal.computing()


def _unpaid(reply: Reply) -> Reply:
    return replace(reply, usage=Usage())


def _what_is_called(event: events.Opening) -> object:
    if isinstance(event, events.Called):
        return event.name, event.arguments
    # Root's input stays the same, though an edit may have moved it into the body.
    return event.instruction, event.input if len(event.path) > 1 else None

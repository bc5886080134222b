"""These test doubles decide whether a step is performed, replayed or given a stand-in's result."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NoReturn, TypeVar, cast
from zlib import crc32

from mentals.base.errors import MentalsError
from mentals.config.load import Config
from mentals.config.secrets import map_strings
from mentals.core.events import Emit, Path
from mentals.core.hits import Hit
from mentals.core.limits import Budget
from mentals.core.ports import Approved, Denied, Journal, Kind, NoJournal, Outcome, Request, Step
from mentals.core.turns import Reply
from mentals.journal.recorded_run import RecordedRun
from mentals.lang.names import fold
from mentals.testing.cases import Case, Failure
from mentals.testing.differences import differences

T = TypeVar("T")


class StaleRecording(MentalsError):
    """The recording holds no reply for what the run has come to."""

    status, exit_code = "stale", 1


class ChangedResult(StaleRecording):
    """A step has another result than it had when it was recorded. The message ends in a diff."""


class StandIns(NoJournal):
    """This gives a test's stand-ins, and keeps the scratch folder's name out of every result."""

    def __init__(self, case: Case, folder: str, journal: Journal) -> None:
        self._results = case.results_by_name()
        self._folder, self._journal = folder, journal
        self._calls: Counter[str] = Counter()

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        async def perform_or_stand_in() -> T:
            if step.kind in ("ask", "call", "check") and fold(step.name) in self._results:
                return cast(T, self._stand_in(step))
            result = await perform()
            if isinstance(result, Outcome):
                return map_strings(result, lambda text: text.replace(self._folder, "."))
            return result

        return await self._journal.step(step, perform_or_stand_in)

    def stands_in(self, step: Step) -> bool:
        return fold(step.name) in self._results

    def recorded_kind(self, path: Path) -> Kind | None:
        return self._journal.recorded_kind(path)

    def _stand_in(self, step: Step) -> Reply | Outcome:
        """Return the next of the results. The last one is repeated."""
        results = self._results[fold(step.name)]
        result = results[min(self._calls[step.name], len(results) - 1)]
        self._calls[step.name] += 1
        if isinstance(result, Failure):
            return Outcome(result.fails, failed=True)
        return Reply(result, answer=result) if step.kind == "ask" else Outcome(result)


class TestReplay(NoJournal):
    """This replays the model, performs all else, and stops where the recording differs."""

    def __init__(self, recorded: RecordedRun, case: Case, config: Config) -> None:
        self._recorded, self._stand_ins = recorded, case.results_by_name()
        self._budget, self._hide = Budget(config.limits), config.secrets.hide

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        done = self._recorded.steps.get(step.path)
        if done and (done.kind, done.name) != (step.kind, step.name):
            raise StaleRecording(
                f"the run comes to `{step.name}`, where the recording has `{done.name}`"
            )
        if step.kind == "ask" and fold(step.name) not in self._stand_ins:
            return cast(T, self._reply(step, done.result if done else None))
        if done and step.kind == "plan":
            self._budget.spent += done.result.usage
        if done and step.kind in ("plan", "look", "list", "choose", "system"):
            return cast(T, done.result)
        result = await perform()
        if done:
            old, new = (self._hide(_model_view(step, each)) for each in (done.result, result))
            if changed := differences(f"the result of `{step.name}` has changed", old, new):
                hint = "if it differs from run to run, give it a stand-in"
                raise ChangedResult(changed[0].text, hint)
        return result

    def recorded_kind(self, path: Path) -> Kind | None:
        """A call that goes on past the recording is not planned either."""
        return self._recorded.kind_at(path) or "ask"

    def _reply(self, step: Step, reply: Any) -> Reply:
        self._budget.allow_request()
        if isinstance(reply, Reply):
            if not reply.usage.steps:
                raise StaleRecording(f"`{step.name}` had a stand-in when it was recorded")
            self._budget.spent += reply.usage
            return reply
        end = self._recorded.end
        if end and end.status == "limit" and not end.limit:  # the model's doing, not the test's
            raise cast(MentalsError, end.error())
        raise StaleRecording(f"`{step.name}` goes on past the end of the recording")


class NoModels:
    """This takes the place of the models in a test that must not ask any."""

    def for_run(self, overrides: Iterable[str | None]) -> "NoModels":
        return self

    async def reply(self, request: Request, emit: Emit) -> NoReturn:
        raise AssertionError("a replayed test asks no model")


def _model_view(step: Step, result: object) -> str:
    """Return what the model is shown of a result. A memory's date and rank are left out."""
    match result:
        case Reply():
            return result.text
        case Approved():
            return "approved"
        case Denied():
            return result.reason
        case Outcome(failed=False) if step.kind == "check":
            return "accepted"
        case Outcome(recalled=()):
            images = "".join(f"\nimage {crc32(each.data.encode()):08x}" for each in result.images)
            return ("failed: " if result.failed else "") + result.text + images
        case Outcome():
            return _model_view(step, result.recalled)
        case tuple():
            return "\n".join(sorted(each.text for each in result if isinstance(each, Hit)))
    return ""

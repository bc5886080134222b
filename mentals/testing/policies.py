"""What becomes of each step in a test: it is performed, replayed, or given a stand-in's result."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NoReturn, TypeVar, cast
from zlib import crc32

from mentals.base.errors import MentalsError
from mentals.config.load import Config
from mentals.config.secrets import map_strings
from mentals.core.events import Emit
from mentals.core.hits import Hit
from mentals.core.limits import Budget
from mentals.core.ports import Approved, Denied, Journal, NoJournal, Outcome, Request, Step
from mentals.core.turns import Reply
from mentals.journal.recorded_run import RecordedRun
from mentals.lang.names import fold
from mentals.testing.cases import Case, Failure
from mentals.testing.differences import difference

T = TypeVar("T")


class Stale(MentalsError):
    """The recording holds no reply for what the run has come to."""

    status, exit_code = "stale", 1


class StandIns(NoJournal):
    """Gives a test's stand-ins, and keeps the scratch folder's name out of every result."""

    def __init__(self, case: Case, folder: str, journal: Journal) -> None:
        self._results, self._folder, self._journal = case.results_by_name(), folder, journal
        self._calls: Counter[str] = Counter()

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        async def staged() -> T:
            if step.kind in ("ask", "call", "check") and fold(step.name) in self._results:
                return cast(T, self._stand_in(step))
            result = await perform()
            if isinstance(result, Outcome):
                return map_strings(result, lambda text: text.replace(self._folder, "."))
            return result

        return await self._journal.step(step, staged)

    def _stand_in(self, step: Step) -> Reply | Outcome:
        """The results come in turn, and the last one stays."""
        results = self._results[fold(step.name)]
        result = results[min(self._calls[step.name], len(results) - 1)]
        self._calls[step.name] += 1
        if isinstance(result, Failure):
            return Outcome(result.fails, failed=True)
        return Reply(result, answer=result) if step.kind == "ask" else Outcome(result)


class TestReplay(NoJournal):
    """Replays the model, performs the rest, and stops where that differs from the recording."""

    def __init__(self, recorded: RecordedRun, case: Case, config: Config) -> None:
        self._recorded, self._stood_in = recorded, case.results_by_name()
        self._budget, self._hide = Budget(config.limits), config.secrets.hide

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        done = self._recorded.steps.get(step.path)
        if done and (done.kind, done.name) != (step.kind, step.name):
            raise Stale(f"the run comes to `{step.name}`, where the recording has `{done.name}`")
        if step.kind == "ask" and fold(step.name) not in self._stood_in:
            return cast(T, self._reply(step, done and done.result))
        if done and step.kind in ("look", "list", "choose"):
            return cast(T, done.result)
        result = await perform()
        if done and (diff := self._difference(step, done.result, result)):
            hint = "if it differs from run to run, give it a stand-in"
            raise Stale(f"the result of `{step.name}` has changed\n{diff}", hint)
        return result

    def _difference(self, step: Step, recorded: object, now: object) -> str:
        return difference(self._hide(_seen(step, recorded)), self._hide(_seen(step, now)))

    def _reply(self, step: Step, reply: Any) -> Reply:
        self._budget.allow_request()
        if isinstance(reply, Reply):
            if not reply.usage.steps:
                raise Stale(f"`{step.name}` had a stand-in when it was recorded")
            self._budget.spent += reply.usage
            return reply
        end = self._recorded.end
        if end and end.status == "limit" and not end.limit:  # the model's doing, not the test's
            raise cast(MentalsError, end.error())
        raise Stale(f"`{step.name}` goes on past the end of the recording")


class NoModels:
    def for_run(self, overrides: Iterable[str | None]) -> "NoModels":
        return self

    async def reply(self, request: Request, emit: Emit) -> NoReturn:
        raise AssertionError("a rehearsal asks no model")


def _seen(step: Step, result: object) -> str:
    """What the model is shown of a result. A memory's date and rank are left out."""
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
            return _seen(step, result.recalled)
        case tuple():
            return "\n".join(sorted(each.text for each in result if isinstance(each, Hit)))
    return ""

"""A replay runs a program on its journal alone, with no model, no configuration and no effect."""

from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, TypeVar, cast

from mentals.base.errors import AgentFailed, Killed, LimitReached, Unsuccessful, UsageError
from mentals.base.signatures import native_signatures
from mentals.base.text import count
from mentals.config.tables import Limits
from mentals.core.events import Emit, Path
from mentals.core.executor import Executor
from mentals.core.ports import JournalExhausted, Kind, NoJournal, Ports, Request, Step, Tool
from mentals.core.reads import ReadLog
from mentals.core.turns import Reply
from mentals.journal.recorded_run import RecordedRun

T = TypeVar("T")
_NO_LIMIT = 10**9


class _RequestReached(Exception):
    """This stops a replay at the wanted request, and carries that request out."""

    def __init__(self, request: Request) -> None:
        self.request = request


def _as_is(value: T) -> T:
    """A journal holds no secret, so a replay has none to mask."""
    return value


def _limits_for(recorded: RecordedRun) -> Limits:
    """Let the journal alone decide how far a replay goes, unless a flow may never end."""
    limits = Limits(max_steps=_NO_LIMIT, max_depth=_NO_LIMIT, flow_calls=_NO_LIMIT, concurrency=1)
    if recorded.is_finished:
        return limits._replace(flow_seconds=_NO_LIMIT, flow_megabytes=_NO_LIMIT)
    return limits


class Playback(NoJournal):
    """Stands for every port. It performs nothing but the request that is `wanted`, by number.

    Calls are taken one at a time, so steps are numbered in call order.
    """

    ends_of_a_branch = (JournalExhausted, AgentFailed)

    def __init__(self, recorded: RecordedRun, wanted: int = 0) -> None:
        self._recorded, self._wanted = recorded, wanted
        self._requests = 0

    async def run(self, emit: Emit) -> str:
        recorded, program = self._recorded, self._recorded.program()
        signatures = [*native_signatures().values(), *recorded.inputs.functions]
        tools = {each.name: Tool(each, self._never) for each in signatures}
        limits = recorded.limits(_limits_for(recorded))
        values, state = recorded.values(program), recorded.state()
        never = self._never
        ports = Ports(self, tools, self, never, never, never, self, self, ReadLog(), _as_is)
        executor = Executor(
            program=program,
            values=values,
            ports=ports,
            limits=limits,
            emit=emit,
            state=state,
            extras=recorded.inputs.extras,
        )
        return await executor.run(self._never)

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        done = self._recorded.steps.get(step.path)
        if step.kind == "ask" and done is None:
            if self._wanted == self._recorded.usage.steps + 1:
                await perform()
        elif step.kind in ("ask", "plan") and self._recorded.result(step).usage.steps:
            self._requests += 1
            if self._requests == self._wanted and step.kind == "plan":
                message = f"step {self._wanted} wrote a plan, whose requests are not kept"
                raise UsageError(message, "`mentals show` has the plan, without --step")
            if self._requests == self._wanted:
                await perform()
        if done is None:
            raise JournalExhausted
        return cast(T, self._recorded.result(step))

    def is_from_checkout(self, server: str) -> bool:
        return False

    def holds(self, path: Path) -> bool:
        return path in self._recorded.steps

    def recorded_kind(self, path: Path) -> Kind | None:
        return self._recorded.kind_at(path)

    def attempt_number(self, path: Path) -> int:
        return self._recorded.begun.get(path, len(self._recorded.attempts) - 1)

    async def reply(self, request: Request, emit: Emit) -> Reply:
        raise _RequestReached(request)

    async def _never(self, *arguments: Any, **named: Any) -> NoReturn:
        raise AssertionError("a replay performs nothing")

    recall = choose_notes = list = call = _never


async def replay(recorded: RecordedRun, emit: Emit) -> str:
    """Return the run's answer, or raise the error that it ended with."""
    answer: str | Unsuccessful | None
    try:
        answer = await Playback(recorded).run(emit)
    except Unsuccessful as error:
        answer = error
    except (JournalExhausted, AgentFailed, LimitReached):
        answer = None
    for warning in recorded.warnings:  # those that the steps alone do not bring about
        emit(warning)
    if recorded.end is None:
        raise Killed(f"{recorded.name} breaks off here: it was killed, or is still running")
    if isinstance(answer, Unsuccessful):
        if recorded.is_finished:
            raise answer
        answer = None
    if ending := recorded.end.error():
        raise ending
    if answer is None:
        raise recorded.diverged(Step((), "ask", "the answer"))
    return answer


async def request_of(recorded: RecordedRun, number: int) -> Request:
    """Rebuild the request of a step, counted from 1.

    The number after the last step stands for the request that got no reply.
    """
    try:
        await Playback(recorded, number).run(lambda event: None)
    except _RequestReached as reached:
        return reached.request
    except (JournalExhausted, AgentFailed, LimitReached):
        pass
    raise UsageError(
        f"{recorded.name} has no step {number}: it took {count(recorded.usage.steps, 'step')}"
    )

"""Running a program on its journal alone: no model, no configuration and no effect."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, TypeVar, cast

from mentals.config.tables import Limits
from mentals.core.events import Emit, Path, each_warning_once
from mentals.core.executor import Executor
from mentals.core.ports import BreaksOff, NoJournal, Ports, Request, Step, Tool
from mentals.core.reads import ReadLog
from mentals.errors import AgentFailed, Killed, UsageError
from mentals.journal.past import Past
from mentals.signatures import native_signatures
from mentals.text import count

T = TypeVar("T")


class _Reached(Exception):
    def __init__(self, request: Request) -> None:
        self.request = request


def _as_is(value: T) -> T:
    """A journal holds no secret, so a replay has none to mask."""
    return value


class _Playback(NoJournal):
    """Stands for every port. It performs nothing but the request that is `wanted`, by number.

    Calls are taken one at a time, so steps are numbered in call order.
    """

    ends_of_a_branch = (BreaksOff, AgentFailed)

    def __init__(self, past: Past, wanted: int = 0) -> None:
        self._past, self._wanted = past, wanted
        self._requests = 0

    async def run(self, emit: Emit) -> str:
        past, program = self._past, self._past.program()
        signatures = [*native_signatures().values(), *past.given.functions]
        tools = {each.name: Tool(each, self._never) for each in signatures}
        limits = past.limits(Limits(max_steps=sys.maxsize, max_depth=sys.maxsize, concurrency=1))
        values, state = past.values(program), past.state()
        ports = Ports(self, tools, self, self._never, self._never, self, self, ReadLog(), _as_is)
        executor = Executor(program, values, ports, limits, emit, state, past.given.briefing)
        return await executor.run(self._never)

    async def step(self, step: Step, perform: Callable[[], Awaitable[T]]) -> T:
        done = self._past.steps.get(step.path)
        if step.kind == "ask" and done is None:
            if self._wanted == self._past.usage.steps + 1:
                await perform()
        elif step.kind == "ask" and self._past.result(step).usage.steps:
            self._requests += 1
            if self._requests == self._wanted:
                await perform()
        if done is None:
            raise BreaksOff
        return cast(T, self._past.result(step))

    def is_from_checkout(self, server: str) -> bool:
        return False

    def holds(self, path: Path) -> bool:
        return path in self._past.steps

    def sitting(self, path: Path) -> int:
        return self._past.begun.get(path, len(self._past.sittings) - 1)

    async def reply(self, request: Request, emit: Emit) -> NoReturn:
        raise _Reached(request)

    async def _never(self, *arguments: Any, **named: Any) -> NoReturn:
        raise AssertionError("a replay performs nothing")

    recall = choose_notes = list = call = _never


async def replay(past: Past, emit: Emit) -> str:
    """The run's answer. Raises the error that the run ended with."""
    emit = each_warning_once(emit)
    try:
        answer = await _Playback(past).run(emit)
    except (BreaksOff, AgentFailed):
        answer = None
    for warning in past.warnings:  # those that the steps alone do not bring about
        emit(warning)
    if past.end is None:
        raise Killed(f"{past.name} breaks off here: it was killed, or is still running")
    if error := past.end.error():
        raise error
    if answer is None:
        raise past.diverged(Step((), "ask", "the answer"))
    return answer


async def request_of(past: Past, number: int) -> Request:
    """The request of that step, from 1. After the last comes the one that got no reply."""
    try:
        await _Playback(past, number).run(lambda event: None)
    except _Reached as reached:
        return reached.request
    except (BreaksOff, AgentFailed):
        pass
    raise UsageError(f"{past.name} has no step {number}: it took {count(past.usage.steps, 'step')}")

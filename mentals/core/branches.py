"""Calls run as asyncio tasks. An error in one cancels the others, and is raised as it is."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TypeVar

from mentals.core.events import Path
from mentals.core.ports import Journal, JournalExhausted

T = TypeVar("T")


async def run_branches(
    branches: Mapping[Path, Callable[[], Coroutine[None, None, T]]], width: int, journal: Journal
) -> list[T]:
    """Run `width` branches at a time, and return their results in order.

    Those that an earlier attempt had begun all start at once, so that they can be replayed.
    """
    if len(branches) < 2:
        return [await branch() for branch in branches.values()]
    results: dict[Path, T] = {}

    async def work(paths: Iterator[Path]) -> None:
        for path in paths:
            with suppress(*journal.ends_of_a_branch):
                results[path] = await branches[path]()

    begun = [iter([path]) for path in branches if journal.has_reached(path)]
    queue = iter([path for path in branches if not journal.has_reached(path)])
    workers = [work(queue) for _ in range(min(width, len(branches)))]
    await _gather([*map(work, begun), *workers])
    if len(results) < len(branches):
        raise JournalExhausted
    return [results[path] for path in branches]


async def in_own_task(call: Coroutine[None, None, T]) -> T:
    """Await the call in a new task, which keeps Python's stack flat as the agent's grows."""
    return (await _gather([call]))[0]


async def _gather(calls: Iterable[Coroutine[None, None, T]]) -> list[T]:
    # A TaskGroup would drop a Ctrl-C that comes together with a failure that the run survives.
    tasks = [asyncio.create_task(call) for call in calls]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        return [task.result() for task in tasks if task in done]
    finally:
        if running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running)
        for task in tasks:
            if not task.cancelled():
                task.exception()  # Otherwise asyncio would report it as never retrieved.

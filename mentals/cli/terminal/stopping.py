"""This module runs a task until it ends, or until a signal stops it."""

import asyncio
from collections.abc import Coroutine
from typing import TypeVar

from mentals.base.errors import MentalsError
from mentals.cli.terminal import signals

T = TypeVar("T")


async def until_stopped(run: Coroutine[None, None, T]) -> T | MentalsError:
    """Return the task's result, its error, or the error of the signal that cancelled it."""
    task, loop = asyncio.create_task(run), asyncio.get_running_loop()
    stopped: list[MentalsError] = []

    def stop(error: MentalsError) -> None:
        stopped.append(error)
        if not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)

    signals.on_signals(stop)
    try:
        return await task
    except MentalsError as error:
        return stopped[0] if stopped else error
    except asyncio.CancelledError:
        return stopped[0]

"""This module gives a message's files to the agent's collection, or else to its task."""

import io
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from mentals.base.documents import MEGABYTE
from mentals.base.errors import UsageError
from mentals.base.text import count
from mentals.core.events import Event, Notice
from mentals.lang.instruction import fill
from mentals.lang.sources import MAIN
from mentals.memory.files import FILE_MEGABYTES, Unreadable
from mentals.memory.service import MemoryService
from mentals.server.discord.state import Incoming, Upload
from mentals.server.service import Service
from mentals.server.tasks import Task

if TYPE_CHECKING:
    from mentals.memory.store import Store


class Received(NamedTuple):
    """This says what has become of a message's files."""

    attached: list[str]  # by their names in the task's folder
    remarks: list[str]  # about the others


async def receive(
    service: Service,
    task: Task,
    incoming: Incoming,
    download: Callable[[Upload], Awaitable[bytes]],
) -> Received:
    """Take the files in. Doing so twice changes nothing. Raises UsageError."""
    agent, received = service.agent_of(task), Received([], [])
    prose = agent.program.root.prose
    values = agent.program.values(task.variables)[MAIN]
    collection = fill(prose.memory or (), values).strip() if prose else ""

    def on_event(event: Event) -> None:
        if isinstance(event, Notice) and event.warning:
            received.remarks.append(f"Warning: {event.text}")

    async with aclosing(MemoryService(agent.config, on_event, "", "", task.memory_scope)) as memory:
        for upload in incoming.uploads:
            try:
                if upload.size > FILE_MEGABYTES * MEGABYTE:
                    raise UsageError(f"it is larger than the limit of {FILE_MEGABYTES} MB")
                data = await download(upload)
            except UsageError as error:
                received.remarks.append(f"I have left out {upload.name}: {error.message}.")
                continue
            if collection and not incoming.for_step:  # a question's answer must hold its files
                with suppress(Unreadable):  # such as an image, which the agent may yet be shown
                    remark = await memory.use(partial(_add, collection, upload.name, data))
                    received.remarks.append(remark)
                    continue
            received.attached.append(await service.add_file(task, upload.name, io.BytesIO(data)))
    return received


def _add(collection: str, name: str, data: bytes, store: "Store") -> str:
    from mentals.memory.adding import FileAdder

    adder = FileAdder(store, collection, lambda error: None)
    name = adder.upload_name(name, data)
    return f"Added {name} to {collection}, as {count(adder.add_upload(name, data), 'item')}."

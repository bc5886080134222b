"""A step's outcome as a chat completion, whole or as a stream."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from mentals.base.errors import STATUSES, MentalsError
from mentals.base.text import Json
from mentals.core.turns import Usage
from mentals.models.apis.openai.serving import END_OF_STREAM, CompletionWriter
from mentals.server.conversations import note_delivery
from mentals.server.refusals import http_status
from mentals.server.running_step import RunningStep
from mentals.server.service import Service
from mentals.server.tasks import BETWEEN, Ending, Task
from mentals.server.wire import as_json, encoded, error_object, refusal


class ChatReply:
    def __init__(self, service: Service, making: RunningStep | Task, model: str) -> None:
        self._service = service
        self._running = making if isinstance(making, RunningStep) else None
        self._task = task = making.task if isinstance(making, RunningStep) else making
        self._writer = CompletionWriter(task.steps[-1].id, int(time.time()), model)
        service.chatting.add(task.id)

    async def whole(self, request: Request) -> Response:
        try:
            return self._named(await self._whole(request))
        finally:
            self._service.chatting.discard(self._task.id)

    def streamed(self, counts: bool) -> Response:
        return self._named(_Stream(self._chunks(counts), self._hang_up))

    def _named(self, response: Response) -> Response:
        response.headers["Mentals-Task"] = self._task.id
        return response

    def _hang_up(self) -> None:
        """Closing the stream is how a chat client says stop."""
        self._service.chatting.discard(self._task.id)
        if self._running:
            self._running.stop()

    async def _ending(self) -> Ending:
        if self._running:
            self._task = await self._running.ended()
        note_delivery(self._service, self._task)
        assert self._task.ending is not None
        return self._task.ending

    async def _whole(self, request: Request) -> Response:
        if self._running:
            leaving = asyncio.ensure_future(request.receive())
            await asyncio.wait([leaving, self._running.done], return_when=asyncio.FIRST_COMPLETED)
            if not leaving.cancel():  # the run goes on, for the client's next try
                raise ClientDisconnect
        ending = await self._ending()
        if not ending.is_reply:
            return refusal(http_status(STATUSES[ending.status]), ending.error or "", ending.status)
        content = BETWEEN.join([*self._task.said_before(), *ending.texts()])
        self._writer.add_warnings(ending.warnings)
        return as_json(self._writer.whole(content, _last_step_usage(self._task)))

    async def _chunks(self, counts: bool) -> AsyncIterator[bytes]:
        writer = self._writer
        earlier = self._task.said_before()
        sent = 0

        def news(texts: Sequence[str]) -> bytes:
            nonlocal sent
            new, sent = list(enumerate([*earlier, *texts]))[sent:], len(earlier) + len(texts)
            return b"".join(
                _event(writer.text_chunk(BETWEEN + text if at else text)) for at, text in new
            )

        yield _event(writer.first_chunk())
        if self._running:
            async for _ in self._running.changes():
                yield news(self._running.messages) or KEEPALIVE_COMMENT
        try:
            ending = await self._ending()
        except MentalsError as error:
            ending = Ending(error.status, Usage(), error=str(error))
        if not ending.is_reply:
            yield _event(error_object(ending.error or "", ending.status))
            return
        unsent = news(ending.texts())
        writer.add_warnings(ending.warnings)  # from the chunk that ends the reply on
        yield unsent + _event(writer.last_chunk())
        if counts:
            yield _event(writer.usage_chunk(_last_step_usage(self._task)))
        yield format_sse_event(data_str=END_OF_STREAM)


class _Stream(StreamingResponse):
    def __init__(self, chunks: AsyncIterator[bytes], at_the_end: Callable[[], None]) -> None:
        super().__init__(chunks, media_type="text/event-stream")
        self._at_the_end = at_the_end

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._at_the_end()


def _event(value: Json) -> bytes:
    return format_sse_event(data_str=encoded(value).decode())


def _last_step_usage(task: Task) -> Usage:
    *_, before, after = Usage(), *(each.usage for each in task.endings_of(task.steps[-1].run))
    return after - before

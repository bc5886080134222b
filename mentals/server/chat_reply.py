"""This module sends a step's result as a chat completion, either whole or as a stream."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from mentals.base.errors import STATUSES, MentalsError
from mentals.base.text import Json
from mentals.core.turns import Usage
from mentals.models.apis.openai.serving import END_OF_STREAM, CompletionWriter
from mentals.server.conversations import mark_answered
from mentals.server.errors import http_status
from mentals.server.json_http import as_json, error_object, error_response
from mentals.server.running_step import RunningStep
from mentals.server.service import Service
from mentals.server.tasks import SEPARATOR, StepResult, Task


class ChatReply:
    """Answers one chat request, from a running step or from a task that has the reply."""

    def __init__(self, service: Service, source: RunningStep | Task, model: str) -> None:
        self._service = service
        self._running = source if isinstance(source, RunningStep) else None
        self._task = task = source.task if isinstance(source, RunningStep) else source
        self._writer = CompletionWriter(task.steps[-1].id, int(time.time()), model)
        service.awaited_tasks.add(task.id)

    async def whole(self, request: Request) -> Response:
        try:
            return self._with_task_header(await self._whole(request))
        finally:
            self._service.awaited_tasks.discard(self._task.id)

    def streamed(self, with_usage: bool) -> Response:
        return self._with_task_header(_Stream(self._chunks(with_usage), self._hang_up))

    def _with_task_header(self, response: Response) -> Response:
        response.headers["Mentals-Task"] = self._task.id
        return response

    def _hang_up(self) -> None:
        """Stop the run, since closing the stream is how a chat client says stop."""
        self._service.awaited_tasks.discard(self._task.id)
        if self._running:
            self._running.stop()

    async def _result(self) -> StepResult:
        if self._running:
            self._task = await self._running.ended()
        mark_answered(self._service, self._task)
        assert self._task.result is not None
        return self._task.result

    async def _whole(self, request: Request) -> Response:
        if self._running:
            disconnect = asyncio.ensure_future(request.receive())
            either = [disconnect, self._running.done]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not disconnect.cancel():  # the run goes on, for the client's next try
                raise ClientDisconnect
        result = await self._result()
        if not result.is_reply:
            code = http_status(STATUSES[result.status])
            return error_response(code, result.error or "", result.status)
        content = SEPARATOR.join([*self._task.earlier_messages(), *result.texts()])
        self._writer.add_warnings(result.reply_warnings())
        return as_json(self._writer.whole(content, _last_step_usage(self._task)))

    async def _chunks(self, with_usage: bool) -> AsyncIterator[bytes]:
        writer = self._writer
        earlier = self._task.earlier_messages()
        sent = 0

        def unsent_chunks(texts: Sequence[str]) -> bytes:
            nonlocal sent
            parts = [SEPARATOR + text if at else text for at, text in enumerate([*earlier, *texts])]
            new, sent = parts[sent:], len(parts)
            return b"".join(_event(writer.text_chunk(part)) for part in new)

        yield _event(writer.first_chunk())
        if self._running:
            async for _ in self._running.changes():
                yield unsent_chunks(self._running.messages) or KEEPALIVE_COMMENT
        try:
            result = await self._result()
        except MentalsError as error:
            result = StepResult(error.status, Usage(), error=str(error))
        if not result.is_reply:
            yield _event(error_object(result.error or "", result.status))
            return
        unsent = unsent_chunks(result.texts())
        writer.add_warnings(result.reply_warnings())  # from the chunk that ends the reply on
        yield unsent + _event(writer.last_chunk())
        if with_usage:
            yield _event(writer.usage_chunk(_last_step_usage(self._task)))
        yield format_sse_event(data_str=END_OF_STREAM)


class _Stream(StreamingResponse):
    def __init__(self, chunks: AsyncIterator[bytes], on_close: Callable[[], None]) -> None:
        super().__init__(chunks, media_type="text/event-stream")
        self._on_close = on_close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._on_close()


def _event(value: Json) -> bytes:
    return format_sse_event(data_str=msgspec.json.encode(value).decode())


def _last_step_usage(task: Task) -> Usage:
    *_, before, after = task.usage_history()
    return after - before

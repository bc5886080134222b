"""Send one request to `/chat/completions` through the `openai` SDK, and read its reply."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx2
import msgspec
import openai

from mentals.base.documents import MEGABYTE
from mentals.base.text import one_line
from mentals.config.providers import RemoteModel
from mentals.core.events import Emit, Progress
from mentals.models.apis.faults import Fault
from mentals.models.apis.openai.client import connect, endpoint_name
from mentals.models.apis.openai.request import OPTIONAL, encode
from mentals.models.apis.openai.response import ResponseBuilder
from mentals.models.chat import ChatRequest, ChatResponse, OnText

REPLY_MEGABYTES = 64
_LONG_PROMPT = 500  # tokens
_SSE_FIELDS = (b":", b"event:", b"id:", b"retry:")


class OpenAiChat:
    """The Chat Completions API, as an `Api` for an `Endpoint`."""

    def __init__(self, remote: RemoteModel, keep_alive: bool = True) -> None:
        self._client, self._headers = connect(remote, openai.AsyncOpenAI, httpx2.AsyncClient)
        self.name = endpoint_name(remote)
        self.key_source = remote.key_source
        if not keep_alive:
            self._headers["Connection"] = "close"

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse:
        try:
            # The untyped `post` spares the SDK's checking and encoding of every message.
            stream = await self._client.post(
                "/chat/completions",
                cast_to=object,
                content=msgspec.json.encode(encode(request)),
                options={"headers": self._headers},
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with aclosing(stream.response) as response:
                return await _read(response, on_text, emit)
        except openai.APIStatusError as error:
            raise Fault(error.body, error.status_code, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            raise Fault(f"the connection failed: {str(cause) or type(cause).__name__}") from None

    def optional_parameters(self, request: ChatRequest) -> list[str]:
        body = encode(request)
        return [name for name in OPTIONAL if name in body]

    async def close(self) -> None:
        await self._client.close()


async def _read(response: httpx2.Response, on_text: OnText, emit: Emit) -> ChatResponse:
    """Read the reply. The SDK's reader skips `error:` lines, fails on pings and needs a stream."""
    builder = ResponseBuilder()
    plain = []  # the lines of a reply that is no stream
    async for line in _lines(response):
        field, _, value = line.partition(b":")
        if field == b"error":
            raise Fault(_parsed(value))
        if field == b"data":
            if value.strip() not in (b"", b"[DONE]") and (text := _add(builder, value, emit)):
                on_text(text)
        elif line.strip() and not line.startswith(_SSE_FIELDS):
            plain.append(line)
    if plain:
        _add(builder, b"".join(plain), emit)
    reply = builder.build(is_streamed=not plain)
    if reply.finish != "broken":
        return reply
    if reply.raw_finish:
        raise Fault(f"the reply broke off, with the finish reason `{reply.raw_finish}`")
    raise Fault("the reply is empty" if plain else "the reply broke off before its end")


async def _lines(response: httpx2.Response) -> AsyncIterator[bytes]:
    """Split the bytes, since `aiter_lines` also splits at U+2028, which JSON leaves unescaped."""
    unfinished: list[bytes] = []
    size = 0
    async for data in response.aiter_bytes():
        size += len(data)
        if size > REPLY_MEGABYTES * MEGABYTE:
            raise Fault(f"the reply is larger than {REPLY_MEGABYTES} MB", 200)
        *finished, rest = data.split(b"\n")
        for line in finished:
            yield b"".join([*unfinished, line])
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)


def _parsed(data: bytes) -> object:
    text = data.decode("utf-8", "replace").strip()
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def _add(builder: ResponseBuilder, data: bytes, emit: Emit) -> str:
    chunk = _parsed(data)
    match chunk:  # llama.cpp's server sends these if it is asked to
        case {"prompt_progress": {"total": int(total), "cache": int(old), "processed": int(read)}}:
            if total - old > _LONG_PROMPT:
                emit(Progress(f"reading {total - old:,} tokens", (read - old) / (total - old)))
        case {"choices": [{"error": dict(error)}, *_]} if error:
            raise Fault(error)
    if isinstance(chunk, dict) and (chunk.get("error") or chunk.get("object") == "error"):
        raise Fault(chunk)
    try:
        return builder.add(chunk)
    except (TypeError, AttributeError, LookupError):
        shown = one_line(str(chunk), 120)
        # A web page in place of a reply means a wrong address, which waiting does not fix.
        status = 200 if shown.startswith("<") else None
        raise Fault(f"the reply is not a chat completion: {shown}", status) from None

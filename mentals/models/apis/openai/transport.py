"""One HTTP request for a chat completion, through the `openai` SDK."""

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
from mentals.models.completion import Assembler, Completion, Json, OnText

REPLY_MEGABYTES = 64
_LONG_PROMPT = 500  # tokens
_SSE_FIELDS = (b":", b"event:", b"id:", b"retry:")


class Transport:
    def __init__(self, remote: RemoteModel, keep_alive: bool = True) -> None:
        self._client, self._headers = connect(remote, openai.AsyncOpenAI, httpx2.AsyncClient)
        self.name = endpoint_name(remote)
        self.key_source = remote.key_source
        if not keep_alive:
            self._headers["Connection"] = "close"

    async def complete(self, body: Json, on_text: OnText, emit: Emit) -> Completion:
        """Raises Fault for anything but a whole reply."""
        try:
            # The untyped `post` spares the SDK's checking and encoding of every message.
            stream = await self._client.post(
                "/chat/completions",
                cast_to=object,
                content=msgspec.json.encode(body),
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

    async def close(self) -> None:
        await self._client.close()


async def _read(response: httpx2.Response, on_text: OnText, emit: Emit) -> Completion:
    """The SDK's own reader skips an `error:` line, fails on a ping and misses a plain reply."""
    assembler, plain = Assembler(), []
    async for line in _lines(response):
        field, _, value = line.partition(b":")
        if field == b"error":
            raise Fault(_parsed(value))
        if field == b"data":
            if value.strip() not in (b"", b"[DONE]") and (text := _add(assembler, value, emit)):
                on_text(text)
        elif line.strip() and not line.startswith(_SSE_FIELDS):
            plain.append(line)
    if plain:
        _add(assembler, b"".join(plain), emit)
    completion = assembler.finish()
    if plain and not completion.finish_reason and (completion.content or completion.tool_calls):
        completion.finish_reason = "stop"
    if completion.ending == "broken":
        if completion.finish_reason:
            raise Fault(f"the reply broke off, with the finish reason `{completion.finish_reason}`")
        raise Fault("the reply broke off before its end" if not plain else "the reply is empty")
    return completion


async def _lines(response: httpx2.Response) -> AsyncIterator[bytes]:
    """Split as bytes: `aiter_lines` also splits at U+2028, which JSON leaves unescaped."""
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


def _add(assembler: Assembler, data: bytes, emit: Emit) -> str:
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
        return assembler.add(chunk)  # type: ignore[arg-type]
    except (TypeError, AttributeError, LookupError):
        shown = one_line(str(chunk), 120)
        # A web page in place of a reply means a wrong address, which waiting does not mend.
        status = 200 if shown.startswith("<") else None
        raise Fault(f"the reply is not a chat completion: {shown}", status) from None

"""One HTTP request for a chat completion, through the `openai` SDK."""

import json
import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from mentals.config.load import Remote, is_loopback
from mentals.documents import MEGABYTE
from mentals.errors import UsageError
from mentals.models.completion import Assembler, Completion, Json, OnText
from mentals.models.faults import Fault
from mentals.text import one_line

CONNECT_SECONDS = 10
REPLY_MEGABYTES = 64
_NO_KEY = "none"  # the SDK insists on one
_SSE_FIELDS = (b":", b"event:", b"id:", b"retry:")
_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "authorization")


class Transport:
    def __init__(self, remote: Remote, keep_alive: bool = True) -> None:
        url = urlsplit(remote.url)
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self.name = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"
        # Loading the system's certificates is slow, and plain HTTP needs none.
        verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            self._client = openai.AsyncOpenAI(
                base_url=f"{url.scheme}://{url.netloc}{path}",
                api_key=remote.key or _NO_KEY,
                default_query=dict(parse_qsl(url.query)),
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                http_client=httpx2.AsyncClient(
                    verify=verify,
                    trust_env=url.scheme == "https" or not is_loopback(remote.url),
                    follow_redirects=True,
                ),
            )
        except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
            hint = "check the endpoint, and the proxy and certificate variables"
            raise UsageError(f"cannot set up a client for {self.name}: {error}", hint) from None
        # The SDK adds headers from OPENAI_* variables, which a checkout's endpoint must not see.
        added = [] if remote.trusted else self._client.default_headers
        self._headers: dict[str, Any] = {
            name: openai.omit for name in added if name.lower() not in _PLAIN_HEADERS
        }
        self._headers["Authorization"] = f"Bearer {remote.key or _NO_KEY}"
        if not keep_alive:
            self._headers["Connection"] = "close"

    async def complete(self, body: Json, on_text: OnText) -> Completion:
        """Raises Fault for anything but a whole reply."""
        try:
            # The untyped `post` spares the SDK's checking of every message on every request.
            stream = await self._client.post(
                "/chat/completions",
                cast_to=object,
                body=body,
                options={"headers": self._headers},
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with aclosing(stream.response) as response:
                return await _read(response, on_text)
        except openai.APIStatusError as error:
            raise Fault(error.body, error.status_code, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            raise Fault(f"the connection failed: {str(cause) or type(cause).__name__}") from None

    async def close(self) -> None:
        await self._client.close()


async def _read(response: httpx2.Response, on_text: OnText) -> Completion:
    """The SDK's own reader skips an `error:` line, fails on a ping and misses a plain reply."""
    assembler, plain = Assembler(), []
    async for line in _lines(response):
        field, _, value = line.partition(b":")
        if field == b"error":
            raise Fault(_parsed(value))
        if field == b"data":
            if value.strip() not in (b"", b"[DONE]") and (text := _add(assembler, value)):
                on_text(text)
        elif line.strip() and not line.startswith(_SSE_FIELDS):
            plain.append(line)
    if plain:
        _add(assembler, b"".join(plain))
    completion = assembler.finish()
    if plain and not completion.finish_reason and (completion.content or completion.tool_calls):
        completion.finish_reason = "stop"
    if completion.finish_reason in (None, "error"):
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


def _add(assembler: Assembler, data: bytes) -> str:
    chunk = _parsed(data)
    if isinstance(chunk, dict) and (chunk.get("error") or chunk.get("object") == "error"):
        raise Fault(chunk)
    try:
        return assembler.add(chunk)  # type: ignore[arg-type]
    except (TypeError, AttributeError, LookupError):
        shown = one_line(str(chunk), 120)
        # A web page in place of a reply means a wrong address, which waiting does not mend.
        status = 200 if shown.startswith("<") else None
        raise Fault(f"the reply is not a chat completion: {shown}", status) from None

"""Read the JSON values of a reply, whether it is a stream of events or one object.

The SDKs' own readers skip `error:` lines, fail on some pings, and cannot read a whole reply from
a server that ignores `stream`.
"""

import json
from collections.abc import AsyncIterator
from typing import Any

from mentals.base.documents import MEGABYTE
from mentals.models.apis.faults import Fault
from mentals.models.chat import ChatResponse

REPLY_MEGABYTES = 64
_SSE_FIELDS = (b":", b"event:", b"id:", b"retry:")


class ServerEvents:
    """Yields each value of a reply, and raises Fault for one that is an error."""

    def __init__(self, data: AsyncIterator[bytes]) -> None:
        self._data = data
        self.is_streamed = True
        self.has_end_mark = False

    async def __aiter__(self) -> AsyncIterator[Any]:
        plain = []  # the lines of a reply that is no stream
        async for line in _lines(self._data):
            field, _, value = line.partition(b":")
            if field == b"error":
                raise Fault(_parsed(value))
            if field != b"data":
                if line.strip() and not line.startswith(_SSE_FIELDS):
                    plain.append(line)
            elif value.strip() == b"[DONE]":
                self.has_end_mark = True
            elif value.strip():
                yield _unless_error(_parsed(value))
        if plain:
            self.is_streamed = False
            yield _unless_error(_parsed(b"".join(plain)))


async def json_lines(data: AsyncIterator[bytes]) -> AsyncIterator[Any]:
    """Yield the value on each line, and raise Fault for one that is an error."""
    async for line in _lines(data):
        if line.strip():
            yield _unless_error(_parsed(line))


def unless_broken(response: ChatResponse, is_streamed: bool = True) -> ChatResponse:
    """Return a reply that has come to an end. Raises Fault for any other."""
    if response.finish != "broken":
        return response
    if response.raw_finish:
        raise Fault(f"the reply broke off, with the finish reason `{response.raw_finish}`")
    raise Fault("the reply broke off before its end" if is_streamed else "the reply is empty")


async def _lines(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split the bytes, since `aiter_lines` also splits at U+2028, which JSON leaves unescaped."""
    unfinished: list[bytes] = []
    size = 0
    async for data in pieces:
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


def _unless_error(value: object) -> object:
    if isinstance(value, dict) and (
        value.get("error") or "error" in (value.get("object"), value.get("type"))
    ):
        raise Fault(value)
    return value

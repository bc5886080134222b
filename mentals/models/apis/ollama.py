"""Ollama's own chat API. It is told never to cut a request, and given a window that fits."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from mentals.base.text import Json, as_text
from mentals.config.providers import RemoteModel
from mentals.config.tables import ApiName
from mentals.core.events import Emit, Notice
from mentals.models import chat
from mentals.models.apis import bodies, connection
from mentals.models.apis.endpoint import Api
from mentals.models.apis.faults import Fault
from mentals.models.apis.finish_reasons import classify_finish
from mentals.models.apis.openai.request import function_tool
from mentals.models.apis.streams import json_lines, unless_broken

_SMALLEST_WINDOW = 4096  # tokens, as in all of these; it is Ollama's own default
_ROOM_FOR_REPLY = 1024
_MOST_ROOM_FOR_REPLY = 16_384  # a reply that fills more is taken to be endless
_BYTES_PER_TOKEN = 3  # if this guess is too high, Ollama refuses and the window is doubled
_OWN_WINDOW = re.compile(r"^num_ctx\s+(\d+)", re.MULTILINE)
_LEVELS = {"minimal": "low", "xhigh": "high", "max": "high"}


@dataclass
class _Model:
    """What Ollama says of a model. Its window only grows, as each change loads it anew."""

    capabilities: list[str]
    most_tokens: int | None
    window: int


class OllamaChat(Api):
    """Ollama's `/api/chat`, as an `Api` for an `Endpoint`."""

    kind: ApiName = "ollama"

    def __init__(self, remote: RemoteModel) -> None:
        import httpx
        import ollama

        self._remote, self._models = remote, dict[str, _Model]()
        self.name = connection.endpoint_name(remote).removesuffix("/api").removesuffix("/v1")
        self.key_source = remote.key_source
        url = urlsplit(remote.url)
        with connection.setting_up(remote):
            self._client = ollama.AsyncClient(
                self.name,
                headers=connection.request_headers(remote, (), None),
                auth=(unquote(url.username), unquote(url.password or "")) if url.username else None,
                params=connection.query_of(remote),
                timeout=httpx.Timeout(None, connect=connection.CONNECT_SECONDS),
                limits=httpx.Limits(),
                **connection.http_options(remote),
            )

    async def has_tools(self, model: str) -> bool:
        return "tools" in (await self._model(model)).capabilities

    async def _model(self, name: str) -> _Model:
        if name not in self._models:
            async with self._post("/api/show", {"model": name}) as values:
                shown = [each async for each in values]
            with bodies.expecting("one of Ollama's", shown[0] if shown else ""):
                facts = shown[0].get("model_info") or {}
                most = bodies.count_in(facts, f"{facts.get('general.architecture')}.context_length")
                own = _OWN_WINDOW.search(shown[0].get("parameters") or "")
                window = int(own[1]) if own else _SMALLEST_WINDOW
                self._models.setdefault(
                    name, _Model(shown[0].get("capabilities") or [], most, window)
                )
        return self._models[name]

    async def complete(
        self, request: chat.ChatRequest, on_text: chat.OnText, emit: Emit
    ) -> chat.ChatResponse:
        model = await self._model(request.model)
        if request.has_images() and model.capabilities and "vision" not in model.capabilities:
            raise Fault("this model does not support images", 400)  # Ollama would drop them
        pinned = bodies.count_in(self._remote.body.get("options"), "num_ctx")
        limits = [each for each in (request.context_window, model.most_tokens) if each]
        needed = request.size_in_bytes() // _BYTES_PER_TOKEN
        needed += request.max_tokens or _ROOM_FOR_REPLY
        # Where nothing says how large a window may be, one doubling is tried.
        most = pinned or min(limits, default=2 * max(needed, model.window))
        window = pinned or min(most, max(model.window, 1 << needed.bit_length()))
        while True:
            try:
                response = await self._chat(encode(request, self._remote, window), on_text)
                break
            except Fault as fault:
                if not fault.context_full:
                    raise
                if window >= most:
                    raise Fault(f"{fault.message}, which is {window:,} tokens", 413) from None
            window = min(most, 2 * window)
            emit(Notice(f"raising Ollama's window to {window:,} tokens", warning=False))
        room = window - (response.tokens.input or 0)
        is_cramped = room < (request.max_tokens or _MOST_ROOM_FOR_REPLY)
        grows = response.finish == "cut" and is_cramped  # the run then asks again
        model.window = max(model.window, 2 * window if grows else window)
        return response

    async def _chat(self, body: Json, on_text: chat.OnText) -> chat.ChatResponse:
        chunks = []
        async with self._post("/api/chat", body) as values:
            async for chunk in values:
                with bodies.expecting("one of Ollama's", chunk):
                    message = chunk["message"]
                    on_text(message.get("thinking") or message.get("content") or "")
                chunks.append(chunk)
        with bodies.expecting("one of Ollama's", chunks[-1:]):
            return unless_broken(decode(chunks))

    @asynccontextmanager
    async def _post(self, path: str, body: Json) -> AsyncIterator[AsyncIterator[Any]]:
        """The SDK's own `chat` cannot send `truncate` or `shift`, so its HTTP client is used."""
        import httpx
        from socksio import SOCKSError

        try:
            async with self._client._client.stream("POST", path, json=body) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._fault(response, body["model"])
                yield json_lines(response.aiter_bytes())
        except (httpx.HTTPError, OSError, SOCKSError) as error:
            raise connection.connection_fault(error, self._remote) from None

    def _fault(self, response: Any, model: str) -> Fault:
        try:
            fault = Fault(response.json(), response.status_code, response.headers)
        except ValueError:
            fault = Fault(response.text, response.status_code, response.headers)
        if fault.status == 404:
            is_unknown = "model" in fault.message
            pull = f"check the name, or fetch the model with: ollama pull {model}"
            fault.remedy = pull if is_unknown else connection.chat_remedy(self._remote)
        elif "requires more system memory" in fault.message:
            fault.remedy = "set a smaller `context_window`, or use a smaller model"
        return fault

    def refused_parameter(self, fault: Fault, request: chat.ChatRequest) -> str | None:
        return "format" if request.schema and fault.refuses("format") else None

    async def close(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]


def encode(request: chat.ChatRequest, remote: RemoteModel, window: int | None = None) -> Json:
    options = {
        "num_ctx": window,
        "num_predict": request.max_tokens,
        "temperature": request.temperature,
        "stop": list(request.stop),
    }
    effort = request.reasoning
    fields = {
        "model": request.model,
        "stream": remote.streams,
        "messages": list(_messages(request)),
        "tools": [function_tool(each) for each in request.tools],
        # Beside tools, a schema would rule out every call.
        "format": request.schema.schema if request.schema and not request.tools else None,
        "think": effort and effort != "none" and _LEVELS.get(effort, effort),
        "options": bodies.without_unset(options),
    }
    body = bodies.merged(bodies.without_unset(fields, request.omitted), remote.body)
    return body | {"truncate": False, "shift": False}


def _messages(request: chat.ChatRequest) -> Iterator[Json]:
    yield {"role": "system", "content": request.system}
    names: dict[str, str] = {}
    for message in request.messages:
        match message:
            case chat.UserMessage():
                images = [image.data for image in message.images]
                yield bodies.without_unset(
                    {"role": "user", "content": message.text, "images": images}
                )
            case chat.ToolMessage():
                answers = {"tool_name": names.get(message.call_id), "tool_call_id": message.call_id}
                yield {"role": "tool", "content": message.text, **answers}
            case chat.AssistantMessage():
                names = {call.id: call.name for call in message.calls}
                calls = [_call(each) for each in message.calls]
                said = {"role": "assistant", "content": message.text, "tool_calls": calls}
                yield bodies.without_unset(said) | message.opaque


def _call(call: chat.ToolCall) -> Json:
    return {"id": call.id, "function": {"name": call.name, "arguments": json.loads(call.arguments)}}


def decode(chunks: list[Json]) -> chat.ChatResponse:
    messages, last = [each["message"] for each in chunks], chunks[-1] if chunks else {}
    calls = tuple(
        chat.ToolCall(
            str(call["function"]["name"] or ""),
            as_text(call["function"].get("arguments") or {}),
            bodies.without_unset({"id": call.get("id") or None}),
        )
        for message in messages
        for call in message.get("tool_calls") or ()
    )
    thinking = "".join(each.get("thinking") or "" for each in messages)
    reason = (last.get("done_reason") or "stop") if last.get("done") else ""
    return chat.ChatResponse(
        text="".join(each.get("content") or "" for each in messages),
        finish=classify_finish(reason),
        raw_finish=reason,
        reasoning=thinking,
        calls=calls,
        tokens=chat.TokenCounts(
            bodies.count_in(last, "prompt_eval_count"), bodies.count_in(last, "eval_count")
        ),
        opaque={"thinking": thinking} if thinking else {},
    )

"""Anthropic's Messages API, at Anthropic or on Amazon Bedrock, with prompt caching."""

import json
import re
from collections import defaultdict
from contextlib import aclosing
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from mentals.base.errors import UsageError
from mentals.base.text import Json, as_text
from mentals.config.providers import RemoteModel
from mentals.config.tables import ApiName
from mentals.core.events import Emit
from mentals.models import chat
from mentals.models.apis import bodies, connection
from mentals.models.apis.bedrock import bedrock_client, bedrock_faults
from mentals.models.apis.endpoint import Api
from mentals.models.apis.faults import Fault
from mentals.models.apis.finish_reasons import classify_finish
from mentals.models.apis.opaque_data import is_as_written
from mentals.models.apis.streams import ServerEvents, unless_broken
from mentals.models.apis.strict_schema import StrictSchema

# The API demands a limit. Every model since Claude 4 takes the first, and any model the second.
_USUAL_OUTPUT, _SMALL_OUTPUT = 32_000, 4096
_CACHED = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_GROWING_FIELDS = {"text", "thinking", "signature", "partial_json"}
# Before 4.6, a model takes a budget for its thinking, and no effort.
_TAKES_A_BUDGET = re.compile(r"claude-(3|[a-z]+-4(-[015])?(-\d{8}|-v\d|@|$))")
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192}


class AnthropicMessages(Api):
    """The Messages API, as an `Api` for an `Endpoint`."""

    kind: ApiName = "anthropic"

    def __init__(self, remote: RemoteModel) -> None:
        import anthropic
        import httpx2

        self._remote = remote
        self.name, self.key_source = connection.endpoint_name(remote), remote.key_source
        with connection.setting_up(remote):
            options = connection.sdk_options(remote, httpx2.AsyncClient)
        options["base_url"] = connection.base_url(remote).removesuffix("/v1")
        options["open_telemetry"] = False
        self._client: Any
        if remote.is_bedrock:
            self._client = bedrock_client(remote, options)
            self.key_source += ", or your AWS credentials"
        else:
            key = remote.key or connection.NO_KEY
            self._client = anthropic.AsyncAnthropic(api_key=key, **options)
        defaults = self._client.default_headers
        self._headers = connection.request_headers(remote, defaults, anthropic.omit)

    async def complete(
        self, request: chat.ChatRequest, on_text: chat.OnText, emit: Emit
    ) -> chat.ChatResponse:
        import anthropic
        import httpx2

        try:
            with bedrock_faults(self._remote):
                response = await self._send(encode(request, self._remote), on_text)
        except anthropic.APIStatusError as error:
            raise connection.status_fault(error, self._remote) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError, OSError) as error:
            raise connection.connection_fault(error, self._remote) from None
        strict = StrictSchema.of(request)
        return replace(response, text=strict.restored(response.text)) if strict else response

    async def _send(self, body: Json, on_text: chat.OnText) -> chat.ChatResponse:
        import anthropic

        stream = await self._client.post(
            "/v1/messages",
            cast_to=object,
            body=body,
            options={"headers": self._headers},
            stream=True,
            stream_cls=anthropic.AsyncStream[object],
        )
        message = _Message()
        async with aclosing(stream.response) as response:
            is_binary = self._remote.is_bedrock and body.get("stream")
            async for event in stream if is_binary else ServerEvents(response.aiter_bytes()):
                with bodies.expecting("one of the Messages API", event):
                    on_text(message.add(event))
        with bodies.expecting("one of the Messages API", message.fields):
            return unless_broken(decode(message.whole()))

    def refused_parameter(self, fault: Fault, request: chat.ChatRequest) -> str | None:
        body = encode(request, self._remote)
        about_format = re.search("format|schema|grammar", fault.message, re.IGNORECASE)
        if fault.is_bad_request and about_format and "format" in body.get("output_config", ()):
            return "output_config.format"
        if fault.refuses("output_config") and not request.reasoning:
            return "output_config.format"
        optional = ["temperature", "stop_sequences", "stream", "cache_control"]
        optional += [] if request.max_tokens else ["max_tokens"]
        return next((name for name in optional if name in body and fault.refuses(name)), None)

    async def close(self) -> None:
        await self._client.close()


def encode(request: chat.ChatRequest, remote: RemoteModel) -> Json:
    """The messages come last, so that each request of a context extends the one before it."""
    omitted = request.omitted
    limit = request.max_tokens or (_SMALL_OUTPUT if "max_tokens" in omitted else _USUAL_OUTPUT)
    messages = _messages(request)
    thinking, output_config = _thinking(request, limit, messages)
    if (strict := StrictSchema.of(request)) and "output_config.format" not in omitted:
        output_config["format"] = {"type": "json_schema", "schema": strict.schema}
    fields = {
        "model": request.model,
        "stream": remote.streams,
        "temperature": request.temperature,
        "stop_sequences": list(request.stop),
        "thinking": thinking,
        "output_config": output_config,
        "tools": [_tool(each) for each in request.tools],
        "system": [{"type": "text", "text": request.system, **_CACHED}],
    }
    # Writing to the cache costs a quarter more, so a request that nothing follows is left out.
    if request.tools or request.stop or len(messages) > 1:
        if remote.is_bedrock or "cache_control" in omitted:  # it needs the mark on a block
            messages[-1]["content"][-1] |= _CACHED
        else:
            fields |= _CACHED
    body = {"max_tokens": limit, **bodies.without_unset(fields, omitted)}
    return bodies.merged(body, remote.body) | {"messages": messages}


def _thinking(request: chat.ChatRequest, limit: int, messages: list[Json]) -> tuple[Json, Json]:
    """Return the `thinking` and the `output_config` that stand for the request's effort."""
    effort = request.reasoning
    if effort in (None, "none"):
        return {"type": "disabled"} if effort else {}, {}
    if not _TAKES_A_BUDGET.search(request.model):
        return {"type": "adaptive"}, {"effort": "low" if effort == "minimal" else effort}
    kinds = {block["type"] for message in messages for block in message["content"]}
    if "tool_use" in kinds and kinds.isdisjoint(_THINKING):
        return {}, {}  # such a model cannot start to think in the middle of its calls
    least = _BUDGETS["minimal"]
    if limit <= least:
        message = f"`{request.model}` cannot think within a `max_output` of {limit}"
        raise UsageError(message, f"raise it above {least}, or leave out `reasoning`")
    budget = min(_BUDGETS.get(str(effort), limit), limit // 2)
    return {"type": "enabled", "budget_tokens": max(budget, least)}, {}


def _tool(tool: chat.NamedSchema) -> Json:
    return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}


def _messages(request: chat.ChatRequest) -> list[Json]:
    """Results, and any text that follows them, make one turn of the user."""

    def role(message: chat.Message) -> str:
        return "assistant" if isinstance(message, chat.AssistantMessage) else "user"

    return [
        {"role": speaker, "content": [block for each in turn for block in _blocks(each)]}
        for speaker, turn in groupby(request.messages, role)
    ]


def _blocks(message: chat.Message) -> list[Json]:
    if isinstance(message, chat.ToolMessage):
        result = {"content": message.text, "is_error": message.failed}
        return [{"type": "tool_result", "tool_use_id": message.call_id, **result}]
    blocks: list[Json] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if isinstance(message, chat.UserMessage):
        for image in message.images:
            source = {"type": "base64", "media_type": image.media_type, "data": image.data}
            blocks.append({"type": "image", "source": source})
        return blocks or [{"type": "text", "text": json.dumps(message.text)}]  # none may be blank
    if message.opaque and is_as_written(message, decode(message.opaque)):
        return list(message.opaque["content"])
    for call in message.calls:
        arguments = json.loads(call.arguments)
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    return blocks or [{"type": "text", "text": json.dumps(message.text)}]


class _Message:
    """Puts a message together from the events of a stream."""

    def __init__(self) -> None:
        self.fields: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)  # by block and field

    def add(self, event: Json) -> str:
        """Take in one event, or a whole message, and return the text that it adds."""
        match event["type"]:
            case "message" | "message_start":
                self.fields = {**event.get("message", event)}
                self._blocks = dict(enumerate(self.fields.get("content") or ()))
            case "content_block_start":
                self._blocks[event["index"]] = {**event["content_block"]}
            case "content_block_delta":
                for key in event["delta"].keys() & _GROWING_FIELDS:
                    self._pieces[event["index"], key].append(piece := event["delta"][key])
                    return "" if key == "signature" else str(piece)
            case "message_delta":
                counts = bodies.without_unset(event.get("usage") or {})
                self.fields |= event["delta"] | {"usage": self.fields.get("usage", {}) | counts}
        return ""

    def whole(self) -> Json:
        for (index, key), pieces in self._pieces.items():
            self._blocks[index][key] = (self._blocks[index].get(key) or "") + "".join(pieces)
        return self.fields | {"content": list(self._blocks.values())}


def decode(message: Json) -> chat.ChatResponse:
    blocks, reason = message["content"], message.get("stop_reason") or ""
    calls = tuple(
        chat.ToolCall(str(each["name"] or ""), _arguments(each), {"id": each["id"]})
        for each in blocks
        if each["type"] == "tool_use"
    )
    finish = classify_finish(reason, has_calls=bool(calls))
    has_thought = finish == "whole" and any(each["type"] in _THINKING for each in blocks)
    usage = message.get("usage")
    explanation = (message.get("stop_details") or {}).get("explanation") or ""
    return chat.ChatResponse(
        text="".join(each["text"] for each in blocks if each["type"] == "text"),
        finish=finish,
        raw_finish=reason,
        reasoning="".join(each["thinking"] for each in blocks if each["type"] == "thinking"),
        calls=calls,
        tokens=_token_counts(usage),
        opaque={"content": _for_input(blocks)} if has_thought else {},
        refusal=explanation if finish == "refused" else "",
        served_by=str(message.get("model") or ""),
        cost=bodies.reported_cost(usage),
        speed=str((usage or {}).get("speed") or ""),
    )


def _arguments(block: Json) -> str:
    return as_text(block.get("partial_json") or block["input"])


def _for_input(blocks: list[Json]) -> list[Json]:
    """Return the blocks as they must be sent back: in their order, and with no blank text."""
    kept = []
    for block in blocks:
        if block["type"] == "tool_use":
            try:
                arguments = json.loads(_arguments(block))
            except (ValueError, RecursionError):
                return []
            kept.append({key: block[key] for key in ("type", "id", "name")} | {"input": arguments})
        elif block["type"] == "text":
            kept += [{"type": "text", "text": block["text"]}] if block["text"].strip() else []
        else:
            kept.append(block)
    return kept


def _token_counts(usage: Any) -> chat.TokenCounts:
    """The API counts what it reads from its cache, or writes to it, apart from the input."""
    fresh = bodies.count_in(usage, "input_tokens")
    if fresh is None:
        return chat.TokenCounts()
    cached = bodies.count_in(usage, "cache_read_input_tokens") or 0
    writes = bodies.count_in(usage, "cache_creation_input_tokens") or 0
    for_an_hour = bodies.count_in(usage.get("cache_creation"), "ephemeral_1h_input_tokens") or 0
    return chat.TokenCounts(
        input=fresh + cached + writes,
        output=bodies.count_in(usage, "output_tokens"),
        cached=cached,
        cache_writes=writes,
        hour_cache_writes=for_an_hour,
    )

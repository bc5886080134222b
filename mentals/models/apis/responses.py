"""OpenAI's Responses API, which Azure serves too. Nothing is stored at the provider."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from mentals.base.text import Json, as_text
from mentals.config.providers import RemoteModel
from mentals.config.tables import ApiName
from mentals.core.events import Emit
from mentals.models import chat
from mentals.models.apis import bodies
from mentals.models.apis.faults import Fault
from mentals.models.apis.finish_reasons import classify_finish
from mentals.models.apis.opaque_data import is_as_written
from mentals.models.apis.openai.client import OpenAiClient
from mentals.models.apis.streams import unless_broken
from mentals.models.apis.strict_schema import StrictSchema

_FEWEST_OUTPUT_TOKENS = 16  # that the API lets a request ask for
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_ITEM_FIELDS = {
    "reasoning": ("type", "id", "summary", "encrypted_content"),
    "message": ("type", "id", "role", "status", "phase", "content"),
    "function_call": ("type", "id", "call_id", "name", "arguments"),
}


class OpenAiResponses(OpenAiClient):
    """The Responses API, as an `Api` for an `Endpoint`."""

    kind: ApiName = "responses"

    async def complete(
        self, request: chat.ChatRequest, on_text: chat.OnText, emit: Emit
    ) -> chat.ChatResponse:
        whole: Any = {}
        items = []  # some gateways leave them out of the last event
        async with self.post("/responses", encode(request, self.remote)) as events:
            async for event in events:
                with bodies.expecting("one of the Responses API", event):
                    kind = event.get("type", "")
                    if not events.is_streamed:
                        whole = event | {"output": event["output"]}
                    elif kind in _LAST_EVENTS:
                        whole = {**event["response"]}
                    elif kind == "response.output_item.done":
                        items.append(event["item"])
                    elif kind.endswith(".delta") and isinstance(event["delta"], str):
                        on_text(event["delta"])
        with bodies.expecting("one of the Responses API", whole):
            response = decode(whole | {"output": whole.get("output") or items})
        if strict := StrictSchema.of(request):
            response = replace(response, text=strict.restored(response.text))
        return unless_broken(response, events.is_streamed)

    def refused_parameter(self, fault: Fault, request: chat.ChatRequest) -> str | None:
        body = encode(request, self.remote)
        if "text" in body and any(map(fault.refuses, ("text.format", "text.format.schema"))):
            return "text.format"
        optional = ("temperature", "stream", "include")
        return next((name for name in optional if name in body and fault.refuses(name)), None)


def encode(request: chat.ChatRequest, remote: RemoteModel) -> Json:
    limit = request.max_tokens
    fields = {
        "model": request.model,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "stream": remote.streams,
        "instructions": request.system,
        "tools": [_tool(each) for each in request.tools],
        "text": _text_format(request),
        "temperature": request.temperature,
        "reasoning": request.reasoning and {"effort": request.reasoning},
        "max_output_tokens": limit and max(limit, _FEWEST_OUTPUT_TOKENS),
        "input": [item for message in request.messages for item in _items(message)],
    }
    return bodies.merged(bodies.without_unset(fields, request.omitted), remote.body)


def _tool(tool: chat.NamedSchema) -> Json:
    """A strict tool, which is the API's default, could have no optional argument."""
    about = {"name": tool.name, "description": tool.description}
    return {"type": "function", **about, "parameters": tool.schema, "strict": False}


def _text_format(request: chat.ChatRequest) -> Json | None:
    if request.schema is None or "text.format" in request.omitted:
        return None
    strict = StrictSchema.of(request)
    schema = strict.schema if strict else request.schema.schema
    form = {"name": request.schema.name, "schema": schema, "strict": bool(strict)}
    return {"format": {"type": "json_schema", **form}}


def _items(message: chat.Message) -> Iterator[Json]:
    match message:
        case chat.ToolMessage():
            call_id = message.call_id
            yield {"type": "function_call_output", "call_id": call_id, "output": message.text}
        case chat.UserMessage(images=()):
            yield {"role": "user", "content": message.text}
        case chat.UserMessage():
            urls = map(bodies.data_url, message.images)
            images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
            text = {"type": "input_text", "text": message.text}
            yield {"role": "user", "content": [text, *images]}
        case chat.AssistantMessage() if message.opaque and _is_whole(message):
            yield from message.opaque["output"]
        case chat.AssistantMessage():
            if message.text:
                yield {"role": "assistant", "content": message.text}
            for call in message.calls:
                function = {"name": call.name, "arguments": call.arguments}
                yield {"type": "function_call", "call_id": call.id, **function}


def _is_whole(message: chat.AssistantMessage) -> bool:
    """The API takes reasoning back only with the very items that followed it."""
    return is_as_written(message, decode(message.opaque))


def decode(response: Json) -> chat.ChatResponse:
    """Read a whole response. Raises Fault if it is that of a failure."""
    if response.get("error"):
        raise Fault(response)
    output = response["output"]
    calls = tuple(
        chat.ToolCall(str(each["name"] or ""), as_text(each["arguments"]), {"id": each["call_id"]})
        for each in output
        if each["type"] == "function_call"
    )
    messages = [each for each in output if each["type"] == "message"]
    answers = [each for each in messages if calls or each.get("phase") != "commentary"]
    reason = (response.get("incomplete_details") or {}).get("reason") or response.get("status", "")
    if reason == "completed" and messages and not answers:
        reason = "commentary"  # what it said on the way is no answer
    refusal = " ".join(_texts(messages, "refusal")).strip()
    thoughts = [each for each in output if each["type"] == "reasoning"]
    usage = response.get("usage")
    return chat.ChatResponse(
        text="\n\n".join(filter(None, _texts(answers or messages, "text"))),
        finish="broken" if reason == "failed" else classify_finish(reason),
        raw_finish=reason,
        reasoning="\n\n".join([*_texts(thoughts, "text"), *_texts(thoughts, "text", "summary")]),
        calls=calls,
        tokens=_token_counts(usage),
        opaque=_opaque(output),
        refusal=refusal,
        served_by=str(response.get("model") or ""),
        cost=bodies.reported_cost(usage),
        service_tier=str(response.get("service_tier") or ""),
    )


def _texts(items: list[Json], key: str, within: str = "content") -> list[str]:
    return ["".join(part.get(key, "") for part in item.get(within) or ()) for item in items]


def _opaque(output: list[Json]) -> Json:
    """Keep the items if they hold more than text and calls. A bare id refers to nothing stored."""
    thoughts = [each for each in output if each["type"] == "reasoning"]
    has_more = thoughts or any(each.get("phase") for each in output)
    if not has_more or not all(each.get("encrypted_content") for each in thoughts):
        return {}
    return {"output": [_for_input(each) for each in output if each["type"] in _ITEM_FIELDS]}


def _for_input(item: Json) -> Json:
    kept = {key: item[key] for key in _ITEM_FIELDS[item["type"]] if item.get(key) is not None}
    if item["type"] == "message":
        (text,) = _texts([item], "text")
        kept["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    return kept


def _token_counts(usage: object) -> chat.TokenCounts:
    details = usage.get("input_tokens_details") if isinstance(usage, dict) else None
    return chat.TokenCounts(
        input=bodies.count_in(usage, "input_tokens"),
        output=bodies.count_in(usage, "output_tokens"),
        cached=bodies.count_in(details, "cached_tokens") or 0,
        cache_writes=bodies.count_in(details, "cache_write_tokens") or 0,
    )

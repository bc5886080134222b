"""Encode a `ChatRequest` as the body of a request to `/chat/completions`."""

from collections.abc import Iterator

from mentals.base.text import Json
from mentals.config.providers import RemoteModel
from mentals.models import chat
from mentals.models.apis.bodies import data_url, merged, without_unset
from mentals.models.apis.faults import Fault
from mentals.models.apis.strict_schema import StrictSchema

# A request works without any of these, since replies are cut and checked on our side.
_OPTIONAL = ("stop", "temperature", "stream_options", "stream", "response_format", "max_tokens")
_USER_AFTER_TOOL = "a user turn after a result"  # Mistral's models refuse it, wherever they run
_UNSIGNED_CALLS = "calls without a signature"  # Gemini refuses them, unless they have this mark:
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def encode(request: chat.ChatRequest, remote: RemoteModel) -> Json:
    omitted = request.omitted | ({_USER_AFTER_TOOL} if remote.provider == "mistral" else set())
    streams = remote.streams and "stream" not in omitted
    # OpenAI's reasoning models know the limit only by its newer name.
    limit = "max_completion_tokens" if "max_tokens" in omitted else "max_tokens"
    fields = {
        "model": request.model,
        "messages": list(_messages(request, omitted)),
        "tools": [function_tool(each) for each in request.tools],
        "response_format": _response_format(request, remote),
        "stop": list(request.stop),
        "temperature": request.temperature,
        "stream": streams or None,
        "stream_options": {"include_usage": True} if streams else None,
        limit: request.max_tokens,
    }
    if request.reasoning and remote.provider == "openrouter":
        fields["reasoning"] = {"effort": request.reasoning}
    else:
        fields["reasoning_effort"] = request.reasoning
    return merged(without_unset(fields | request.server_options, omitted), remote.body)


def refused_parameter(fault: Fault, body: Json) -> str | None:
    if fault.is_bad_request and "role 'user' after role 'tool'" in fault.message:
        return _USER_AFTER_TOOL
    if fault.is_bad_request and "missing a thought_signature" in fault.message:
        return _UNSIGNED_CALLS
    if "response_format" in body and fault.refuses("json_schema"):
        return "response_format"
    return next((name for name in _OPTIONAL if name in body and fault.refuses(name)), None)


def strict_schema(request: chat.ChatRequest, remote: RemoteModel) -> StrictSchema | None:
    """Other servers than the hosted ones enforce a schema as it is written, or not at all."""
    return StrictSchema.of(request) if remote.is_hosted and not request.tools else None


def _response_format(request: chat.ChatRequest, remote: RemoteModel) -> Json | None:
    # Beside tools, many servers refuse a schema, and others let it rule out every call.
    if request.schema is None or request.tools:
        return None
    form = {"name": request.schema.name, "schema": request.schema.schema}
    if strict := strict_schema(request, remote):
        return {
            "type": "json_schema",
            "json_schema": form | {"schema": strict.schema, "strict": True},
        }
    return {"type": "json_schema", "json_schema": form}


def function_tool(tool: chat.NamedSchema) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _messages(request: chat.ChatRequest, omitted: frozenset[str]) -> Iterator[Json]:
    yield {"role": "system", "content": request.system}
    previous = None
    for message in request.messages:
        match message:
            case chat.ToolMessage():
                yield {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
            case chat.AssistantMessage():
                yield _assistant_message(message, marks_calls=_UNSIGNED_CALLS in omitted)
            case chat.UserMessage():
                if isinstance(previous, chat.ToolMessage) and _USER_AFTER_TOOL in omitted:
                    yield {"role": "assistant", "content": "I have the results."}
                yield _user_message(message)
        previous = message


def _user_message(message: chat.UserMessage) -> Json:
    if not message.images:
        return {"role": "user", "content": message.text}
    images = [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images]
    return {"role": "user", "content": [{"type": "text", "text": message.text}, *images]}


def _assistant_message(message: chat.AssistantMessage, marks_calls: bool) -> Json:
    if not message.calls:
        return {"role": "assistant", "content": message.text}
    calls = []
    for call in message.calls:
        function = {"name": call.name, "arguments": call.arguments}
        calls.append({**call.opaque, "type": "function", "function": function})
    if marks_calls:
        calls[0].setdefault("extra_content", _NO_SIGNATURE)
    encoded = {"role": "assistant", "content": message.text or None, "tool_calls": calls}
    return encoded | message.opaque

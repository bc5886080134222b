"""Encode a `ChatRequest` as the body of a request to `/chat/completions`."""

from mentals.base.text import Json
from mentals.models import chat
from mentals.models.apis.openai import PROVIDER
from mentals.models.apis.openai.response import text_in

# A request works without any of these, since replies are cut and checked on our side.
OPTIONAL = ("stop", "temperature", "stream_options", "stream", "response_format", "max_tokens")


def encode(request: chat.ChatRequest, streams: bool = True) -> Json:
    system = {"role": "system", "content": request.system}
    body: Json = {"model": request.model, "messages": [system, *map(_message, request.messages)]}
    if request.tools:
        body["tools"] = [_tool(each) for each in request.tools]
    if request.schema:
        form = {"name": request.schema.name, "schema": request.schema.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": form}
    if request.stop:
        body["stop"] = list(request.stop)
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if streams and "stream" not in request.omitted:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.max_tokens:
        body["max_tokens"] = request.max_tokens
    body |= request.server_options
    return {key: value for key, value in body.items() if key not in request.omitted}


def _tool(tool: chat.NamedSchema) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _message(message: chat.Message) -> Json:
    match message:
        case chat.ToolMessage():
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        case chat.AssistantMessage():
            return _assistant_message(message)
        case chat.UserMessage(images=()):
            return {"role": "user", "content": message.text}
    urls = (f"data:{image.media_type};base64,{image.data}" for image in message.images)
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": "user", "content": [{"type": "text", "text": message.text}, *images]}


def _assistant_message(message: chat.AssistantMessage) -> Json:
    if not message.calls:
        return {"role": "assistant", "content": message.text}
    is_ours = message.provider == PROVIDER
    calls = []
    for call in message.calls:
        opaque = call.opaque if is_ours else {"id": call.opaque["id"]}
        function = {"name": call.name, "arguments": call.arguments}
        calls.append({**opaque, "type": "function", "function": function})
    encoded = {"role": "assistant", "content": message.text or None, "tool_calls": calls}
    return encoded | message.opaque if is_ours else encoded


def split_for_reading(body: Json) -> tuple[list[tuple[str, list[str]]], Json]:
    """Return the speaker and the texts of each message in a body, and the rest of the body."""
    messages = []
    for message in body["messages"]:
        functions = [call["function"] for call in message.get("tool_calls", ())]
        texts = [text_in(message["content"]), *(f"{f['name']} {f['arguments']}" for f in functions)]
        messages.append((message["role"], [text for text in texts if text]))
    return messages, {key: value for key, value in body.items() if key != "messages"}

"""Write replies as the native APIs do, and check requests against their SDKs' own types."""

import json
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module

from scripted import Endpoint, Raw, stream

_PARAMETERS = {
    "/responses": "openai.types.responses.response_create_params:ResponseCreateParams",
    "/messages": "anthropic.types.message_create_params:MessageCreateParams",
}


@dataclass
class Said:
    """A reply in no API's form. Its `calls` are pairs of a name and the arguments."""

    text: str = ""
    calls: list = field(default_factory=list)
    thought: str = ""
    is_cut: bool = False
    fresh: int = 100  # tokens, like the next three
    cached: int = 0
    cache_writes: int = 0
    output: int = 10


def calling(name, thought="", text="", **arguments):
    return Said(text, [(name, arguments)], thought)


class NativeEndpoint(Endpoint):
    """Its script may also hold a `Said`, which is written for the API that has been asked."""

    def __init__(self):
        super().__init__()
        self.shown = {
            "capabilities": ["completion", "tools"],
            "model_info": {"general.architecture": "a", "a.context_length": 32768},
        }

    def aside(self, path, request):
        if not path.endswith("/api/show"):
            return super().aside(path, request)
        return self.shown if isinstance(self.shown, Raw) else Raw(self.shown)

    def fault_in(self, path, request):
        if path.endswith("/api/chat"):
            from ollama._types import ChatRequest

            ChatRequest.model_validate(request)
        route = next(filter(path.endswith, _PARAMETERS), None)
        if route is None:
            return None if "/model/" in path else super().fault_in(path, request)
        # Anthropic's SDK no longer lists it, though older models take it.
        checked = {k: v for k, v in request.items() if (route, k) != ("/messages", "temperature")}
        error = next(_validator(route, bool(request.get("stream"))).iter_errors(checked), None)
        return f"{error.json_path}: {error.message}" if error else _unanswered_calls(request)

    def written(self, path, request, reply):
        reply = Said(reply) if isinstance(reply, str) and "/completions" not in path else reply
        if not isinstance(reply, Said):
            return super().written(path, request, reply)
        number = len(self.requests)
        if path.endswith("/api/chat"):
            return _from_ollama(reply, request["stream"])
        if path.endswith("/responses"):
            whole = response(reply, number)
            return stream(*response_events(whole)) if request.get("stream") else Raw(whole)
        whole = message(reply, number)
        return stream(*message_events(whole)) if request.get("stream") else Raw(whole)


@cache
def _validator(route, streams):
    """The SDK's types allow unknown keys at run time, which the providers do not."""
    from jsonschema import Draft202012Validator
    from pydantic import TypeAdapter

    module, name = _PARAMETERS[route].split(":")
    kind = getattr(import_module(module), name + ("Streaming" if streams else "NonStreaming"))
    schema = TypeAdapter(kind).json_schema()
    for each in (schema, *schema["$defs"].values()):
        if "properties" in each:
            each.setdefault("additionalProperties", False)
    return Draft202012Validator(schema)


def _unanswered_calls(request):
    parts = request.get("input") or [part for m in request["messages"] for part in m["content"]]
    kinds = [
        (p.get("type"), p.get("call_id") or p.get("tool_use_id") or p.get("id")) for p in parts
    ]
    asked = [id for kind, id in kinds if kind in ("function_call", "tool_use")]
    answered = [id for kind, id in kinds if kind in ("function_call_output", "tool_result")]
    return None if asked == answered else f"calls {asked} have the results {answered}"


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def response(said, number=1):
    output = []
    if said.thought:
        sealed = {"summary": [], "encrypted_content": f"sealed {said.thought}"}
        output.append({"type": "reasoning", "id": f"rs_{number}", **sealed})
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": [], "logprobs": []}]
        about = {"id": f"msg_{number}", "role": "assistant", "status": "completed"}
        output.append({"type": "message", **about, "content": content})
    for index, (name, arguments) in enumerate(said.calls):
        ids = {"id": f"fc_{number}_{index}", "call_id": f"call_{number}_{index}"}
        function = {"name": name, "arguments": json.dumps(arguments), "status": "completed"}
        output.append({"type": "function_call", **ids, **function})
    usage = {
        "input_tokens": said.fresh + said.cached + said.cache_writes,
        "input_tokens_details": {"cached_tokens": said.cached},
        "output_tokens": said.output,
    }
    return {
        "status": "incomplete" if said.is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if said.is_cut else None,
        "error": None,
        "output": output,
        "usage": usage,
    }


def response_events(whole):
    yield {"type": "response.created", "response": {"status": "in_progress", "output": []}}
    for item in whole["output"]:
        for part in item.get("content", ()):
            for piece in _halves(part.get("text", "")):
                yield {"type": "response.output_text.delta", "delta": piece}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}


def message(said, number=1):
    content = []
    if said.thought:
        signature = f"sealed {said.thought}"
        content.append({"type": "thinking", "thinking": said.thought, "signature": signature})
    if said.text:
        content.append({"type": "text", "text": said.text})
    for index, (name, arguments) in enumerate(said.calls):
        id = f"toolu_{number}_{index}"
        content.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
    usage = {
        "input_tokens": said.fresh,
        "cache_read_input_tokens": said.cached,
        "cache_creation_input_tokens": said.cache_writes,
        "output_tokens": said.output,
    }
    reason = "max_tokens" if said.is_cut else "tool_use" if said.calls else "end_turn"
    return {"type": "message", "content": content, "stop_reason": reason, "usage": usage}


def message_events(whole):
    usage = whole["usage"]
    begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | begun}
    yield {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        texts = {key: block[key] for key in ("text", "thinking", "signature") if key in block}
        empty = block | dict.fromkeys(texts, "")
        if "input" in block:
            empty["input"] = {}
            texts["partial_json"] = json.dumps(block["input"]) if block["input"] else ""
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for key, text in texts.items():
            for piece in _halves(text):
                yield {"type": "content_block_delta", "index": index, "delta": {key: piece}}
        yield {"type": "content_block_stop", "index": index}
    counts = {"input_tokens": None, "output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": counts}
    yield {"type": "message_stop"}


def _from_ollama(said, streams):
    calls = [{"function": {"name": name, "arguments": given}} for name, given in said.calls]
    first, rest = _halves(said.text) if streams else ("", said.text)
    last = {
        "message": {"content": rest, "thinking": said.thought, "tool_calls": calls},
        "done": True,
        "done_reason": "length" if said.is_cut else "stop",
        "prompt_eval_count": said.fresh + said.cached + said.cache_writes,
        "eval_count": said.output,
    }
    chunks = [{"message": {"content": first}, "done": False}, last] if streams else [last]
    return Raw("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in chunks))

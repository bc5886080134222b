"""In the `tools` protocol, calls travel through the provider's own function calling."""

import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from mentals.base.signatures import Signature
from mentals.base.text import Json
from mentals.core.ports import Request
from mentals.core.turns import Call, Flaw, Prompt, Reply, Result
from mentals.lang.output import Output
from mentals.models import chat, wording
from mentals.models.protocols.calls import arguments_schema, read_calls, read_native_calls
from mentals.models.protocols.json_scanner import json_values
from mentals.models.protocols.markers import without_final_return
from mentals.models.protocols.messages import system_prompt, user_message
from mentals.models.protocols.reading import plain_reply
from mentals.models.protocols.repeats import with_repeats_marked
from mentals.models.protocols.thinking import without_thinking
from mentals.models.protocols.typed_answers import constraint, typed_reply

_TAG = "<tool_call>"
_REMINDER = "Go on: call a function, or give the final answer."


def write(request: Request) -> chat.ChatRequest:
    messages: list[chat.Message] = []
    for at, turn in enumerate(with_repeats_marked(request).turns):
        if isinstance(turn, Prompt):
            messages.extend(_prompt_messages(turn, at))
        else:
            messages.append(_reply_message(turn, at))
    tools = tuple(
        chat.NamedSchema(_wire_name(each.name), _parameters(each), each.description)
        for each in request.callables
    )
    output = _constrained_output(request)
    schema = constraint(output) if output else None
    return chat.ChatRequest(system_prompt("tools", request), tuple(messages), tools, schema)


def _parameters(tool: Signature) -> Json:
    renamed = tuple(each._replace(name=_wire_key(each.name)) for each in tool.parameters)
    schema: Json = _with_items(arguments_schema(tool._replace(parameters=renamed)))
    return schema


def _wire_key(name: str) -> str:
    """Anthropic refuses the whole request for one parameter with a name such as `$filter`."""
    return name if re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) else _wire_name(name)


def _constrained_output(request: Request) -> Output | None:
    """Any other type may allow an object, which could not be told from one that wraps it."""
    return request.output if request.output and request.output.is_structured else None


def _with_items(node: Any) -> Any:
    """Say that a list may hold anything where its schema is silent, or OpenAI refuses it."""
    if isinstance(node, list):
        return list(map(_with_items, node))
    if not isinstance(node, dict):
        return node
    kind = node.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    inner = {key: _with_items(value) for key, value in node.items()}
    return inner | {"items": inner.get("items", {})} if is_array else inner


def _opaque_with_id(call: Call, turn: int, index: int) -> Json:
    """Make up an id for a call without one, which a thread may hold from another protocol."""
    return {"id": f"t{turn:05x}{index:03x}"} | call.opaque


def _wire_name(name: str) -> str:
    """Return a short ASCII name, as providers demand, for a name in any script."""
    if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        return name
    return f"f{zlib.crc32(name.encode()):08x}_{re.sub(r'[^A-Za-z0-9_]', '', name)[:50]}"


def _prompt_messages(prompt: Prompt, at: int) -> Iterator[chat.Message]:
    rest = []
    for index, part in enumerate(prompt.parts):
        if isinstance(part, Result):
            call_id = _opaque_with_id(part.call, at - 1, index)["id"]
            failed = part.failed or part.flaw is not None
            yield chat.ToolMessage(wording.result_text(part), call_id, failed)
        else:
            rest.append(wording.part_text(part, prompt))
    if len(rest) == len(prompt.parts):
        text = wording.joined(*rest, _REMINDER if wording.needs_reminder(prompt) else "")
        yield user_message(text, prompt)
    elif rest or any(isinstance(part, Result) and part.images for part in prompt.parts):
        # A tool's message cannot hold an image.
        yield user_message(wording.joined(*rest) or "The images of those results:", prompt)


def _reply_message(reply: Reply, at: int) -> chat.AssistantMessage:
    if not reply.calls:
        return chat.AssistantMessage(reply.text.strip() or wording.NOTHING)
    calls = []
    for index, call in enumerate(reply.calls):
        arguments = json.dumps(
            {_wire_key(k): v for k, v in call.arguments.items()}, ensure_ascii=False
        )
        calls.append(
            chat.ToolCall(_wire_name(call.name), arguments, _opaque_with_id(call, at, index))
        )
    return chat.AssistantMessage(reply.text.strip(), tuple(calls), reply.opaque, reply.provider)


def read(response: chat.ChatResponse, request: Request) -> Reply:
    text = without_thinking(response)
    calls = read_native_calls(response)
    if not calls and request.callables and text.lstrip().startswith(_TAG):
        calls = _tagged_calls(text, request)
        text = text if isinstance(calls, Flaw) else ""
    elif not calls and response.finish == "rejected_call":
        calls = read_calls(text, request.callables)
        text = text if isinstance(calls, Flaw) else ""
    if isinstance(calls, Flaw):
        return Reply(wording.joined(text, *(call.arguments for call in response.calls)), flaw=calls)
    if not calls:
        text, output = without_final_return(text), _constrained_output(request)
        reply = typed_reply(text, output) if output else plain_reply(text)
        return replace(reply, provider=response.provider)
    calls = tuple(_identified(call, index, request) for index, call in enumerate(calls))
    return Reply(text, calls, opaque=response.opaque, provider=response.provider, shows_calls=False)


def _tagged_calls(text: str, request: Request) -> tuple[Call, ...] | Flaw:
    """Read the calls that some templates leave in the text, each in a <tool_call> tag."""
    values = []
    at = 0
    for value in json_values(text):
        if text[at : value.start].replace("</tool_call>", "").strip() != _TAG:
            break
        values.append(text[value.start : value.end])
        at = value.end
    return read_calls(f"[{','.join(values)}]", request.callables)


def _identified(call: Call, index: int, request: Request) -> Call:
    """Give the call the name that the agent knows, and an id even if the server gave none."""
    names = {_wire_name(each.name): each.name for each in request.callables}
    invented = f"c{zlib.crc32(repr((request.path, index)).encode()):08x}"
    keys = {_wire_key(p.name): p.name for each in request.callables for p in each.parameters}
    arguments = {keys.get(key, key): value for key, value in call.arguments.items()}
    return Call(names.get(call.name, call.name), arguments, {"id": invented} | call.opaque)

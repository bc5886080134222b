"""The `tools` protocol: the provider's own function calling."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from mentals.core.ports import Request
from mentals.core.turns import Call, Flaw, Prompt, Reply, Result, Turn
from mentals.models.completion import Completion, Json
from mentals.models.protocols import wording
from mentals.models.protocols.calls import arguments_schema, read_calls, read_native_calls
from mentals.models.protocols.markers import without_final_return
from mentals.models.protocols.scan import json_values
from mentals.models.protocols.thinking import without_thinking

_TAG = "<tool_call>"
_REMINDER = "Go on: call a function, or give the final answer."


def write(request: Request) -> Json:
    messages = [wording.system_message("tools", request)]
    for turn in _with_ids(request.turns):
        messages += _prompt_messages(turn) if isinstance(turn, Prompt) else [_reply_message(turn)]
    tools = [
        {
            "type": "function",
            "function": {
                "name": _wire_name(each.name),
                "description": each.description,
                "parameters": arguments_schema(each),
            },
        }
        for each in request.callables
    ]
    return {"messages": messages, "tools": tools} if tools else {"messages": messages}


def _with_ids(turns: Sequence[Turn]) -> Iterator[Turn]:
    """A thread may hold calls that were made in another protocol, and so have no id."""

    def identified(call: Call, turn: int, index: int) -> Call:
        return replace(call, opaque={"id": f"t{turn:05x}{index:03x}"} | call.opaque)

    for at, turn in enumerate(turns):
        if isinstance(turn, Reply):
            calls = (identified(call, at, index) for index, call in enumerate(turn.calls))
            yield replace(turn, calls=tuple(calls))
        else:
            parts = (
                replace(part, call=identified(part.call, at - 1, index))
                if isinstance(part, Result)
                else part
                for index, part in enumerate(turn.parts)
            )
            yield Prompt(tuple(parts))


def _wire_name(name: str) -> str:
    """Providers take only short ASCII names, where an instruction may have any script."""
    if re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        return name
    return f"f{zlib.crc32(name.encode()):08x}_{re.sub(r'[^A-Za-z0-9_]', '', name)[:50]}"


def _prompt_messages(prompt: Prompt) -> Iterator[Json]:
    rest = []
    for part in prompt.parts:
        if isinstance(part, Result):
            id = part.call.opaque["id"]
            yield {"role": "tool", "tool_call_id": id, "content": wording.result_text(part)}
        else:
            rest.append(wording.part_text(part, prompt))
    if len(rest) == len(prompt.parts):
        text = wording.joined(*rest, _REMINDER if wording.needs_reminder(prompt) else "")
        yield wording.user_message(text, prompt)
    elif rest or any(isinstance(part, Result) and part.images for part in prompt.parts):
        # A tool's message cannot hold an image.
        yield wording.user_message(wording.joined(*rest) or "The images of those results:", prompt)


def _reply_message(reply: Reply) -> Json:
    if not reply.calls:
        return {"role": "assistant", "content": reply.text.strip() or wording.NOTHING}
    calls = [
        {
            **call.opaque,
            "type": "function",
            "function": {
                "name": _wire_name(call.name),
                "arguments": json.dumps(call.arguments, ensure_ascii=False),
            },
        }
        for call in reply.calls
    ]
    text = reply.text.strip() or None
    return {"role": "assistant", "content": text, "tool_calls": calls, **reply.opaque}


def read(completion: Completion, request: Request) -> Reply:
    text = without_thinking(completion)
    calls = read_native_calls(completion)
    if not calls and request.callables and text.lstrip().startswith(_TAG):
        calls = _tagged_calls(text, request)
        text = text if isinstance(calls, Flaw) else ""
    elif not calls and completion.ending == "rejected_call":
        calls = read_calls(text, request.callables)
        text = text if isinstance(calls, Flaw) else ""
    if isinstance(calls, Flaw):
        attempts = (each["function"]["arguments"] for each in completion.tool_calls)
        return Reply(wording.joined(text, *attempts), flaw=calls)
    if calls:
        calls = tuple(_identified(call, index, request) for index, call in enumerate(calls))
        return Reply(text, calls, opaque=completion.opaque)
    return wording.plain_reply(without_final_return(text))


def _tagged_calls(text: str, request: Request) -> tuple[Call, ...] | Flaw:
    """With some templates a server leaves the calls in the text, each in a <tool_call> tag."""
    values, at = [], 0
    for value in json_values(text):
        if text[at : value.start].replace("</tool_call>", "").strip() != _TAG:
            break
        values.append(text[value.start : value.end])
        at = value.end
    return read_calls(f"[{','.join(values)}]", request.callables)


def _identified(call: Call, index: int, request: Request) -> Call:
    """With the name that the agent knows, and an id even where the server gave none."""
    names = {_wire_name(each.name): each.name for each in request.callables}
    invented = f"c{zlib.crc32(repr((request.path, index)).encode()):08x}"
    return replace(
        call, name=names.get(call.name, call.name), opaque={"id": invented} | call.opaque
    )

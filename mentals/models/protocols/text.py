"""In the `text` protocol, a reply is a JSON object and <<CALL>>, or an answer and <<RETURN>>."""

import re
from collections.abc import Container, Sequence

from mentals.base.signatures import Signature
from mentals.base.text import strip_answer
from mentals.core.ports import Request
from mentals.core.turns import Flaw, Input, Prompt, Reply
from mentals.lang.names import fold
from mentals.models import wording
from mentals.models.chat import ChatRequest, ChatResponse
from mentals.models.parts import parts_of
from mentals.models.protocols.calls import as_object, is_nested, read_calls, read_native_calls
from mentals.models.protocols.json_scanner import JsonSpan, load_json
from mentals.models.protocols.markers import CALL, RETURN, find_marker
from mentals.models.protocols.messages import system_prompt, text_messages
from mentals.models.protocols.quoting import ends_in_a_block
from mentals.models.protocols.repeats import with_repeats_marked
from mentals.models.protocols.thinking import values_to_act_on, without_thinking

_NAME = re.compile(r"""["']?\bname["']?\s*:\s*["']([^"'\n]*)""")
_CLOSING = re.compile(r"\s{0,200}(?:```|</tool_call>)")
_END_OF_LINE = re.compile(rf"[ \t\r,.;]*(?:\n|$|```|</tool_call>|{CALL}|{RETURN})")
_END_OF_A_CALL = ("}", "]", "```", "</tool_call>")
_OPENING_SIGNS = tuple("([{<=+,:;/|\\-*_#“‘«「")
_OPENING = re.compile(
    r"""(?:^|[\s(\[{=,:])(?:[rbfu]{0,2}["']+|`{1,2})\Z"""  # of a quotation
    r"|<\w+>\Z|\.[*+]\?\Z"  # of an element, or a pattern's wildcard
)


def write(request: Request) -> ChatRequest:
    callables = "\n".join(map(_describe, request.callables)) or wording.NOTHING
    names = ", ".join(each.name for each in request.callables)
    how_to_call = f"To call one of {names}, write its JSON object, then {CALL}. " if names else ""
    reminder = f"Go on. {how_to_call}To finish, write the whole answer, then {RETURN}."

    def word(prompt: Prompt) -> str:
        text = wording.prompt_text(prompt)
        return wording.joined(text, reminder) if wording.needs_reminder(prompt) else text

    # What the model has just said may be an answer that the stop sequence cut.
    stop = () if _said_before(request) else (CALL,)
    system = system_prompt("mentals", request, callables)
    return ChatRequest(system, text_messages(with_repeats_marked(request), word), stop=stop)


def _describe(signature: Signature) -> str:
    arguments = {
        each.name: each.description + ("" if each.required else " (optional)")
        for each in signature.parameters
    }
    example = as_object(signature.name, arguments, is_nested(signature))
    return f"- {signature.name}: {signature.description}\n  {example}"


def read(response: ChatResponse, request: Request) -> Reply:
    text = without_thinking(response)
    if response.calls:  # some models call natively though no tools were sent
        return _from_native(text, response)

    marker = find_marker(text)
    values = [each for each in values_to_act_on(text) if not marker or each.start < marker.start()]
    returns = marker is not None and marker[0] == RETURN
    known = {fold(each.name) for each in request.callables}
    if not returns:
        known.add(fold(request.instruction))

    if value := _choose_call(text, values, known, returns):
        return _call_reply(text, value, request)
    if marker is None:
        return Reply(text, flaw=None if text.strip() else Flaw("empty"))
    if returns:  # a model that forgot the marker, and is reminded, often sends it alone
        answer = strip_answer(text[: marker.start()]) or _said_before(request)
        return Reply(text[: marker.end()], answer=answer)
    flaw = Flaw("unreadable", f'no JSON object with a "name" stands before {CALL}')
    return Reply(text[: marker.end()], flaw=flaw)


def may_have_stopped_early(response: ChatResponse, reply: Reply, request: Request) -> bool:
    """Return whether the stop sequence may have ended the reply at a <<CALL>> that was text.

    Servers leave the sequence out, and report the same finish reason as for a natural end.
    """
    if response.finish != "whole":
        return False
    if reply.flaw:
        return reply.flaw.kind in ("empty", "cut_off")
    text = without_thinking(response)
    if reply.calls:  # an answer's own JSON can look like a call of something unknown
        known = {fold(request.instruction), *(fold(each.name) for each in request.callables)}
        is_meant = any(fold(call.name) in known for call in reply.calls) or response.calls
        return not (is_meant or CALL in text or text.rstrip().endswith(_END_OF_A_CALL))
    if reply.answer is None:
        return ends_in_a_block(text) or _ends_abruptly(text)
    if text == reply.text:
        return False
    return ends_in_a_block(text) or (_ends_abruptly(text) and not text.endswith("\n"))


def _ends_abruptly(text: str) -> bool:
    line = text.rpartition("\n")[2]
    if not line or line[-1].isspace() or line.endswith(_OPENING_SIGNS):
        return True
    return bool(_OPENING.search(line[-10:])) or line.count('"') % 2 == 1


def text_after_answer(response: ChatResponse, reply: Reply) -> str:
    """Return the text that followed the answer's <<RETURN>>, if it says anything."""
    rest = without_thinking(response)[len(reply.text) :]
    return rest.strip() if rest.replace(RETURN, "").strip("`. \t\r\n") else ""


def _choose_call(
    text: str, values: Sequence[JsonSpan], known: Container[str], returns: bool
) -> JsonSpan | None:
    """Return the first call that ends its line. One within a sentence is only spoken of."""
    standing: list[JsonSpan] = []
    is_call = False
    for value in reversed(values):  # an object that runs straight into a call is one too
        runs_into_call = is_call and not text[value.end : standing[-1].start].strip(", ")
        ends_line = value.kind != "json" or _END_OF_LINE.match(text, value.end) is not None
        is_call = ends_line or runs_into_call
        if is_call:
            standing.append(value)
    named = [(value, _names(text, value)) for value in reversed(standing)]
    for value, names in named:
        if any(name in known for name in names):
            return value
    # A call may be cut off before its name.
    others = [value for value, names in named if names or value.kind == "cut"]
    return others[-1] if others and not returns else None


def _names(text: str, value: JsonSpan) -> list[str]:
    """Return the names that a value calls, or just the first if it is not valid JSON."""
    source = text[value.start : value.end]
    try:
        loaded = load_json(source)
    except ValueError:
        match = _NAME.search(source)
        return [fold(match[1])] if match else []
    objects = loaded if isinstance(loaded, list) else [loaded]
    names = (each.get("name") for each in objects if isinstance(each, dict))
    return [fold(name.strip()) for name in names if isinstance(name, str)]


def _call_reply(text: str, value: JsonSpan, request: Request) -> Reply:
    if value.kind == "cut":
        return Reply(text, flaw=Flaw("cut_off"))
    closing = _CLOSING.match(text, value.end)
    kept = f"{text[: closing.end() if closing else value.end]}\n{CALL}"
    calls = read_calls(text[value.start : value.end], request.callables)
    return Reply(kept, flaw=calls) if isinstance(calls, Flaw) else Reply(kept, calls)


def _from_native(text: str, response: ChatResponse) -> Reply:
    calls = read_native_calls(response)
    if isinstance(calls, Flaw):
        return Reply(text, flaw=calls)
    objects = ", ".join(as_object(call.name, call.arguments, nested=True) for call in calls)
    text = wording.joined(text, f"[{objects}]\n{CALL}")
    return Reply(text, calls, provider=response.provider, shows_calls=True)


def _said_before(request: Request) -> str:
    """Return the text of the reply before this request, unless it was a call or was unusable."""
    match request.turns:
        case (*_, Reply(calls=(), flaw=None) as before, prompt) if not parts_of([prompt], Input):
            return strip_answer(before.text)
    return ""

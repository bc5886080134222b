"""In the `schema` protocol, for small models, decoding is constrained to calls or the finish."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from mentals.base.signatures import Parameter, Signature
from mentals.base.text import Json, as_text, strip_answer
from mentals.core.ports import Request
from mentals.core.turns import Flaw, Keywords, Reply
from mentals.lang.names import fold
from mentals.lang.output import embeddable_schema
from mentals.models.chat import ChatRequest, ChatResponse, NamedSchema
from mentals.models.parts import parts_of
from mentals.models.protocols.calls import arguments_schema, as_object, is_nested, read_calls
from mentals.models.protocols.markers import without_final_return
from mentals.models.protocols.messages import system_prompt, text_messages
from mentals.models.protocols.reading import plain_reply
from mentals.models.protocols.thinking import values_to_act_on, without_thinking
from mentals.models.small.aids import SmallModelAids

THOUGHT = "thought"
_THINKING = {THOUGHT: {"type": "string"}}


def write(request: Request) -> ChatRequest:
    plain = tuple(each.without_advanced() for each in request.callables)
    request = replace(request, callables=plain)
    aids = SmallModelAids(request)
    if not request.callables:  # small models answer best in prose
        form = aids.answer_schema()
        messages = text_messages(request, aids.task_text)
        constraint = None if form is None else NamedSchema("answer", form)
        return ChatRequest(system_prompt("plain", request), messages, schema=constraint)
    finish = _finish(request)
    taught = list(request.callables)
    if request.can_overlap:
        taught.append(_several(request))
    callables = "\n".join([*map(_describe, taught), _describe_finish(finish, request)])
    coach = aids.coach(finish.name)
    messages = text_messages(request, coach.prompt_text)
    constraint = NamedSchema("step", _step_schema(request, finish, coach.blocked_calls()))
    return ChatRequest(system_prompt("schema", request, callables), messages, schema=constraint)


def _step_schema(request: Request, finish: Signature, blocked: set[str]) -> Json:
    offered = [each for each in request.callables if each.name not in blocked]
    if not parts_of(request.turns, Keywords):  # there is no note to fetch
        offered = list(map(_without_fetching, offered))
    if offered:
        offered.append(_several(request, offered))
    if not offered or finish.name not in blocked:
        offered.append(finish)
    schema: Json = {
        "type": "object",
        "anyOf": [_action_schema(each, _THINKING) for each in offered],
    }
    return schema | embeddable_schema(request.output.schema)[1] if request.output else schema


def _without_fetching(signature: Signature) -> Signature:
    """Require what only a fetch may leave out, or a small model would store nothing."""
    needed = (p._replace(required=p.required or p.unless_fetching) for p in signature.parameters)
    return signature._replace(parameters=tuple(needed))


def _finish(request: Request) -> Signature:
    schema = embeddable_schema(request.output.schema)[0] if request.output else {"type": "string"}
    answer = Parameter("answer", "the final answer", schema)
    description = "Give the answer, which is the last step."
    return Signature(_unused_name("finish", request), description, (answer,))


def _several(request: Request, offered: Sequence[Signature] = ()) -> Signature:
    """Return the action that holds several calls. It is taught only where it would save time."""
    schema = {"type": "array", "items": {"anyOf": [_action_schema(each, {}) for each in offered]}}
    calls = Parameter("calls", "a list of such objects", schema | {"minItems": 1})
    description = "Take several of the actions above at once, if none needs another's result."
    return Signature(_unused_name("several", request), description, (calls,))


def _unused_name(name: str, request: Request) -> str:
    while name in (fold(each.name) for each in request.callables):
        name += "_now"
    return name


def _is_nested(signature: Signature) -> bool:
    return is_nested(signature) or any(each.name == THOUGHT for each in signature.parameters)


def _describe(signature: Signature) -> str:
    required = (each for each in _without_fetching(signature).parameters if each.required)
    arguments = {each.name: f"<{each.description}>" for each in required}
    call = as_object(signature.name, arguments, _is_nested(signature))
    if signature.task is None:
        return f"{call} {signature.description}"
    # The usual description says "ask", which to a small model means a question to the user.
    return f"{call} Call {signature.name}, a helper that will do this: {signature.task}"


def _describe_finish(finish: Signature, request: Request) -> str:
    if request.output and request.output.form:
        return f'{{"name": "{finish.name}", "answer": {request.output.form}}} {finish.description}'
    return _describe(finish)


def _action_schema(signature: Signature, lead: Json) -> Json:
    """Return an action's schema. Its keys are in the order of decoding: thought, name, the rest."""
    arguments = arguments_schema(signature)
    if _is_nested(signature):
        arguments = {"properties": {"arguments": arguments}, "required": ["arguments"]}
    head = {**lead, "name": {"const": signature.name}}
    return {
        "type": "object",
        "properties": head | arguments["properties"],
        "required": [*head, *arguments["required"]],
        "additionalProperties": False,
    }


def read(response: ChatResponse, request: Request) -> Reply:
    aids = SmallModelAids(request)
    text = without_thinking(response).strip("\n")
    if response.calls and not request.callables:  # the text is only a preamble to them
        return Reply(text, flaw=Flaw("unknown", response.calls[0].name))
    if not request.callables or not text.strip():
        return plain_reply(aids.unwrapped_answer(without_final_return(text)))
    value = next(iter(values_to_act_on(text)), None)
    if value is None:
        return Reply(text, flaw=Flaw("unreadable", "the reply must be one JSON object"))
    if value.kind == "cut":
        return Reply(text, flaw=Flaw("cut_off"))
    text = text[value.start : value.end]
    calls = read_calls(text, request.callables, ignored=THOUGHT)
    is_several = False
    if not isinstance(calls, Flaw) and fold(calls[0].name) == _several(request).name:
        calls = read_calls(json.dumps(calls[0].arguments.get("calls")), request.callables, THOUGHT)
        is_several = True
    if isinstance(calls, Flaw):
        return Reply(text, flaw=calls)
    if flaw := aids.placeholder_in(calls):
        return Reply(text, flaw=flaw)
    # A finish that comes with other calls has not seen their results, so it is dropped.
    finish = _finish(request).name
    others = tuple(call for call in calls if fold(call.name) != finish)
    if others and (is_several or fold(calls[0].name) != finish):
        return Reply(text, others)
    answer = calls[0].arguments.get("answer")
    if request.output and "answer" in calls[0].arguments:
        # Where decoding is not constrained after all, a model may put the JSON in a string.
        is_quoted = type(answer) is str and request.output.schema.get("type") in ("object", "array")
        answer = answer if is_quoted else json.dumps(answer, ensure_ascii=False)
    if answer is None:
        return Reply(text, flaw=Flaw("missing", "`answer`"))
    if flaw := aids.omitted_steps():
        return Reply(text, flaw=flaw)
    return Reply(text, answer=strip_answer(as_text(answer)))

"""The `schema` protocol: decoding is constrained to calls or the finish. For small models."""

import json
from collections.abc import Sequence

from mentals.base.signatures import ASKING, Parameter, Signature
from mentals.base.text import as_text, strip_answer
from mentals.core.ports import Request
from mentals.core.turns import Flaw, Keywords, Prompt, Reply
from mentals.lang.names import fold
from mentals.lang.output import embeddable_schema
from mentals.models.completion import Completion, Json
from mentals.models.protocols import coaching, plain, task, wording
from mentals.models.protocols.calls import arguments_schema, as_object, is_nested, read_calls
from mentals.models.protocols.markers import without_final_return
from mentals.models.protocols.thinking import values_to_act_on, without_thinking

THOUGHT = "thought"
_ANSWER = "the final answer"
_THINKING = {THOUGHT: {"type": "string"}}


def write(request: Request) -> Json:
    if not request.callables:
        system = wording.system_message("plain", request)
        body = {"messages": [system, *wording.alternating(request, task.task_text)]}
        form = plain.schema_for(request)
        return body if form is None else body | _constraint("answer", form)
    finish, several = _finish(request), _several(request)
    taught = [*request.callables, *([several] if request.can_overlap else [])]
    last = _entry(finish)
    if request.output and request.output.form:
        last = last.replace(f'"<{_ANSWER}>"', request.output.form)
    entries = "\n".join([*map(_entry, taught), last])
    coach = coaching.Coach(request.callables, finish.name)
    messages = [
        wording.system_message("schema", request, entries),
        *wording.alternating(request, coach.prompt_text),
    ]
    circling = set() if coach.may_repeat else coaching.going_in_circles(request.turns)
    stuck_on = coach.stuck_on | circling
    offered = [each for each in request.callables if each.name not in stuck_on]
    if not _has_notes_to_fetch(request):
        offered = list(map(_without_fetching, offered))
    forms = [*offered, _several(request, offered)] if offered else []
    forms += [] if forms and finish.name in coach.stuck_on else [finish]
    schema: Json = {"type": "object", "anyOf": [_form(each, _THINKING) for each in forms]}
    schema |= embeddable_schema(request.output.schema)[1] if request.output else {}
    return {"messages": messages, **_constraint("step", schema)}


def _constraint(name: str, schema: Json) -> Json:
    form = {"name": name, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": form}}


def _has_notes_to_fetch(request: Request) -> bool:
    prompts = (turn for turn in request.turns if isinstance(turn, Prompt))
    return any(isinstance(part, Keywords) for prompt in prompts for part in prompt.parts)


def _without_fetching(signature: Signature) -> Signature:
    """A small model leaves out whatever it may, and would store nothing."""
    needed = (p._replace(required=p.required or p.unless_fetching) for p in signature.parameters)
    return signature._replace(parameters=tuple(needed))


def _finish(request: Request) -> Signature:
    schema = embeddable_schema(request.output.schema)[0] if request.output else {"type": "string"}
    answer = Parameter("answer", _ANSWER, schema)
    description = "Give the answer, which is the last step."
    return Signature(_unused("finish", request), description, (answer,))


def _several(request: Request, offered: Sequence[Signature] = ()) -> Signature:
    """Any reply may use it, but a small model is taught it only where it would save time."""
    schema = {"type": "array", "items": {"anyOf": [_form(each, {}) for each in offered]}}
    calls = Parameter("calls", "a list of such objects", schema | {"minItems": 1})
    description = "Take several of the actions above at once, if none needs another's result."
    return Signature(_unused("several", request), description, (calls,))


def _unused(name: str, request: Request) -> str:
    while name in (fold(each.name) for each in request.callables):
        name += "_now"
    return name


def _is_nested(signature: Signature) -> bool:
    return is_nested(signature) or any(each.name == THOUGHT for each in signature.parameters)


def _entry(signature: Signature) -> str:
    required = (each for each in _without_fetching(signature).parameters if each.required)
    arguments = {each.name: f"<{each.description}>" for each in required}
    call = as_object(signature.name, arguments, _is_nested(signature))
    # To a small model, "ask" means a question to the user.
    asking = ASKING.format(signature.name)
    calling = f"Call {signature.name}, a helper that will do this:"
    return f"{call} {signature.description.replace(asking, calling, 1)}"


def _form(signature: Signature, lead: Json) -> Json:
    """The order of the keys is the order of decoding: think, choose, then write the arguments."""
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


def read(completion: Completion, request: Request) -> Reply:
    text = without_thinking(completion).strip("\n")
    if completion.tool_calls and not request.callables:  # the text is only a preamble to them
        return Reply(text, flaw=Flaw("unknown", completion.tool_calls[0]["function"]["name"]))
    if not request.callables or not text.strip():
        return plain.read(without_final_return(text), request)
    value = next(iter(values_to_act_on(text)), None)
    if value is None:
        return Reply(text, flaw=Flaw("unreadable", "the reply must be one JSON object"))
    if value.kind == "cut":
        return Reply(text, flaw=Flaw("cut_off"))
    text = text[value.start : value.end]
    calls = read_calls(text, request.callables, ignored=THOUGHT)
    if not isinstance(calls, Flaw) and fold(calls[0].name) == _several(request).name:
        calls = read_calls(json.dumps(calls[0].arguments.get("calls")), request.callables, THOUGHT)
        if not isinstance(calls, Flaw):  # there, a finish has seen no result either
            calls = tuple(sorted(calls, key=lambda call: fold(call.name) == _finish(request).name))
    if isinstance(calls, Flaw):
        return Reply(text, flaw=calls)
    if flaw := coaching.placeholder_in(calls, request):
        return Reply(text, flaw=flaw)
    finish = _finish(request).name
    if fold(calls[0].name) != finish:  # a finish after other calls has not seen their results
        return Reply(text, tuple(call for call in calls if fold(call.name) != finish))
    answer = calls[0].arguments.get("answer")
    if request.output and "answer" in calls[0].arguments:
        # Where decoding is not constrained after all, a model may put the JSON in a string.
        is_quoted = type(answer) is str and request.output.schema.get("type") in ("object", "array")
        answer = answer if is_quoted else json.dumps(answer, ensure_ascii=False)
    if answer is None:
        return Reply(text, flaw=Flaw("missing", "`answer`"))
    return Reply(text, answer=strip_answer(as_text(answer)))

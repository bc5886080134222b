"""The `schema` protocol: decoding is constrained to one call or the finish. For small models."""

from mentals.core.ports import Request
from mentals.core.turns import Flaw, Keywords, Prompt, Reply
from mentals.lang.names import fold
from mentals.models.completion import Completion, Json
from mentals.models.protocols import coaching, wording
from mentals.models.protocols.calls import arguments_schema, as_object, is_nested, read_calls
from mentals.models.protocols.scan import RETURN, pieces, without_thinking
from mentals.signatures import Parameter, Signature
from mentals.text import as_text

THOUGHT = "thought"


def write(request: Request) -> Json:
    if not request.callables:  # small models answer better in prose than inside a JSON string
        system = wording.system_message("plain", request)
        return {"messages": [system, *wording.alternating(request, coaching.task_text)]}
    finish = _finish(request)
    entries = "\n".join(map(_entry, [*request.callables, finish]))
    coach = coaching.Coach(request.callables, finish.name)
    messages = [
        wording.system_message("schema", request, entries),
        *wording.alternating(request, coach.prompt_text),
    ]
    offered = [each for each in request.callables if each.name not in coach.stuck_on]
    if not _has_notes_to_fetch(request):
        offered = list(map(_without_fetching, offered))
    schema = {"type": "object", "anyOf": [_form(each) for each in [*offered, finish]]}
    constraint = {"type": "json_schema", "json_schema": {"name": "step", "schema": schema}}
    return {"messages": messages, "response_format": constraint}


def _has_notes_to_fetch(request: Request) -> bool:
    prompts = (turn for turn in request.turns if isinstance(turn, Prompt))
    return any(isinstance(part, Keywords) for prompt in prompts for part in prompt.parts)


def _without_fetching(signature: Signature) -> Signature:
    """A small model leaves out whatever it may, and would store nothing."""
    needed = (p._replace(required=p.required or p.unless_fetching) for p in signature.parameters)
    return signature._replace(parameters=tuple(needed))


def _finish(request: Request) -> Signature:
    name = "finish"
    while name in (fold(each.name) for each in request.callables):
        name += "_now"
    answer = Parameter("answer", "the final answer", {"type": "string"})
    return Signature(name, "Return the answer, once every step is done.", (answer,))


def _is_nested(signature: Signature) -> bool:
    return is_nested(signature) or any(each.name == THOUGHT for each in signature.parameters)


def _entry(signature: Signature) -> str:
    required = (each for each in _without_fetching(signature).parameters if each.required)
    arguments = {each.name: f"<{each.description}>" for each in required}
    return f"{as_object(signature.name, arguments, _is_nested(signature))} {signature.description}"


def _form(signature: Signature) -> Json:
    """The order of the keys is the order of decoding: think, choose, then write the arguments."""
    arguments = arguments_schema(signature)
    if _is_nested(signature):
        arguments = {"properties": {"arguments": arguments}, "required": ["arguments"]}
    head = {THOUGHT: {"type": "string"}, "name": {"const": signature.name}}
    return {
        "type": "object",
        "properties": head | arguments["properties"],
        "required": [*head, *arguments["required"]],
        "additionalProperties": False,
    }


def read(completion: Completion, request: Request) -> Reply:
    text = without_thinking(completion.content).strip("\n")
    if not request.callables or not text.strip():
        return wording.plain_reply(text.rstrip().removesuffix(RETURN), completion)
    value = next((piece for piece in pieces(text) if piece.kind in ("json", "broken", "cut")), None)
    if value is None:
        return Reply(text, flaw=Flaw("unreadable", "the reply must be one JSON object"))
    if value.kind == "cut":
        return Reply(text, flaw=Flaw("cut_off"))
    text = text[value.start : value.end]
    calls = read_calls(text, request.callables, ignored=THOUGHT)
    if isinstance(calls, Flaw):
        return Reply(text, flaw=calls)
    finish = _finish(request).name
    if fold(calls[0].name) != finish:  # a finish after other calls has not seen their results
        return Reply(text, tuple(call for call in calls if fold(call.name) != finish))
    answer = calls[0].arguments.get("answer")
    if answer is None:
        return Reply(text, flaw=Flaw("missing", "`answer`"))
    return Reply(text, answer=wording.tidy_answer(as_text(answer)))

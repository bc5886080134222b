"""The `schema` protocol: decoding is constrained to one call or the finish. For small models."""

from mentals.core.ports import Request
from mentals.core.turns import Again, Flaw, Part, Prompt, Reply, Result
from mentals.lang.names import fold
from mentals.models.completion import Completion, Json
from mentals.models.protocols import wording
from mentals.models.protocols.calls import arguments_schema, as_object, is_nested, read_calls
from mentals.models.protocols.scan import RETURN, pieces, without_thinking
from mentals.signatures import Parameter, Signature
from mentals.text import as_text, one_line


def write(request: Request) -> Json:
    if not request.callables:  # small models answer better in prose than inside a JSON string
        system = wording.system_message("plain", request)
        return {"messages": [system, *wording.alternating(request, wording.prompt_text)]}
    finish = _finish(request)
    forms = [*request.callables, finish]
    system = wording.system_message("schema", request, "\n".join(map(_entry, forms)))
    turns = wording.alternating(request, lambda prompt: _prompt_text(prompt, request, finish.name))
    schema = {"type": "object", "anyOf": [_form(each) for each in forms]}
    return {
        "messages": [system, *turns],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "step", "schema": schema},
        },
    }


def _finish(request: Request) -> Signature:
    name = "finish"
    while name in (fold(each.name) for each in request.callables):
        name += "_now"
    answer = Parameter("answer", "the final answer", {"type": "string"})
    return Signature(name, "End the instruction when all of it is done.", (answer,))


def _entry(signature: Signature) -> str:
    arguments = {
        each.name: f"<{each.description}>" for each in signature.parameters if each.required
    }
    return f"{as_object(signature.name, arguments, is_nested(signature))} {signature.description}"


def _form(signature: Signature) -> Json:
    """`name` comes first, so that the model chooses what to do before it writes the arguments."""
    arguments = arguments_schema(signature)
    if is_nested(signature):
        arguments = {"properties": {"arguments": arguments}, "required": ["arguments"]}
    return {
        "type": "object",
        "properties": {"name": {"const": signature.name}, **arguments["properties"]},
        "required": ["name", *arguments["required"]],
        "additionalProperties": False,
    }


def _prompt_text(prompt: Prompt, request: Request, finish: str) -> str:
    told = (_own_words(part, request) or wording.part_text(part, prompt) for part in prompt.parts)
    text = wording.joined(*told)
    if any(isinstance(part, Result | Again | Flaw) for part in prompt.parts):
        return wording.joined(text, f"Do the next step of the instruction, or {finish}.")
    return text


def _own_words(part: Part, request: Request) -> str:
    """A small model loses track of what it has done unless each result says so."""
    if not isinstance(part, Result) or part.failed:
        return ""
    template = next((s.result for s in request.callables if s.name == part.call.name), "")
    echoed = {name: one_line(as_text(value), 80) for name, value in part.call.arguments.items()}
    return wording.filled(template, {**echoed, "result": part.text})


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
    calls = read_calls(text, request.callables)
    if isinstance(calls, Flaw):
        return Reply(text, flaw=calls)
    finish = _finish(request).name
    if fold(calls[0].name) != finish:  # a finish after other calls has not seen their results
        return Reply(text, tuple(call for call in calls if fold(call.name) != finish))
    answer = calls[0].arguments.get("answer")
    if answer is None:
        return Reply(text, flaw=Flaw("missing", "`answer`"))
    return Reply(text, answer=wording.tidy_answer(as_text(answer)))

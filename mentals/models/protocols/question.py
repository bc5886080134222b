"""A flow's `ask` is one plain question, and is written the same way whatever the protocol is."""

import json
from contextlib import suppress

from mentals.base.text import Json
from mentals.core.ports import Request
from mentals.core.turns import Body, Input, Prompt, Reply
from mentals.lang.output import Output, embeddable_schema, load_value
from mentals.models import wording
from mentals.models.chat import ChatRequest, ChatResponse, NamedSchema
from mentals.models.protocols.markers import without_final_return
from mentals.models.protocols.messages import system_prompt, text_messages
from mentals.models.protocols.reading import plain_reply
from mentals.models.protocols.thinking import without_thinking
from mentals.models.small.aids import SmallModelAids

_FIELD = "answer"


def write(request: Request) -> ChatRequest:
    """The type follows the question, so that a server can reuse what it has read of the text."""
    output = request.output and _as_object(request.output)
    form = f"Reply with JSON alone, which {output.text}" if output else ""

    def word(prompt: Prompt) -> str:
        match prompt.parts:
            case (Body(question), Input(text)):
                return wording.joined(f"<text>\n{text}\n</text>" if text else "", question, form)
        return wording.joined(*(wording.part_text(part, prompt) for part in prompt.parts))

    system = system_prompt("question", request, describes_answer=False)
    schema = NamedSchema(_FIELD, output.schema) if output else None
    return ChatRequest(system, text_messages(request, word), schema=schema)


def read(response: ChatResponse, request: Request) -> Reply:
    text = without_final_return(without_thinking(response)).strip("\n")
    if request.output is None:
        return plain_reply(SmallModelAids(request).unwrapped_answer(text))
    if _as_object(request.output) is not request.output:
        with suppress(ValueError, RecursionError):  # a server may ignore the constraint
            value = load_value(text.strip().strip("`").removeprefix("json"))
            if isinstance(value, dict) and value.keys() == {_FIELD}:
                return Reply(text, answer=json.dumps(value[_FIELD], ensure_ascii=False))
    return plain_reply(text)


def _as_object(output: Output) -> Output:
    """Put any other type into an object, since some servers constrain nothing else."""
    if output.schema.get("type") == "object":
        return output
    inner, definitions = embeddable_schema(output.schema)
    schema: Json = {
        "type": "object",
        "properties": {_FIELD: inner},
        "required": [_FIELD],
        "additionalProperties": False,
    }
    return Output(schema | definitions, output.form and f'{{"{_FIELD}": {output.form}}}')

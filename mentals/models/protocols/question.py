"""A flow's `ask` is one plain question, and is written the same way whatever the protocol is."""

from mentals.core.ports import Request
from mentals.core.turns import Body, Input, Prompt, Reply
from mentals.models import wording
from mentals.models.chat import ChatRequest, ChatResponse
from mentals.models.protocols.markers import without_final_return
from mentals.models.protocols.messages import system_prompt, text_messages
from mentals.models.protocols.reading import plain_reply
from mentals.models.protocols.thinking import without_thinking
from mentals.models.protocols.typed_answers import as_object, constraint, typed_reply
from mentals.models.small.aids import SmallModelAids


def write(request: Request) -> ChatRequest:
    """The type follows the question, so that a server can reuse what it has read of the text."""
    output = request.output and as_object(request.output)
    form = f"Reply with JSON alone, which {output.text}" if output else ""

    def word(prompt: Prompt) -> str:
        match prompt.parts:
            case (Body(question), Input(text)):
                return wording.joined(f"<text>\n{text}\n</text>" if text else "", question, form)
        return wording.joined(*(wording.part_text(part, prompt) for part in prompt.parts))

    system = system_prompt("question", request, describes_answer=False)
    schema = constraint(output) if output else None
    return ChatRequest(system, text_messages(request, word), schema=schema)


def read(response: ChatResponse, request: Request) -> Reply:
    text = without_final_return(without_thinking(response)).strip("\n")
    if request.output is None:
        return plain_reply(SmallModelAids(request).unwrapped_answer(text))
    return typed_reply(text, request.output)

"""The model goes on with a reply that has been begun, within a grammar. This needs llama.cpp."""

from mentals.core.ports import Request
from mentals.core.turns import Flaw, Reply
from mentals.models import wording
from mentals.models.chat import AssistantMessage, ChatRequest, ChatResponse
from mentals.models.protocols.messages import text_messages


def write(request: Request) -> ChatRequest:
    assert request.continuation is not None
    begun = AssistantMessage(request.continuation.start)
    return ChatRequest(
        request.continuation.system,
        (*text_messages(request, wording.prompt_text), begun),
        max_tokens=request.continuation.most_tokens,
        server_options={"grammar": request.continuation.grammar, "seed": request.continuation.seed},
    )


def read(response: ChatResponse, request: Request) -> Reply:
    """The answer is what the model has added. Only some servers repeat the start before it."""
    assert request.continuation is not None
    added = response.text.removeprefix(request.continuation.start)
    return Reply(added, answer=added) if added else Reply(added, flaw=Flaw("empty"))

"""Hold back a request that surely does not fit a model's known context window."""

from mentals.core.events import Emit
from mentals.models.catalog import ModelFacts
from mentals.models.chat import ChatClient, ChatRequest, ChatResponse, OnText
from mentals.models.errors import ContextFull
from mentals.models.middleware.silent_truncation import fewest_tokens


class KnownWindow:
    """Spares the upload of such a request, and keeps it from a gateway that would cut it."""

    def __init__(self, client: ChatClient, facts: ModelFacts) -> None:
        self._client, self._facts = client, facts

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse:
        window = self._facts.context_window
        if window and request.size_in_bytes() > window:
            fewest = sum(map(fewest_tokens, request.texts()))
            if fewest > window:
                raise ContextFull(
                    f"the request has at least {fewest:,} tokens, "
                    f"and the model's `context_window` is {window:,}"
                )
        return await self._client.complete(request, on_text, emit)

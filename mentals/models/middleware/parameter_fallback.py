"""Leave out of a run's requests the parameters that its endpoint has refused."""

from msgspec.structs import replace

from mentals.core.events import Emit, Notice
from mentals.models.chat import ChatClient, ChatRequest, ChatResponse, OnText
from mentals.models.errors import ParameterRefused


class ParameterFallback:
    """Each run has one for each model, since a refusal may be about that run's values alone."""

    def __init__(self, client: ChatClient) -> None:
        self._client = client
        self._refused: set[str] = set()

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse:
        while True:
            request = replace(request, omitted=frozenset(self._refused))
            try:
                return await self._client.complete(request, on_text, emit)
            except ParameterRefused as refusal:
                self._refused.add(refusal.parameter)
                text = f"the endpoint refuses `{refusal.parameter}`; going on without"
                emit(Notice(text, warning=False))

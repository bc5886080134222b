"""Leave out of a run's requests the parameters that its endpoint has refused."""

from mentals.core.events import Emit, Notice
from mentals.models.apis.faults import ParameterRefused
from mentals.models.completion import Completer, Completion, Json, OnText


class ParameterFallback:
    """Belongs to one run and one model, since a refusal may be about that run's values alone."""

    def __init__(self, endpoint: Completer) -> None:
        self._endpoint = endpoint
        self._refused: set[str] = set()

    async def complete(self, body: Json, on_text: OnText, emit: Emit) -> Completion:
        body = {**body, "stream": True, "stream_options": {"include_usage": True}}
        while True:
            sent = {key: value for key, value in body.items() if key not in self._refused}
            try:
                return await self._endpoint.complete(sent, on_text, emit)
            except ParameterRefused as refusal:
                name = refusal.parameter
                self._refused |= {name, "stream_options"} if name == "stream" else {name}
                emit(Notice(f"the endpoint refuses `{name}`; going on without", warning=False))

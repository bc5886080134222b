"""Go on with the next of the user's fallback models when a provider is down."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from mentals.base.errors import Outage
from mentals.core.events import Emit, Notice
from mentals.core.ports import Model, Request
from mentals.core.turns import Reply


class ModelFallback:
    """Each run has its own, and stays with the model that it has gone on to."""

    def __init__(self, names: Sequence[str], open_model: Callable[[str], Model]) -> None:
        """The first of the `names` is the configured model. The others are opened at need."""
        self._names, self._open_model = names, open_model
        self._index, self._model = 0, open_model(names[0])

    async def reply(self, request: Request, emit: Emit) -> Reply:
        while True:
            index = self._index
            try:
                reply = await self._model.reply(request, emit)
            except Outage as outage:
                if index + 1 == len(self._names):
                    raise
                if index == self._index:  # a parallel call may have gone on already
                    down, following = self._names[index : index + 2]
                    self._index, self._model = index + 1, self._open_model(following)
                    lead = f"`{down}` is down, so the run goes on with the fallback `{following}`"
                    emit(Notice(f"{lead}: {outage.message}"))
                continue
            return replace(reply, fallback=self._names[index]) if index else reply

"""Go on without the images that a model cannot see, and tell it that they are missing.

An image that the user has attached is never left out: it stops the run.
"""

from msgspec.structs import replace

from mentals.base.errors import UsageError
from mentals.core.events import Emit, Notice
from mentals.core.ports import Model, Request
from mentals.core.turns import Input, Part, Reply, Result
from mentals.models.errors import ImageRefused
from mentals.models.parts import map_parts, parts_of


class ImageFallback:
    """Learns from refusals which images a model takes. Each run has its own."""

    def __init__(self, model: Model, name: str, no_vision: str = "") -> None:
        """`no_vision` is the reason, if the model is known to take no images at all."""
        self._model, self._name, self._no_vision = model, name, no_vision
        self._refused: dict[int, str] = {}  # the reason, by the hash of the image
        self._warned: set[str] = set()

    async def reply(self, request: Request, emit: Emit) -> Reply:
        while True:
            if self._no_vision or self._refused:
                request = self._without_refused_images(request, emit)
            try:
                return await self._model.reply(request, emit)
            except ImageRefused as refusal:
                if refusal.has_no_vision:
                    self._no_vision = f"the endpoint says: {refusal}"
                else:  # Only the newest images can be at fault: the others have been accepted.
                    parts = parts_of(request.turns, Input | Result)
                    newest = [part.images for part in parts if part.images][-1]
                    self._refused |= {hash(image): str(refusal) for image in newest}

    def _without_refused_images(self, request: Request, emit: Emit) -> Request:
        inputs = parts_of(request.turns, Input)
        if inputs and (reason := self._reason(inputs[-1])):
            names = ", ".join(image.name for image in inputs[-1].images)
            remedy = "name a model with vision" if self._no_vision else "check that file"
            hint = f"{names} is attached, so {remedy}"
            raise UsageError(f"the model `{self._name}` {reason}", hint)

        def shown(part: Part) -> Part:
            if not (isinstance(part, Input | Result) and (reason := self._reason(part))):
                return part
            if reason not in self._warned:
                self._warned.add(reason)
                emit(Notice(f"the model `{self._name}` {reason}, and is told so"))
            return part.without_images(f"[not shown: you {reason}; do not guess what is in it]")

        return replace(request, turns=map_parts(request.turns, shown))

    def _reason(self, part: Input | Result) -> str:
        """Return why the part's images cannot be sent, or nothing if they can."""
        for image in part.images:
            if self._no_vision:
                return f"cannot see images ({self._no_vision})"
            if refusal := self._refused.get(hash(image)):
                return f"cannot see that image (the endpoint says: {refusal})"
        return ""

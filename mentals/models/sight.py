"""A model is told of each image in a result that it cannot see. An attached one stops the run."""

from collections.abc import Iterator

from msgspec.structs import replace

from mentals.base.errors import UsageError
from mentals.core.events import Emit, Notice
from mentals.core.ports import Model, Request
from mentals.core.turns import Input, Part, Prompt, Reply, Result, Turn
from mentals.models.apis.faults import ImageRefused


class Sight:
    def __init__(self, model: Model, name: str, blindness: str = "") -> None:
        """With a reason for `blindness`, the model is known to see nothing."""
        self._model, self._name, self._blindness = model, name, blindness
        self._refused: dict[int, str] = {}  # why, by the hash of the image
        self._warned: set[str] = set()

    async def reply(self, request: Request, emit: Emit) -> Reply:
        while True:
            if self._blindness or self._refused:
                request = self._without_unseen(request, emit)
            try:
                return await self._model.reply(request, emit)
            except ImageRefused as refusal:
                if refusal.are_all:
                    self._blindness = f"the endpoint says: {refusal}"
                else:  # the earlier ones have been taken
                    *_, newest = (part for part in _parts(request) if part.images)
                    self._refused |= {hash(each): str(refusal) for each in newest.images}

    def _without_unseen(self, request: Request, emit: Emit) -> Request:
        for input in [part for part in _parts(request) if isinstance(part, Input)][-1:]:
            if reason := self._reason(input):
                names = ", ".join(each.name for each in input.images)
                remedy = "name a model with vision" if self._blindness else "check that file"
                raise UsageError(
                    f"the model `{self._name}` {reason}", f"{names} is attached, so {remedy}"
                )

        def shown(part: Part) -> Part:
            if not (isinstance(part, Input | Result) and (reason := self._reason(part))):
                return part
            if reason not in self._warned:
                self._warned.add(reason)
                emit(Notice(f"the model `{self._name}` {reason}, and is told so"))
            return part.without_images(f"[not shown: you {reason}; do not guess what is in it]")

        def turn(old: Turn) -> Turn:
            return Prompt(tuple(map(shown, old.parts))) if isinstance(old, Prompt) else old

        return replace(request, turns=tuple(map(turn, request.turns)))

    def _reason(self, part: Input | Result) -> str:
        for image in part.images:
            if self._blindness:
                return f"cannot see images ({self._blindness})"
            if refusal := self._refused.get(hash(image)):
                return f"cannot see that image (the endpoint says: {refusal})"
        return ""


def _parts(request: Request) -> Iterator[Input | Result]:
    prompts = (turn for turn in request.turns if isinstance(turn, Prompt))
    return (part for prompt in prompts for part in prompt.parts if isinstance(part, Input | Result))

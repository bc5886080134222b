"""Sum up or shorten a request that overflows the model's context, and say what was lost."""

from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from mentals.core.events import Emit, Notice, Path
from mentals.core.ports import Model, Request, RequestTooLong
from mentals.core.turns import Prompt, Reply, Result, Turn, Usage
from mentals.models.errors import ContextFull
from mentals.models.middleware.shortening import characters, fit, size, with_short_notes
from mentals.models.middleware.summarising import is_worth_summarising, summarise

_WORTH_HALVING = 1 / 8  # of a request; where less can be given up, all of that goes at once
_TOO_LONG_HINT = (
    "give it less at a time, as with `mentals batch` on a folder of parts, "
    "or use a model with a larger context"
)


class ProtocolModel(Model, Protocol):
    """A model that can say in which protocol it is asked."""

    async def protocol_name(self, emit: Emit) -> str: ...


@dataclass
class _Capacity:
    """Holds what refusals have shown of one context. All sizes are in characters."""

    room: int | None = None
    note_length: int | None = None
    left_out: int = 0  # in its last request
    reason: str = ""


class ContextTruncation:
    """Learns for each context how much fits, and sends no more. Each run has its own."""

    def __init__(self, model: ProtocolModel) -> None:
        self._model = model
        self._capacities: dict[Path, _Capacity] = {}

    async def reply(self, request: Request, emit: Emit) -> Reply:
        context = request.path[:-1]
        spent = Usage()  # on replies to a text that the server had cut
        shrinker = _Shrinker(request.turns, self._capacities.get(context) or _Capacity())
        may_summarise = await self._may_summarise(request, emit)
        room = shrinker.capacity.room
        is_full = room is not None and size(request.turns) > room
        while True:
            if is_full and may_summarise and is_worth_summarising(request.turns):
                summary = await summarise(self._model, request, emit)
                spent += summary.usage
                if summary.is_summary:
                    self._capacities.pop(context, None)
                    return replace(summary, usage=spent)
            may_summarise &= not is_full
            turns = shrinker.turns()
            try:
                reply = await self._model.reply(replace(request, turns=turns), emit)
                break
            except ContextFull as full:
                spent += full.usage
                is_full = True
                if not shrinker.shrink(size(turns), str(full)):
                    message = (
                        "the instruction and its input do not fit the model's context, "
                        f"and are never shortened. From the endpoint: {full}"
                    )
                    raise RequestTooLong(message, _TOO_LONG_HINT, spent) from None
                self._capacities[context] = shrinker.capacity
        for text in shrinker.warnings(request.instruction, turns):
            emit(Notice(text, kind="unread" if shrinker.withheld else ""))
        return replace(reply, usage=reply.usage + spent, withheld=tuple(sorted(shrinker.withheld)))

    async def _may_summarise(self, request: Request, emit: Emit) -> bool:
        """A small model keeps its calls instead, since the check for omitted steps needs them."""
        is_talk = not (request.continuation or request.is_question)
        return is_talk and await self._model.protocol_name(emit) != "schema"


class _Shrinker:
    """Makes one request smaller after each refusal."""

    def __init__(self, turns: tuple[Turn, ...], capacity: _Capacity) -> None:
        self._turns, self.capacity = turns, capacity
        self._earlier_room, self._earlier_note_length = capacity.room, capacity.note_length
        self.withheld: dict[int, Result] = {}  # by their index in the newest prompt

    def turns(self) -> tuple[Turn, ...]:
        turns, room = self._with_short_notes(), self.capacity.room
        return turns if room is None else fit(turns, room)

    def shrink(self, refused_size: int, reason: str) -> bool:
        """Give up older turns, or else whichever is largest of the notes and the newest results.

        Return False if nothing is left to give up.
        """
        self.capacity.reason = reason
        least = fit(self._with_short_notes(), 0)
        spare = refused_size - size(least)
        if spare > 0:
            kept = spare // 2 if spare > refused_size * _WORTH_HALVING else 0
            self.capacity.room = size(least) + kept
            if size(self.turns()) >= refused_size:
                self.capacity.room = 0
            return True
        in_notes = size(least) - self._least_size(note_length=0)
        in_results = self._savings_by_result()
        if in_notes > max(in_results.values(), default=0):
            self._shorten_notes(size(least), in_notes)
        elif in_results:
            self._withhold(max(in_results, key=in_results.__getitem__))
        return in_notes > 0 or bool(in_results)

    def warnings(self, instruction: str, sent: tuple[Turn, ...]) -> list[str]:
        """Return what the user has not been told yet of what the accepted request lacked."""
        if not self.capacity.reason:
            return []
        losses = [
            f"a result of `{result.call.name}` ({len(result.text):,} characters) was not sent, "
            "and the model is told to ask for less"
            for result in self.withheld.values()
        ]
        if self.capacity.note_length != self._earlier_note_length:
            losses.append("its notes, memories or a check's reason are shortened")
        left_out = size(self._with_short_notes()) - size(sent)
        if left_out > self.capacity.left_out:
            losses.append(f"{left_out:,} characters of its earlier calls and results are left out")
        self.capacity.left_out = left_out
        lead = f"the model's context is full in `{instruction}`"
        return [f"{lead}: {loss} ({self.capacity.reason})" for loss in losses]

    def _with_short_notes(self) -> tuple[Turn, ...]:
        keep = self.capacity.note_length
        return self._turns if keep is None else with_short_notes(self._turns, keep)

    def _newest(self) -> Prompt:
        prompt = self._turns[-1]
        assert isinstance(prompt, Prompt)
        return prompt

    def _savings_by_result(self) -> dict[int, int]:
        savings = {
            index: characters(part) - characters(part.withheld())
            for index, part in enumerate(self._newest().parts)
            if isinstance(part, Result) and index not in self.withheld
        }
        return {index: saving for index, saving in savings.items() if saving > 0}

    def _withhold(self, index: int) -> None:
        parts = list(self._newest().parts)
        result = parts[index]
        assert isinstance(result, Result)
        self.withheld[index] = result
        parts[index] = result.withheld()
        self._turns = (*self._turns[:-1], Prompt(tuple(parts)))
        self.capacity.room = self._earlier_room  # without it, the older turns may fit again

    def _least_size(self, note_length: int) -> int:
        return size(fit(with_short_notes(self._turns, note_length), 0))

    def _shorten_notes(self, refused_size: int, in_notes: int) -> None:
        """Find a length for each note that frees more than a third of what they all take."""
        length = refused_size
        while length and refused_size - self._least_size(length) <= in_notes // 3:
            length = length * 3 // 4
        self.capacity.note_length = length

"""Going on when the model's context is full, and telling the user what was given up for it."""

from dataclasses import dataclass

from msgspec.structs import replace

from mentals.base.errors import LimitError
from mentals.core.events import Emit, Notice, Path
from mentals.core.ports import Model, Request
from mentals.core.turns import Prompt, Reply, Result, Turn, Usage
from mentals.models.apis.faults import ContextFull
from mentals.models.shortening import characters, fit, size, with_short_notes

_WORTH_HALVING = 1 / 8  # of a request; where less can be given up, all of that goes at once


@dataclass
class _Learnt:
    """What refusals have shown of one context. All sizes are in characters."""

    room: int | None = None
    note_length: int | None = None
    given_up: int = 0  # in its last request
    reason: str = ""


class Fitting:
    """Belongs to one run. It learns for each context how much fits, and sends no more."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._learnt: dict[Path, _Learnt] = {}

    async def reply(self, request: Request, emit: Emit) -> Reply:
        context, spent = request.path[:-1], Usage()
        fitter = _Fitter(request.turns, self._learnt.get(context) or _Learnt())
        while True:
            turns = fitter.turns()
            try:
                reply = await self._model.reply(replace(request, turns=turns), emit)
                break
            except ContextFull as full:
                spent += full.usage
                fitter.give_way(size(turns), str(full))
                self._learnt[context] = fitter.learnt
        for text in fitter.warnings(request.instruction, turns):
            emit(Notice(text, kind="unread" if fitter.withheld else ""))
        return replace(reply, usage=reply.usage + spent, withheld=tuple(sorted(fitter.withheld)))


class _Fitter:
    """Makes one request smaller after each refusal."""

    def __init__(self, turns: tuple[Turn, ...], learnt: _Learnt) -> None:
        self._whole, self.learnt = turns, learnt
        self._earlier_room, self._earlier_note_length = learnt.room, learnt.note_length
        self.withheld: dict[int, Result] = {}  # by their index in the newest prompt

    def turns(self) -> tuple[Turn, ...]:
        turns, room = self._before_fitting(), self.learnt.room
        return turns if room is None else fit(turns, room)

    def give_way(self, refused_size: int, reason: str) -> None:
        """Give up older turns, or else whichever is largest of the notes and the newest results.

        Raises LimitReached if nothing is left to give up.
        """
        self.learnt.reason = reason
        least = fit(self._before_fitting(), 0)
        spare = refused_size - size(least)
        if spare > 0:
            kept = spare // 2 if spare > refused_size * _WORTH_HALVING else 0
            self.learnt.room = size(least) + kept
            if size(self.turns()) >= refused_size:
                self.learnt.room = 0
            return
        in_notes = size(least) - self._least_size(note_length=0)
        in_results = self._savings_by_result()
        if in_notes > max(in_results.values(), default=0):
            self._shorten_notes(size(least), in_notes)
        elif in_results:
            self._withhold(max(in_results, key=in_results.__getitem__))
        else:
            raise LimitError(
                "the instruction and its input do not fit the model's context, "
                f"and are never shortened. From the endpoint: {reason}",
                "give it less at a time, as with `mentals batch` on a folder of parts, "
                "or use a model with a larger context",
            ) from None

    def warnings(self, instruction: str, sent: tuple[Turn, ...]) -> list[str]:
        """Return what the user has not been told yet of what the accepted request lacked."""
        if not self.learnt.reason:
            return []
        losses = [
            f"a result of `{result.call.name}` ({len(result.text):,} characters) was not sent, "
            "and the model is told to ask for less"
            for result in self.withheld.values()
        ]
        if self.learnt.note_length != self._earlier_note_length:
            losses.append("its notes, memories or a check's reason are shortened")
        given_up = size(self._before_fitting()) - size(sent)
        if given_up > self.learnt.given_up:
            losses.append(f"{given_up:,} characters of its earlier calls and results are left out")
        self.learnt.given_up = given_up
        lead = f"the model's context is full in `{instruction}`"
        return [f"{lead}: {loss} ({self.learnt.reason})" for loss in losses]

    def _before_fitting(self) -> tuple[Turn, ...]:
        keep = self.learnt.note_length
        return self._whole if keep is None else with_short_notes(self._whole, keep)

    def _newest(self) -> Prompt:
        prompt = self._whole[-1]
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
        self.withheld[index], parts[index] = result, result.withheld()
        self._whole = (*self._whole[:-1], Prompt(tuple(parts)))
        self.learnt.room = self._earlier_room  # without it, the older turns may fit again

    def _least_size(self, note_length: int) -> int:
        return size(fit(with_short_notes(self._whole, note_length), 0))

    def _shorten_notes(self, refused_size: int, in_notes: int) -> None:
        """Find a length for each that frees more than a third of what they take."""
        length = refused_size
        while length and refused_size - self._least_size(length) <= in_notes // 3:
            length = length * 3 // 4
        self.learnt.note_length = length

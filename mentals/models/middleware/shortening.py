"""Make a context's turns smaller, in ways that the model can see.

The body, the current input and the newest results are never shortened.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from mentals.base.attachments import TEXT, Attachment
from mentals.base.text import as_text, shorten
from mentals.core.turns import (
    Body,
    Call,
    Flaw,
    Input,
    Keywords,
    Note,
    Omitted,
    Part,
    Prompt,
    Reply,
    Result,
    Turn,
)
from mentals.models.parts import map_parts, parts_of

_SHORT_LENGTH = 200  # characters of a shortened call or result
_IMAGE_SIZE = 5000  # characters that an image counts as
_IMAGE_GONE = "[the image does not fit, and is not shown]"
_FILE_GONE = "[the file no longer fits, and is not shown]"
_OVERHEAD = 40  # characters that stand for the framing of one turn


def fit(turns: Sequence[Turn], room: int) -> tuple[Turn, ...]:
    """Shorten the turns that have been answered, and then drop them, until all fit `room`.

    What is left when all of those have given way may still be larger.
    """
    excess = size(turns) - room
    if excess <= 0:
        return tuple(turns)
    # Freeing room in large strides keeps the prefix the same for some steps, for prompt caches.
    stride = max(0, room - size(_drop_oldest(turns, 0)[:1])) // 4 + 1
    target = size(turns) - math.ceil(excess / stride) * stride
    fitted = _shorten_oldest(turns, target)
    if size(fitted) > room:
        fitted = _drop_oldest(fitted, target)
    if size(fitted) > room and len(fitted) > 1 and _was_acted_on(fitted[-2]):
        fitted[-2] = _shortened(fitted[-2], input_too=False)
    return tuple(fitted)


def with_short_notes(turns: Sequence[Turn], keep: int) -> tuple[Turn, ...]:
    """Cut each note, recalled memory and reason for a rejection to about `keep` characters."""
    keep = max(keep, _SHORT_LENGTH)

    def part(old: Part) -> Part:
        if isinstance(old, Note):
            return replace(old, content=_cut(old.content, keep))
        if isinstance(old, Flaw):
            return replace(old, detail=_cut(old.detail, keep))
        if isinstance(old, Input) and old.recalled:
            return replace(old, recalled=tuple(_cut(each, keep) for each in old.recalled))
        return old

    return map_parts(turns, part)


def _was_acted_on(reply: Turn) -> bool:
    """Tell a reply from a reasoning step, which a bare <<RETURN>> may yet make the answer."""
    return isinstance(reply, Reply) and bool(reply.calls or reply.flaw or reply.answer is not None)


def _shorten_oldest(turns: Sequence[Turn], target: int) -> list[Turn]:
    fitted, total, input_at = list(turns), size(turns), _input_index(turns)
    for index in range(len(turns) - 2):
        if total <= target:
            break
        fitted[index] = _shortened(turns[index], input_too=index != input_at)
        total -= size([turns[index]]) - size([fitted[index]])
    return fitted


def _drop_oldest(turns: Sequence[Turn], target: int) -> list[Turn]:
    cut, total, input_at = 1, size(turns), _input_index(turns)
    while cut < len(turns) - 2 and total > target:
        notes = Note | Keywords
        outliving = parts_of([turns[cut + 1]], notes | Input if cut + 1 == input_at else notes)
        total -= size(turns[cut : cut + 2]) - sum(map(characters, outliving))
        cut += 2
    if cut == 1:
        return list(turns)
    return [_opening(turns[:cut], input_at), *turns[cut:]]


def _input_index(turns: Sequence[Turn]) -> int:
    """Return the index of the turn that holds the current input."""
    return max(index for index, turn in enumerate(turns) if index == 0 or parts_of([turn], Input))


def _opening(dropped: Sequence[Turn], input_at: int) -> Prompt:
    """Return what must outlive the dropped turns: the body, the current input and the notes."""
    body = parts_of(dropped, Body)[-1:]
    input = parts_of(dropped[input_at : input_at + 1], Input)
    notes = {note.keyword: note for note in parts_of(dropped, Note)}
    summaries = [each for each in parts_of(dropped, Omitted) if each.summary]
    keywords = parts_of(dropped, Keywords)
    return Prompt((*body, *input, *notes.values(), *keywords, *summaries, Omitted()))


def _cut(text: str, keep: int = _SHORT_LENGTH) -> str:
    return min(text, shorten(text, keep), key=len)


def _shortened(turn: Turn, input_too: bool) -> Turn:
    def part(old: Part) -> Part:
        if isinstance(old, Result):
            old = old.without_images(_IMAGE_GONE) if old.images else old
            return replace(old, text=_cut(old.text))
        if isinstance(old, Flaw):
            return replace(old, detail=_cut(old.detail))
        if isinstance(old, Input) and input_too:
            text = _cut(old.text) if old.text else old.text
            recalled = (_cut("\n".join(old.recalled)),) if old.recalled else old.recalled
            files = tuple(Attachment(each.name, TEXT, _FILE_GONE) for each in old.attachments)
            return replace(old, text=text, recalled=recalled, attachments=files)
        return old

    if isinstance(turn, Prompt):
        return Prompt(tuple(map(part, turn.parts)))
    return replace(turn, text=_cut(turn.text), calls=tuple(map(_shortened_call, turn.calls)))


def _shortened_call(call: Call) -> Call:
    if len(as_text(call.arguments)) <= _SHORT_LENGTH:
        return call
    return replace(call, arguments={k: _cut(as_text(v)) for k, v in call.arguments.items()})


def size(turns: Sequence[Turn]) -> int:
    return sum(_OVERHEAD + characters(turn) for turn in turns)


def characters(item: Turn | Part) -> int:
    match item:
        case Prompt():
            return sum(map(characters, item.parts))
        case Reply():  # the text holds the calls, except where they travel natively
            return max(len(item.text), sum(len(as_text(call.arguments)) for call in item.calls))
        case Body():
            return len(item.text)
        case Result():
            return len(item.text) + _IMAGE_SIZE * len(item.images)
        case Input():
            files = sum(
                _IMAGE_SIZE if each.is_image else len(each.data) for each in item.attachments
            )
            return len(item.text or "") + sum(map(len, item.recalled or ())) + files
        case Keywords():
            return sum(map(len, item.keywords))
        case Flaw():
            return len(item.detail)
        case Note():
            return len(item.content)
        case Omitted():
            return len(item.summary)
    return 0

"""Make a context's turns smaller, in ways that the model can see.

The body, the current input and the newest results are never shortened.
"""

import math
from collections.abc import Sequence
from types import UnionType

from msgspec.structs import replace

from mentals.base.attachments import TEXT, Attachment
from mentals.base.text import as_text, shorten
from mentals.core.turns import (
    Body,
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

_KEPT = 200  # characters of a shortened call or result
_IMAGE = 5000  # characters that stand for one
_GONE = "[the image does not fit, and is not shown]"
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
    keep = max(keep, _KEPT)

    def part(old: Part) -> Part:
        if isinstance(old, Note):
            return replace(old, content=_cut(old.content, keep))
        if isinstance(old, Flaw):
            return replace(old, detail=_cut(old.detail, keep))
        if isinstance(old, Input) and old.recalled:
            return replace(old, recalled=tuple(_cut(each, keep) for each in old.recalled))
        return old

    return tuple(
        Prompt(tuple(map(part, turn.parts))) if isinstance(turn, Prompt) else turn for turn in turns
    )


def _was_acted_on(reply: Turn) -> bool:
    """A reasoning step has not been, and a bare <<RETURN>> may yet make its text the answer."""
    return isinstance(reply, Reply) and bool(reply.calls or reply.flaw or reply.answer is not None)


def _shorten_oldest(turns: Sequence[Turn], target: int) -> list[Turn]:
    fitted, total, entry = list(turns), size(turns), _entry(turns)
    for index in range(len(turns) - 2):
        if total <= target:
            break
        fitted[index] = _shortened(turns[index], input_too=index != entry)
        total -= size([turns[index]]) - size([fitted[index]])
    return fitted


def _drop_oldest(turns: Sequence[Turn], target: int) -> list[Turn]:
    cut, total, entry = 1, size(turns), _entry(turns)
    while cut < len(turns) - 2 and total > target:
        notes = Note | Keywords
        outliving = _parts(turns[cut + 1], notes | Input if cut + 1 == entry else notes)
        total -= size(turns[cut : cut + 2]) - sum(map(characters, outliving))
        cut += 2
    if cut == 1:
        return list(turns)
    return [_opening(turns[:cut], turns[entry] if entry < cut else None), *turns[cut:]]


def _entry(turns: Sequence[Turn]) -> int:
    """The index of the turn that holds the current input."""
    return max(index for index, turn in enumerate(turns) if index == 0 or _parts(turn, Input))


def _parts(turn: Turn, kind: type | UnionType) -> list[Part]:
    return [part for part in turn.parts if isinstance(part, kind)] if type(turn) is Prompt else []


def _opening(dropped: Sequence[Turn], entry: Turn | None) -> Prompt:
    """What must outlive the dropped turns: the body, the current input and the notes."""
    bodies = [part for turn in dropped for part in _parts(turn, Body)]
    found = (part for turn in dropped for part in _parts(turn, Note))
    notes = {part.keyword: part for part in found if isinstance(part, Note)}
    keywords = [part for turn in dropped for part in _parts(turn, Keywords)]
    input = _parts(entry, Input) if entry else []
    return Prompt((*bodies[-1:], *input, *notes.values(), *keywords, Omitted()))


def _cut(text: str, keep: int = _KEPT) -> str:
    return min(text, shorten(text, keep), key=len)


def _shortened(turn: Turn, input_too: bool) -> Turn:
    def part(old: Part) -> Part:
        if isinstance(old, Result):
            old = old.without_images(_GONE) if old.images else old
            return replace(old, text=_cut(old.text))
        if isinstance(old, Flaw):
            return replace(old, detail=_cut(old.detail))
        if isinstance(old, Input) and input_too:
            return replace(
                old,
                text=old.text and _cut(old.text),
                recalled=old.recalled and (_cut("\n".join(old.recalled)),),
                attachments=tuple(Attachment(a.name, TEXT, _FILE_GONE) for a in old.attachments),
            )
        return old

    if isinstance(turn, Prompt):
        return Prompt(tuple(map(part, turn.parts)))
    calls = tuple(
        replace(call, arguments={key: _cut(as_text(each)) for key, each in call.arguments.items()})
        if len(as_text(call.arguments)) > _KEPT
        else call
        for call in turn.calls
    )
    return replace(turn, text=_cut(turn.text), calls=calls)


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
            return len(item.text) + _IMAGE * len(item.images)
        case Input():
            files = sum(_IMAGE if each.is_image else len(each.data) for each in item.attachments)
            return len(item.text or "") + sum(map(len, item.recalled or ())) + files
        case Keywords():
            return sum(map(len, item.keywords))
        case Flaw():
            return len(item.detail)
        case Note():
            return len(item.content)
    return 0

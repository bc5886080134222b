"""Have the model sum up the older turns of a context that no longer fits."""

from collections.abc import Sequence

from msgspec.structs import replace

from mentals.base.errors import RequestRejected
from mentals.core.events import Emit, Notice
from mentals.core.ports import Model, Request
from mentals.core.turns import Body, Input, Prompt, Reply, Turn, Usage
from mentals.models import wording
from mentals.models.errors import ContextFull
from mentals.models.middleware.shortening import fit, size
from mentals.models.protocols.messages import text_messages

_QUESTION = (
    "The text is the record of a task that you are in the middle of. It will be removed, and you "
    "will go on from the instruction and your summary alone. Write that summary, in at most {} "
    "words: the calls that were made and must not be repeated, each fact, name, number and path "
    "from their results that the rest of the task needs, and what is left to do."
)
_WORTH_SUMMARISING = 1 / 4  # of a request; below it, the newest result is what does not fit
_CHARACTERS_PER_WORD = 40  # of the record, for each word of the summary
_FEWEST_WORDS, _MOST_WORDS = 60, 1500
_TRIES = 3


def is_worth_summarising(turns: Sequence[Turn]) -> bool:
    """The opening, the last reply and the newest prompt stay as they are."""
    older = size(turns) - size(fit(turns[:-2], 0)[:1]) - size(turns[-2:])
    return len(turns) > 3 and older > size(turns) * _WORTH_SUMMARISING


async def summarise(model: Model, request: Request, emit: Emit) -> Reply:
    """Return a reply with the summary. If none could be had, it holds only what was spent."""
    older = turns = request.turns[:-2]
    spent = Usage()
    for _ in range(_TRIES):
        try:
            reply = await model.reply(_question(request, turns), emit)
        except ContextFull as full:
            spent += full.usage
            turns = fit(older, size(turns) * 2 // 3)
            continue
        except RequestRejected:
            break
        spent += reply.usage
        if not reply.answer or len(reply.answer) > size(older) // 2:  # it frees too little
            break
        loss = f"{size(older):,} characters of its earlier turns are replaced by a summary"
        loss += "" if turns is older else ", for which the oldest were shortened"
        emit(Notice(f"the model's context is full in `{request.instruction}`: {loss}"))
        return Reply(reply.answer, usage=replace(spent, steps=1), is_summary=True)
    return Reply("", usage=replace(spent, steps=0))


def _question(request: Request, turns: tuple[Turn, ...]) -> Request:
    messages = text_messages(replace(request, turns=turns), wording.prompt_text)
    speakers = ("You" if isinstance(turn, Reply) else "User" for turn in turns)
    record = "\n\n".join(
        f"[{who}]\n{each.text}" for who, each in zip(speakers, messages, strict=True)
    )
    words = min(max(len(record) // _CHARACTERS_PER_WORD, _FEWEST_WORDS), _MOST_WORDS)
    prompt = Prompt((Body(_QUESTION.format(words)), Input(record)))
    return replace(
        request, callables=(), turns=(prompt,), output=None, is_question=True, max_output=None
    )

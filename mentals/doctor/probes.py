"""The requests that show what a model and its endpoint can do."""

import random
from itertools import cycle, islice
from typing import NamedTuple

from mentals.base.signatures import native_signatures
from mentals.base.text import one_line
from mentals.core.events import Emit
from mentals.core.ports import Model, Request
from mentals.core.turns import Body, Prompt, Result, Turn
from mentals.lang.names import fold
from mentals.models.completion import Completer, Completion
from mentals.run.session import read_environment

WORDS = 10_000  # more than the windows of 2,048 to 8,192 tokens that servers start with
_FILLER = "the river runs past the old mill and then under the stone bridge"
_MOST_REPLIES = 4


class Reading(NamedTuple):
    is_whole: bool
    tokens: int  # 0 where the endpoint does not count them


async def greet(model: str, endpoint: Completer, emit: Emit) -> None:
    await _ask(model, endpoint, "Say OK.", emit)


async def fault_in_a_call(model: Model, emit: Emit) -> str:
    """Nothing, if the model makes a call and answers with its result. No file is read."""
    tool, code, environment = native_signatures()["read_file"], _code(), await read_environment()
    turns: list[Turn] = [Prompt((Body("Read pin.txt, and answer with the number in it."),))]
    has_called, flaw = False, None
    for _ in range(_MOST_REPLIES):
        reply = await model.reply(Request((), "root", (tool,), tuple(turns), environment), emit)
        said = one_line(reply.answer or reply.text, 80)
        if reply.answer is not None and not has_called:
            return f"the model answered without a call: {said}"
        if reply.answer is not None:
            return "" if code in reply.answer else f"the model ignored a call's result: {said}"
        if reply.flaw:  # a run would let the model mend it
            turns, flaw = [*turns, reply, Prompt((reply.flaw,))], reply.flaw
            continue
        if any(fold(call.name) != tool.name for call in reply.calls):
            return f"the model called something that it was not offered: {said}"
        has_called |= bool(reply.calls)
        turns += [reply, Prompt(tuple(Result(call, code) for call in reply.calls))]
    return str(flaw or f"the model gave no answer in {_MOST_REPLIES} replies")


async def read_at_length(model: str, endpoint: Completer, emit: Emit) -> Reading:
    """A word is a token at least, and the new pin at the start keeps any cache out of the count."""
    code, filler = _code(), " ".join(islice(cycle(_FILLER.split()), WORDS))
    text = f"The pin is {code}.\n\n{filler}\n\nWhat is the pin?"
    completion = await _ask(model, endpoint, text, emit)
    counted = completion.usage.get("prompt_tokens")
    if isinstance(counted, int) and counted > 0:
        return Reading(counted >= WORDS, counted)
    return Reading(code in completion.content + completion.reasoning, 0)


async def _ask(model: str, endpoint: Completer, text: str, emit: Emit) -> Completion:
    system = {"role": "system", "content": "Answer in one word."}
    body = {"model": model, "messages": [system, {"role": "user", "content": text}]}
    return await endpoint.complete(body, lambda _: None, emit)


def _code() -> str:
    return str(random.randrange(100_000, 1_000_000))

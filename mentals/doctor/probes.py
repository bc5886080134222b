"""Send the requests that show what a model and its endpoint can do."""

import random
from itertools import cycle, islice
from typing import NamedTuple

from mentals.base.signatures import native_signatures
from mentals.base.text import one_line
from mentals.core.events import Emit
from mentals.core.ports import Model, Request
from mentals.core.turns import Body, Prompt, Result, Turn
from mentals.lang.names import fold
from mentals.models.chat import ChatRequest, ChatResponse, UserMessage
from mentals.models.chat_model import ChatModel
from mentals.run.session import read_environment

WORDS = 10_000  # more than the windows of 2,048 to 8,192 tokens that servers start with
_FILLER = "the river runs past the old mill and then under the stone bridge"
_MOST_REPLIES = 4


class Reading(NamedTuple):
    """How much of a long prompt the endpoint has read."""

    is_whole: bool
    tokens: int  # 0 where the endpoint does not count them


async def try_a_call(model: Model, emit: Emit) -> str:
    """Have the model make a call and use its result. Return what went wrong, if anything."""
    tool = native_signatures()["read_file"]  # only offered: no file is read
    pin, environment = _random_pin(), await read_environment()
    turns: list[Turn] = [Prompt((Body("Read pin.txt, and answer with the number in it."),))]
    has_called, flaw = False, None
    for _ in range(_MOST_REPLIES):
        reply = await model.reply(Request((), "root", (tool,), tuple(turns), environment), emit)
        said = one_line(reply.answer or reply.text, 80)
        if reply.answer is not None and not has_called:
            return f"the model answered without a call: {said}"
        if reply.answer is not None:
            return "" if pin in reply.answer else f"the model ignored a call's result: {said}"
        if reply.flaw:  # a run would let the model try again
            flaw = reply.flaw
            turns += [reply, Prompt((flaw,))]
            continue
        if any(fold(call.name) != tool.name for call in reply.calls):
            return f"the model called something that it was not offered: {said}"
        has_called |= bool(reply.calls)
        turns += [reply, Prompt(tuple(Result(call, pin) for call in reply.calls))]
    return str(flaw or f"the model gave no answer in {_MOST_REPLIES} replies")


async def read_long_prompt(model: ChatModel, emit: Emit) -> Reading:
    """Send a long prompt. It starts with a new pin, which keeps any cache out of the count."""
    pin = _random_pin()
    filler = " ".join(islice(cycle(_FILLER.split()), WORDS))
    response = await ask(model, f"The pin is {pin}.\n\n{filler}\n\nWhat is the pin?", emit)
    if counted := response.tokens.input:
        return Reading(counted >= WORDS, counted)  # a word is at least one token
    return Reading(pin in response.text + response.reasoning, 0)


async def ask(model: ChatModel, text: str, emit: Emit) -> ChatResponse:
    """Ask for one word, in no protocol."""
    request = ChatRequest("Answer in one word.", (UserMessage(text),), model=model.name)
    return await model.client.complete(request, lambda _: None, emit)


def _random_pin() -> str:
    return str(random.randrange(100_000, 1_000_000))

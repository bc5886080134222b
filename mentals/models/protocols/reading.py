"""Read a response in any protocol, so that only a whole reply is acted on."""

from typing import Protocol

from mentals.base.text import strip_answer
from mentals.core.ports import Request
from mentals.core.turns import Flaw, Reply
from mentals.models.chat import ChatRequest, ChatResponse
from mentals.models.protocols.thinking import without_thinking


class CallProtocol(Protocol):
    """Writes a request for a model, and reads its calls or its answer from the response."""

    def write(self, request: Request) -> ChatRequest: ...
    def read(self, response: ChatResponse, request: Request) -> Reply: ...


def plain_reply(text: str) -> Reply:
    """Return a reply whose whole text is the answer, unless it is empty."""
    answer = strip_answer(text)
    return Reply(text, answer=answer) if answer else Reply(text, flaw=Flaw("empty"))


def read_reply(protocol: CallProtocol, response: ChatResponse, request: Request) -> Reply:
    reply = protocol.read(response, request)
    if response.finish == "whole" or (response.finish == "rejected_call" and reply.calls):
        return reply
    if response.finish == "rejected_call":
        reason = response.rejection or f"finish reason `{response.raw_finish}`"
        flaw = Flaw("unreadable", f"the endpoint did not pass it on: {reason}")
    elif response.finish == "cut":
        flaw = Flaw("cut_off")
    else:
        flaw = Flaw("cut_off", f"or failed, with the finish reason `{response.raw_finish}`")
    return Reply(reply.text if reply.flaw else without_thinking(response), flaw=flaw)

"""Read a completion in any protocol, so that only a whole reply is acted on."""

from typing import Protocol

from mentals.core.ports import Request
from mentals.core.turns import Flaw, Reply
from mentals.models.completion import Completion, Json
from mentals.models.protocols.thinking import without_thinking


class CallProtocol(Protocol):
    def write(self, request: Request) -> Json: ...
    def read(self, completion: Completion, request: Request) -> Reply: ...


def read_reply(protocol: CallProtocol, completion: Completion, request: Request) -> Reply:
    reply, ending = protocol.read(completion, request), completion.ending
    if ending == "whole" or (ending == "rejected_call" and reply.calls):
        return reply
    if ending == "rejected_call":
        reason = completion.rejection or f"finish reason `{completion.finish_reason}`"
        flaw = Flaw("unreadable", f"the endpoint did not pass it on: {reason}")
    elif ending == "cut":
        flaw = Flaw("cut_off")
    else:
        flaw = Flaw("cut_off", f"or failed, with the finish reason `{completion.finish_reason}`")
    return Reply(reply.text if reply.flaw else without_thinking(completion), flaw=flaw)

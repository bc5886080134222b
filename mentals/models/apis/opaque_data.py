"""A reply's opaque data, such as signed reasoning, goes back only to the model that made it."""

import hashlib
import json
from collections.abc import Iterator

from msgspec.structs import replace

from mentals.core.turns import UNKNOWN_PROVIDER
from mentals.models.chat import AssistantMessage, ChatRequest, ChatResponse, Message, ToolMessage

EARLIER_REASONING = "earlier reasoning"  # among a request's `omitted`, it stands for all such data


def origin_of(api: str, endpoint: str, model: str) -> str:
    """Return the label that a reply keeps. Journals are shared, so it shows no address."""
    return f"{api}:{_digest(endpoint, model)}"


def with_own_data_only(request: ChatRequest, origin: str) -> ChatRequest:
    own = {origin, UNKNOWN_PROVIDER} if origin.startswith("chat:") else {origin}
    accepted = set() if EARLIER_REASONING in request.omitted else own
    return replace(request, messages=tuple(_messages(request.messages, accepted)))


def _messages(messages: tuple[Message, ...], accepted: set[str]) -> Iterator[Message]:
    """Another model's calls also get new ids, of nine letters and digits, which all APIs take."""
    new_ids: dict[str, str] = {}
    for at, message in enumerate(messages):
        if isinstance(message, ToolMessage) and message.call_id in new_ids:
            message = replace(message, call_id=new_ids[message.call_id])
        elif isinstance(message, AssistantMessage) and message.calls:
            new_ids = {}
            if message.provider not in accepted:
                new_ids = {call.id: _digest(at, call.id) for call in message.calls}
                calls = (replace(call, opaque={"id": new_ids[call.id]}) for call in message.calls)
                message = AssistantMessage(message.text, tuple(calls))
        yield message


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:9]


def is_as_written(message: AssistantMessage, written: ChatResponse) -> bool:
    """Tell whether a message still says what the model wrote, and has not been shortened."""
    try:
        kept, made = (
            [(call.id, json.loads(call.arguments or "{}")) for call in each.calls]
            for each in (message, written)
        )
    except ValueError:
        return False
    return kept == made and message.text == written.text.strip()

"""Encode a request for `/chat/completions`."""

from mentals.base.text import Json
from mentals.models.completion import text_of


def split_for_reading(body: Json) -> tuple[list[tuple[str, list[str]]], Json]:
    """Return the speaker and the texts of each message in a body, and the rest of the body."""
    messages = []
    for message in body["messages"]:
        functions = [call["function"] for call in message.get("tool_calls", ())]
        texts = [text_of(message), *(f"{f['name']} {f['arguments']}" for f in functions)]
        messages.append((message["role"], [text for text in texts if text]))
    return messages, {key: value for key, value in body.items() if key != "messages"}

"""Read the requests that OpenAI's clients send to `mentals serve`, and write its responses."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from mentals.base.errors import UsageError
from mentals.base.text import Json
from mentals.core.turns import Usage

END_OF_STREAM = "[DONE]"


class _Part(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        if other := next((part for part in self.content if part.type != "text"), None):
            raise UsageError(f"a message may hold only text, and one holds `{other.type[:40]}`")
        return "\n".join(part.text for part in self.content)


class _StreamOptions(Struct):
    include_usage: bool | None = None


class CompletionRequest(Struct):
    """The body of a client's request to `/chat/completions`."""

    model: str
    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    metadata: Json | None = None
    user: str | None = None
    n: Literal[1] | None = None

    def texts(self) -> list[tuple[str, str]]:
        """Return the speaker and the text of each message. Raises UsageError for an image."""
        return [(each.role.replace("developer", "system"), each.text()) for each in self.messages]

    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)


class CompletionWriter:
    """Writes one reply, either whole or as the chunks of a stream."""

    def __init__(self, id: str, created: int, model: str) -> None:
        self._head: Json = {"id": f"chatcmpl-{id}", "created": created, "model": model}

    def add_warnings(self, warnings: Iterable[str]) -> None:
        """Put the warnings into everything that is written from now on."""
        self._head["warnings"] = list(warnings)

    def whole(self, text: str, usage: Usage) -> Json:
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return self._head | {"object": "chat.completion", "choices": [choice], **_usage(usage)}

    def first_chunk(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""})

    def text_chunk(self, text: str) -> Json:
        return self._chunk({"content": text})

    def last_chunk(self) -> Json:
        return self._chunk({}, "stop")

    def usage_chunk(self, usage: Usage) -> Json:
        return self._chunk({}) | {"choices": [], **_usage(usage)}

    def _chunk(self, delta: Json, finish: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}


def _usage(usage: Usage) -> Json:
    counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    return {"usage": counts | {"total_tokens": sum(counts.values())}}


def model_body(name: str, created: int) -> Json:
    return {"id": name, "object": "model", "created": created, "owned_by": "mentals"}


def model_list_body(names: Iterable[str], created: int) -> Json:
    return {"object": "list", "data": [model_body(name, created) for name in names]}


def error_body(message: str, kind: str) -> Json:
    return {"error": {"message": message, "type": kind, "code": kind}}

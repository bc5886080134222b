"""A model's reply as the endpoint sends it, put together from a stream or from one object."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from mentals.base.text import as_text
from mentals.core.events import Emit
from mentals.models.endings import CALLS, Ending, ending_of, plain_spelling

Json = dict[str, Any]
OnText = Callable[[str], None]  # hears each piece of a reply as it arrives


@dataclass
class Completion:
    content: str = ""
    reasoning: str = ""
    tool_calls: list[Json] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)  # to be sent back with a turn that has tool calls
    finish_reason: str | None = None
    usage: Json = field(default_factory=dict)
    refusal: str = ""
    rejection: str = ""  # why the endpoint would not pass on the call that the content holds
    served_by: str = ""  # the provider and the model, among which a router may choose

    @property
    def ending(self) -> Ending:
        if self.refusal:
            return "refused"
        lacks_calls = plain_spelling(self.finish_reason or "") in CALLS and not self.tool_calls
        if self.rejection or lacks_calls:
            return "rejected_call"
        return ending_of(self.finish_reason)

    @property
    def has_separate_reasoning(self) -> bool:
        return bool(self.reasoning.strip())


class Completer(Protocol):
    async def complete(self, body: Json, on_text: OnText, emit: Emit) -> Completion: ...


class Assembler:
    """Raises TypeError, AttributeError or LookupError for a chunk of the wrong shape."""

    def __init__(self) -> None:
        self._completion = Completion()
        self._texts: dict[str, list[str]] = {
            "content": [],
            "reasoning_content": [],
            "reasoning": [],
            "refusal": [],
        }
        self._by_index: dict[object, Json] = {}

    def add(self, chunk: Mapping[str, Any]) -> str:
        """Take in one chunk, or a whole reply, and return the text that it adds."""
        completion = self._completion
        if isinstance(chunk.get("usage"), dict):
            completion.usage = chunk["usage"]
        if not chunk.get("choices"):
            return ""
        if chunk.get("model"):
            completion.served_by = f"{chunk.get('provider')} {chunk['model']}"
        choice = chunk["choices"][0]
        self._note_finish(choice)
        delta = choice.get("delta") or choice.get("message") or {}
        added = ""
        for key, text in _texts_in(delta).items():
            self._texts[key].append(text)
            added = text or added
        if details := delta.get("reasoning_details"):
            completion.opaque.setdefault("reasoning_details", []).extend(details)
        for piece in delta.get("tool_calls") or ():
            added += self._add_to_call(piece, whole="delta" not in choice)
        return added

    def _note_finish(self, choice: Json) -> None:
        """Keep the first sign of trouble, which a gateway may follow with a plain `stop`."""
        completion = self._completion
        reason, native = (as_text(choice.get(key) or "") for key in _FINISH_KEYS)
        if ending_of(native) in ("cut", "refused", "rejected_call"):
            reason = native
        if reason and ending_of(completion.finish_reason or "stop") == "whole":
            completion.finish_reason = reason

    def _add_to_call(self, piece: Json, whole: bool) -> str:
        """Servers omit `index` or `id`, or give every call index 0: a new id opens a new call."""
        calls, function = self._completion.tool_calls, piece.get("function") or {}
        index, id = piece.get("index"), piece.get("id")
        call = self._by_index.get(index) if index is not None else calls[-1] if calls else None
        renamed = call and function.get("name") and call["function"]["name"]
        if call is None or whole or (id != call.get("id", id) if id else renamed):
            call = {"type": "function", "function": {"name": "", "arguments": []}}
            calls.append(call)
        self._by_index[index] = call
        call |= {key: value for key, value in piece.items() if value and key not in _OWN_KEYS}
        call["function"]["name"] = str(function.get("name") or call["function"]["name"])
        arguments = as_text(function.get("arguments") or "")
        call["function"]["arguments"].append(arguments)
        return arguments

    def finish(self) -> Completion:
        completion = self._completion
        texts = {key: "".join(pieces) for key, pieces in self._texts.items()}
        completion.content = texts["content"]
        completion.refusal = texts["refusal"].strip()
        completion.reasoning = texts["reasoning_content"] or texts["reasoning"]
        if texts["reasoning_content"]:
            completion.opaque["reasoning_content"] = texts["reasoning_content"]
        for call in completion.tool_calls:
            call["function"]["arguments"] = "".join(call["function"]["arguments"])
        return completion


_OWN_KEYS = ("index", "function")
_FINISH_KEYS = ("finish_reason", "native_finish_reason")


def count_in(table: object, key: str, otherwise: int) -> int:
    """Return a number from a reply's usage, whatever shape the server gave that."""
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, int) and value >= 0 else otherwise


def _texts_in(delta: Json) -> dict[str, str]:
    """Return a delta's texts by field. Thinking and refusals may also be parts of the content."""
    texts = {key: _text(delta.get(key)) for key in ("reasoning", "reasoning_content", "refusal")}
    content = delta.get("content")
    for part in content if isinstance(content, list) else ():
        if part.get("type") == "refusal":
            texts["refusal"] += _text(part.get("refusal") or part.get("text")) or "no reason given"
        elif part.get("type") == "thinking":
            texts["reasoning"] += _text(part.get("thinking"))
    return texts | {"content": _text(content)}


def text_of(message: Json) -> str:
    """Without its images."""
    return _text(message["content"])


def _text(content: object) -> str:
    if isinstance(content, list):  # parts, among which thinking has another type
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return as_text(content) if content else ""

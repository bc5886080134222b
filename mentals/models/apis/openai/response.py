"""Decode a chat completion, from the chunks of a stream or from one object."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from mentals.base.text import Json, as_text
from mentals.models.apis.bodies import count_in, reported_cost
from mentals.models.apis.finish_reasons import classify_finish
from mentals.models.chat import ChatResponse, TokenCounts, ToolCall

_CACHE_READS = ("cache_read_input_tokens", "prompt_cache_hit_tokens", "num_cached_tokens")


@dataclass
class _PartialCall:
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=lambda: {"type": "function"})


class ResponseBuilder:
    """Collects the chunks of one reply."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)  # by field
        self._calls: list[_PartialCall] = []
        self._calls_by_index: dict[object, _PartialCall] = {}
        self._opaque: Json = {}
        self._usage: Json = {}
        self._finish_reason = self._served_by = self._service_tier = ""
        self._ends_with_usage = False

    @property
    def is_cut(self) -> bool:
        return classify_finish(self._finish_reason) == "cut"

    def add(self, chunk: Any) -> str:
        """Take in one chunk, or a whole reply, and return the text that it adds.

        Raises TypeError, AttributeError or LookupError for a chunk of the wrong shape.
        """
        self._ends_with_usage = bool(count_in(chunk.get("usage"), "completion_tokens"))
        if isinstance(chunk.get("usage"), dict):
            self._usage = chunk["usage"]
        self._service_tier = str(chunk.get("service_tier") or self._service_tier)
        if not chunk.get("choices"):
            return ""
        if chunk.get("model"):
            self._served_by = f"{chunk.get('provider')} {chunk['model']}"
        choice = chunk["choices"][0]
        self._note_finish(choice)
        delta = choice.get("delta") or choice.get("message") or {}
        added = ""
        for key, text in _texts_by_field(delta).items():
            self._texts[key].append(text)
            added = text or added
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail, is_whole="delta" not in choice)
        for piece in delta.get("tool_calls") or ():
            added += self._add_to_call(piece, is_whole="delta" not in choice)
        return added

    def _add_detail(self, piece: Json, is_whole: bool) -> None:
        """Join the pieces of a block of reasoning, since its signature holds for the whole text."""
        details = self._opaque.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        is_same = all(last.get(key) == piece.get(key) for key in ("index", "type"))
        if is_whole or not (last and is_same) or "data" in piece:
            details.append({**piece})
            return
        for key, value in piece.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _note_finish(self, choice: Json) -> None:
        """Keep the first sign of trouble, which a gateway may follow with a plain `stop`."""
        reason = as_text(choice.get("native_finish_reason") or "")
        if classify_finish(reason) not in ("cut", "refused", "rejected_call"):
            reason = as_text(choice.get("finish_reason") or "")
        if reason and classify_finish(self._finish_reason or "stop") == "whole":
            self._finish_reason = reason

    def _add_to_call(self, piece: Json, is_whole: bool) -> str:
        function = piece.get("function") or {}
        index = piece.get("index")
        call = self._calls_by_index.get(index)
        if is_whole or call is None or _starts_another_call(call, piece.get("id"), function):
            call = _PartialCall()
            self._calls.append(call)
            self._calls_by_index[None] = call  # a piece without an index continues the latest
        self._calls_by_index[index] = call
        call.opaque |= {k: v for k, v in piece.items() if v and k not in ("index", "function")}
        call.name = str(function.get("name") or call.name)
        call.arguments.append(as_text(function.get("arguments") or ""))
        return call.arguments[-1]

    def build(self, is_streamed: bool, has_end_mark: bool) -> ChatResponse:
        texts = defaultdict(str, {key: "".join(pieces) for key, pieces in self._texts.items()})
        calls = tuple(ToolCall(c.name, "".join(c.arguments), c.opaque) for c in self._calls)
        if texts["reasoning_content"]:
            self._opaque["reasoning_content"] = texts["reasoning_content"]
        reason = self._finish_reason
        # A gateway may also close a broken stream with the mark, but then it has no usage to give.
        has_ended = not is_streamed or (has_end_mark and self._ends_with_usage)
        if not reason and has_ended and (texts["content"] or calls):
            reason = "stop"
        refusal = texts["refusal"].strip()
        return ChatResponse(
            text=texts["content"],
            finish="refused" if refusal else classify_finish(reason, has_calls=bool(calls)),
            raw_finish=reason,
            reasoning=texts["reasoning_content"] or texts["reasoning"],
            calls=calls,
            tokens=_token_counts(self._usage),
            opaque=self._opaque,
            refusal=refusal,
            served_by=self._served_by,
            cost=reported_cost(self._usage),
            service_tier=self._service_tier,
        )


def _starts_another_call(call: _PartialCall, id: object, function: Json) -> bool:
    """Servers omit `index` or `id`, or give every call index 0, so a new id or name decides."""
    if id:
        return bool(id != call.opaque.get("id", id))
    return bool(function.get("name") and call.name)


def _token_counts(usage: Json) -> TokenCounts:
    details = usage.get("prompt_tokens_details")
    reads = [
        count_in(details, "cached_tokens") or 0,
        *(count_in(usage, name) or 0 for name in _CACHE_READS),
    ]
    writes = [
        count_in(usage, "cache_creation_input_tokens"),
        count_in(details, "cache_write_tokens"),
    ]
    read, wrote = count_in(usage, "prompt_tokens"), count_in(usage, "completion_tokens")
    cached, written = max(reads), max(count or 0 for count in writes)
    if read is not None and wrote is not None:  # Gemini counts its thinking only in the total
        unexplained = (count_in(usage, "total_tokens") or 0) - read - wrote
        wrote += unexplained if unexplained > 0 and unexplained != cached + written else 0
    return TokenCounts(read, wrote, cached, written, maybe_uncounted=cached + written)


def _texts_by_field(delta: Json) -> dict[str, str]:
    """Return a delta's texts. Thinking and refusals may also be parts of its content."""
    texts = {key: _text_in(delta.get(key)) for key in ("reasoning", "reasoning_content", "refusal")}
    content = delta.get("content")
    for part in content if isinstance(content, list) else ():
        if part.get("type") == "refusal":
            reason = _text_in(part.get("refusal") or part.get("text"))
            texts["refusal"] += reason or "no reason given"
        elif part.get("type") == "thinking":
            texts["reasoning"] += _text_in(part.get("thinking"))
    return texts | {"content": _text_in(content)}


def _text_in(content: object) -> str:
    """Return the text of a message's content, without any images or thinking."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return as_text(content) if content else ""

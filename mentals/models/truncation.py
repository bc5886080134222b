"""Notice from the token counts that a server has dropped part of a prompt, as Ollama does."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from mentals.core.events import Path
from mentals.models.completion import Completion, Json, count_in, text_of

_SMALLEST_WINDOW = 512  # tokens; a lower count is a placeholder, and no evidence
_SLACK = 128  # tokens that a chat template may add to one request and not to the next
_MOST_CONTEXTS = 1000
_REMEDY = "if so, raise the server's context length (Ollama: OLLAMA_CONTEXT_LENGTH)"
_HAN, _KANA, _HANGUL = "\u3400-\u9fff", "\u3040-\u30ff", "\uac00-\ud7af"
_LETTER = rf"[^\x00-\x40\x5b-\x60\x7b-\x7f\s{_HAN}{_KANA}{_HANGUL}]"
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
# Tokenizers rarely join two of these. One sign before a word is left out, since they do join that.
_TOKEN = re.compile(
    rf"{_LETTER}{{1,20}}|[0-9]{{1,3}}|\n[ \t]{{2,}}+(?=\S)"
    rf"|[{_HAN}]{{1,2}}+[{_KANA}]{{0,2}}|[{_KANA}]{{1,10}}|[{_HANGUL}]{{1,3}}"
    rf"|(?<= ){_PUNCTUATION}++|{_PUNCTUATION}{{2,}}+|{_PUNCTUATION}(?!{_LETTER})"
)
_MARGIN = 0.85
_MOST_PER_BYTE = 0.24  # some gateways report a quarter of the characters in place of a count


def fewest_tokens(text: str) -> int:
    """Return a number of tokens that the text has at least, in any common tokenizer."""
    _, pieces = _TOKEN.subn("", text)
    return int(min(pieces * _MARGIN, len(text.encode(errors="replace")) * _MOST_PER_BYTE))


class _Accepted(NamedTuple):
    """The last request of a context that was read whole."""

    fingerprints: list[int]  # of its settings, and then of each message
    fewest: int
    read: int


class TruncationDetector:
    """Belongs to one run and one model. It counts each message of a growing context once."""

    def __init__(self) -> None:
        self._accepted: dict[Path, _Accepted] = {}
        self._cut_at: set[int] = set()

    def evidence(self, context: Path, body: Json, completion: Completion) -> str:
        """Return what shows that the server dropped text from this request, or else nothing."""
        read = count_in(completion.usage, "prompt_tokens", 0)
        if read < _SMALLEST_WINDOW:
            return ""
        messages = body["messages"]
        settings = [body.get("tools"), body.get("response_format"), completion.served_by]
        fingerprints = [hash(json.dumps(each)) for each in (settings, *messages)]
        before = self._accepted.get(context)
        if before and before.fingerprints != fingerprints[: len(before.fingerprints)]:
            before = None
        known = len(before.fingerprints) - 1 if before else 0
        added = sum(map(_fewest_in, messages[known:]))
        fewest = added + (before.fewest if before else 0)
        is_comparable = not any(map(_has_reasoning, messages[:known]))

        most = read + _cached_tokens(completion.usage)  # some servers count those apart
        if most < fewest:
            seen = f"of a request that has at least {fewest:,}"
        elif before and is_comparable and _grew_too_little(before.read, most, added):
            seen = f"of a request that adds at least {added:,} to one of {before.read:,}"
        elif read in self._cut_at:
            seen = "again, as it did of a request that it cut"
        else:
            self._remember(context, _Accepted(fingerprints, fewest, read))
            return ""
        self._cut_at.add(read)
        return f"it read {read:,} tokens {seen}, so it seems to drop text; {_REMEDY}"

    def _remember(self, context: Path, request: _Accepted) -> None:
        self._accepted.pop(context, None)
        self._accepted[context] = request
        if len(self._accepted) > _MOST_CONTEXTS:
            del self._accepted[next(iter(self._accepted))]


def _grew_too_little(before: int, now: int, added: int) -> bool:
    return now < before or before + added - now > max(_SLACK, added // 4)


def _fewest_in(message: Json) -> int:
    calls: Sequence[Json] = message.get("tool_calls", ())
    # Templates write arguments anew, without JSON's escapes, so those count for half.
    arguments = sum(fewest_tokens(call["function"]["arguments"]) for call in calls) // 2
    text = text_of(message)
    if message["role"] == "assistant":  # templates drop all before this tag
        text = text.rpartition("</think>")[2]
    return fewest_tokens(text) + arguments


def _has_reasoning(message: Json) -> bool:
    """A template keeps the reasoning of the latest turns only, so a request can shrink."""
    if message["role"] != "assistant":
        return False
    is_signed = any("extra_content" in call for call in message.get("tool_calls", ()))
    has_field = "reasoning_content" in message or "reasoning_details" in message
    return is_signed or has_field or "</think>" in text_of(message)


def _cached_tokens(usage: Json) -> int:
    names = ("cache_read_input_tokens", "prompt_cache_hit_tokens", "num_cached_tokens")
    details = usage.get("prompt_tokens_details")
    read = [count_in(details, "cached_tokens", 0), *(count_in(usage, name, 0) for name in names)]
    written = count_in(usage, "cache_creation_input_tokens", 0)
    return max(read) + max(written, count_in(details, "cache_write_tokens", 0))

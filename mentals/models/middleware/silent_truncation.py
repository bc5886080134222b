"""Notice from the token counts that a server has dropped part of a prompt, as Ollama does."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from mentals.base.errors import RequestRejected
from mentals.core.events import Path
from mentals.models.chat import AssistantMessage, ChatRequest, ChatResponse, Message
from mentals.models.errors import ContextFull

Send = Callable[[ChatRequest], Awaitable[ChatResponse]]

_USUAL_WINDOWS = [2**power for power in range(11, 21)]  # from 2,048 tokens
_PADDING = " and so on" * 50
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
    """Compares the counts of one model within one run. It estimates each message only once."""

    def __init__(self) -> None:
        self._accepted: dict[Path, _Accepted] = {}
        self._cut_at: set[int] = set()

    async def evidence(
        self, context: Path, request: ChatRequest, response: ChatResponse, send: Send
    ) -> str:
        """Return what shows that the server dropped text from this request, or else nothing.

        If the count is suspect and nothing else settles it, one more request goes to `send`.
        """
        read = response.tokens.input or 0
        if read < _SMALLEST_WINDOW:
            return ""
        messages = request.messages
        settings = (request.system, request.tools, request.schema, response.served_by)
        fingerprints = [hash(repr(each)) for each in (settings, *messages)]
        before = self._accepted.get(context)
        if before and before.fingerprints != fingerprints[: len(before.fingerprints)]:
            before = None
        known = len(before.fingerprints) - 1 if before else 0
        added = sum(map(_fewest_in, messages[known:]))
        fewest = added + (before.fewest if before else fewest_tokens(request.system))
        is_comparable = not any(map(_has_reasoning, messages[:known]))

        most = read + response.tokens.maybe_uncounted
        if most < fewest:
            seen = f"of a request that has at least {fewest:,}"
        elif before and is_comparable and _grew_too_little(before.read, most, added):
            seen = f"of a request that adds at least {added:,} to one of {before.read:,}"
        elif read in self._cut_at:
            seen = "again, as it did of a request that it cut"
        elif read in _USUAL_WINDOWS and await _ignores_padding(request, read, send):
            seen = "of this request, and no more of a longer one"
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


async def _ignores_padding(request: ChatRequest, read: int, send: Send) -> bool:
    """Send a longer copy of the request, and tell whether the server's count fails to grow."""
    *earlier, last = request.messages
    padded = replace(last, text=last.text + _PADDING)
    with suppress(ContextFull, RequestRejected):  # a server that refuses does not cut in silence
        tokens = (await send(replace(request, messages=(*earlier, padded), max_tokens=1))).tokens
        if tokens.input:
            # The probe repeats the request, so a count that leaves out a cache would shrink.
            return tokens.input == read or tokens.input + tokens.maybe_uncounted <= read
    return False


def _fewest_in(message: Message) -> int:
    if not isinstance(message, AssistantMessage):
        return fewest_tokens(message.text)
    # Templates write arguments anew, without JSON's escapes, so those count for half.
    arguments = sum(fewest_tokens(call.arguments) for call in message.calls) // 2
    # They also drop all that stands before this tag.
    return fewest_tokens(message.text.rpartition("</think>")[2]) + arguments


def _has_reasoning(message: Message) -> bool:
    """Tell whether the message holds reasoning, which a template keeps for the last turns only."""
    if not isinstance(message, AssistantMessage):
        return False
    is_signed = any(call.opaque.keys() - {"id", "type"} for call in message.calls)
    return is_signed or bool(message.opaque) or "</think>" in message.text

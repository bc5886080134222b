"""Notice a reply that repeats itself for ever, which on a CPU would take many minutes."""

import re

from mentals.models.errors import Looping

_FEWEST_ROUNDS = 4
_SHORTEST_LOOP, _LONGEST_ROUND, _TAIL = 300, 500, 40  # characters


class LoopDetector:
    """Watches the text of one reply as it arrives."""

    def __init__(self, prompt: str) -> None:
        self._prompt = prompt
        self._text = ""

    def add(self, piece: str) -> None:
        """Take in more text. Raises Looping, unless the reply may be copying from its prompt."""
        self._text += piece
        text, tail = self._text, self._text[-_TAIL:]
        before = text.rfind(tail, max(0, len(text) - _LONGEST_ROUND - _TAIL), len(text) - 1)
        period = len(text) - _TAIL - before
        span = max(_SHORTEST_LOOP, _FEWEST_ROUNDS * period)
        if before < 0 or len(text) < span or text[-span:-period] != text[period - span :]:
            return
        if not _is_in(text[-span:], self._prompt):
            raise Looping(text, text[: len(text) - span + period])


def _is_in(stretch: str, prompt: str) -> bool:
    """Tell whether the prompt holds the stretch, apart from white space and JSON's escapes."""

    def letters(text: str) -> str:
        return re.sub(r'\\[nrt]|[\s\\"]', "", text)

    inner = letters(stretch[1:-1])[1:]  # an escape may be cut in two at either end
    return bool(inner) and inner in letters(prompt)

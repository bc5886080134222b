"""A model sees only LF, so its text is given the line ends of the text that it replaces."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from mentals.base.documents import unix_line_ends

LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BARE_LF = re.compile(r"(?<!\r)\n")
_MOST_LINES_COMPARED_EXACTLY = 2000  # with many equal lines, the time grows faster than the text


def usual_line_end(text: str, default: str = "\n") -> str:
    counts = Counter(LINE_END.findall(text))
    return counts.most_common(1)[0][0] if counts else default


def with_line_ends_of(old: str, new: str, default: str = "\n") -> str:
    """Translate each bare LF in `new`. Where `old` has several kinds, a line keeps its own."""
    usual = usual_line_end(old, default)
    if len(set(LINE_END.findall(old))) <= 1:
        return _BARE_LF.sub(usual, new)
    old_lines, new_lines = _LINE.findall(old), _LINE.findall(new)
    ends = [usual] * len(new_lines)
    for old_at, new_at in _counterparts(old_lines, new_lines):
        ends[new_at] = usual_line_end(old_lines[old_at], usual)
    return "".join(_BARE_LF.sub(end, line) for line, end in zip(new_lines, ends, strict=True))


def _counterparts(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pair the index of each line that is kept or changed with its index in the new text."""
    from difflib import SequenceMatcher

    old, new = [unix_line_ends(line) for line in old], [unix_line_ends(line) for line in new]
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    yield from ((at, at) for at in range(head))
    yield from ((len(old) - back, len(new) - back) for back in range(1, tail + 1))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    is_long = max(len(old), len(new)) > _MOST_LINES_COMPARED_EXACTLY
    matcher = SequenceMatcher(None, old, new, autojunk=is_long)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for step in range(min(old_end - old_start, new_end - new_start)):
            yield head + old_start + step, head + new_start + step


def _common_start(first: Sequence[str], second: Sequence[str]) -> int:
    shorter = min(len(first), len(second))
    return next((at for at in range(shorter) if first[at] != second[at]), shorter)

"""Word an instruction for a small model, and draw hints from the instruction's own text.

The hints know English alone, and a body in another language gets none.
"""

import re
from collections.abc import Sequence

from mentals.core.turns import Body, Input, Omitted, Part, Prompt, Turn
from mentals.lang.sentences import is_english
from mentals.models import wording
from mentals.models.parts import parts_of

_SHORT_INPUT = 200  # characters
_FEW = 4  # a longer list is no hint
_QUOTED = re.compile(r'"([^"\n]*)"')
_CAPITALS = re.compile(r"\b[A-Z][A-Z_]{2,}\b")
_LOOP = re.compile(
    r"(?i)\b(until|while|repeat\w*|again|retry|poll|wait|loop|times|twice|go back|as long as"
    r"|keep \w+ing)\b"
)
_REPEATS = re.compile(r"(?i)\b(times|repeat\w*|copies|identical)\b")
_QUOTES = re.compile(
    r'(?i)\b(in|inside|within|between|with|the) (double )?quot|json string|string literal|\A\s*"'
)
_SENTENCE = r"(.{2,200}?[.!?]\"?)(?= +[A-Z]| *\n|\Z)"
_FIRST = re.compile(rf"(?:1[.)] +)?(?!You\b|Never\b|Do not\b)(?=[^\W\d]){_SENTENCE}")
_CONDITION = re.compile(rf"\b(?=If |Unless |Should |In case ){_SENTENCE}")
_FAILURE = re.compile(r"\b(fail|error|missing|not?\b|cannot|wrong)|n't", re.IGNORECASE)


def task_text(prompt: Prompt) -> str:
    """Put the instruction last, where it is neither forgotten nor continued by the input.

    Only an input of one short line follows it, as a question follows the facts.
    """
    rest = [part for part in prompt.parts if not isinstance(part, Body)]
    before = [wording.part_text(part, prompt) for part in rest if not _is_short(part)]
    after = [wording.part_text(part, prompt) for part in rest if _is_short(part)]
    body = body_of(prompt)
    if body and any(before):
        body = f"Instruction:\n{body}"
    return wording.joined(*before, body, *after)


def body_of(prompt: Prompt) -> str:
    return "".join(part.text for part in prompt.parts if isinstance(part, Body))


def _is_short(part: Part) -> bool:
    if not isinstance(part, Input) or part.attachments or part.recalled or not part.text:
        return False
    return len(part.text) <= _SHORT_INPUT and "\n" not in part.text.strip()


def opening(prompt: Prompt) -> str:
    """Word the first prompt of a call, and say how to begin."""
    body = body_of(prompt).strip()
    if follows_a_gap(prompt):
        return wording.joined(task_text(prompt), _about_capitals(body), "Go on from where you are.")
    # A model that is asked for conclusions before it has any facts makes some up.
    if any(wording.part_text(each, prompt) for each in prompt.parts if not isinstance(each, Body)):
        start = (
            "In your thought, answer any question that the text above settles, "
            "and then choose the first action."
        )
    elif is_english(body) and (first := _FIRST.match(body)) and first.end() < len(body):
        start = f"Begin with this: {first[1]}"
    else:
        start = "Begin with the instruction's first step."
    return wording.joined(
        task_text(prompt), _about_capitals(body), f"You have done nothing yet. {start}"
    )


def follows_a_gap(prompt: Prompt) -> bool:
    """Return whether the prompt stands for earlier turns that were left out."""
    return any(isinstance(part, Omitted) for part in prompt.parts)


def _about_capitals(body: str) -> str:
    """Point out words in capitals within a longer quotation. One quoted alone is meant as is."""
    phrases = (each for each in _QUOTED.findall(body) if not each.isupper())
    words = list(dict.fromkeys(word for each in phrases for word in _CAPITALS.findall(each)))
    if not (0 < len(words) <= _FEW and is_english(body)):
        return ""
    return f"If {' or '.join(words)} is a placeholder, write the real value in its place."


def may_repeat(body: str) -> bool:
    """Tell whether the same call with the same result could be what the body asks for."""
    return bool(_LOOP.search(body) or not is_english(body))


def may_want_repeats(turns: Sequence[Turn]) -> bool:
    """Tell whether the instruction may ask for a text that repeats within one reply."""
    return _may_speak_of(_REPEATS, turns)


def may_want_quotes(turns: Sequence[Turn]) -> bool:
    """Tell whether the instruction may ask for quotation marks around the whole answer."""
    return _may_speak_of(_QUOTES, turns)


def _may_speak_of(words: re.Pattern[str], turns: Sequence[Turn]) -> bool:
    texts = [part.text or "" for part in parts_of(turns, Body | Input)]
    return any(map(words.search, texts)) or not any(map(is_english, texts))


def on_failure(body: str) -> str:
    """Return the body's sentences on what to do if something goes wrong."""
    found = (each for each in _CONDITION.findall(body) if _FAILURE.search(each.partition(",")[0]))
    sentences = list(dict.fromkeys(found))
    return " ".join(sentences) if len(sentences) <= _FEW else ""

"""This module words a step's messages and its result as posts that fit Discord's limits."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import regex
from semantic_text_splitter import TextSplitter

from mentals.base.errors import AgentFailed, EndpointError, Interrupted, LimitError
from mentals.base.text import count, one_line
from mentals.core.hits import Hit
from mentals.server.tasks import Question, StepResult

LONGEST_POST = 2000
MOST_PARTS = 8  # a longer text is sent as a file
RESUME = "resume"
_FENCE = re.compile(r"```(\w{1,20}(?=\n))?")
_ROOM_FOR_FENCES = 30
_BREAKS = {
    EndpointError.status: "A service that I need has failed.",
    Interrupted.status: "I was stopped.",
}


class Post(NamedTuple):
    """A post is one Discord message. Its key is the same each time that the step is told."""

    key: str
    text: str
    buttons: Sequence[tuple[str, str]] = ()  # each label, and the answer that it gives
    file: str = ""


def length(text: str) -> int:
    """Count as strictly as any client does, with two for an emoji."""
    return len(text.encode("utf-16-le", "replace")) // 2


def split(text: str) -> list[str]:
    """Split between paragraphs, lines or words. Code that is split stays code in each part."""
    if length(text) <= LONGEST_POST:
        return [text] if text.strip() else []
    splitter = TextSplitter.from_callback(length, LONGEST_POST - _ROOM_FOR_FENCES, trim=False)
    parts, open_fence = [], ""
    paired = len(_FENCE.findall(text)) // 2 * 2  # Discord shows a last, odd one as text
    for chunk in splitter.chunks(text):
        opening = open_fence and f"{open_fence}\n"
        for fence in islice(_FENCE.finditer(chunk), paired):
            paired -= 1
            open_fence = "" if open_fence else fence[0]
        if chunk.strip():
            parts.append(opening + chunk + ("\n```" if open_fence else ""))
    return parts


def posts_for(key: str, text: str, buttons: Sequence[tuple[str, str]] = ()) -> list[Post]:
    """Return the posts of one text. Any buttons come after all of it."""
    if len(text) > MOST_PARTS * LONGEST_POST or len(parts := split(text)) > MOST_PARTS:
        return [Post(key, "This is too long for a message, so it is in a file.", buttons, text)]
    numbered = enumerate(parts, 1)
    return [Post(f"{key} {at}", part, buttons if at == len(parts) else ()) for at, part in numbered]


def posts_of_messages(messages: Sequence[str], first: int = 0) -> Iterator[Post]:
    for at, text in enumerate(messages[first:], first):
        yield from posts_for(f"message {at}", text)


def posts_of_result(result: StepResult) -> Iterator[Post]:
    yield from posts_of_messages(result.messages)
    if result.question:
        yield from _posts_of_question(result.question)
        return
    said = "".join(result.texts()[len(result.messages) :])
    if not (said.strip() or result.error or any(map(str.strip, result.messages))):
        said = "I have finished, with an empty answer."
    yield from posts_for("answer", said)
    if result.error:
        buttons = [("Resume", RESUME)] if result.status in _BREAKS else []
        yield from posts_for("error", _error_text(result), buttons)
    remarks = list(map(_recalled, result.memories))
    if result.warnings:  # they can name the host's files and collections
        remarks.append(f"The bot's log has {count(len(result.warnings), 'warning')} about this.")
    yield from posts_for("remarks", "\n".join(f"-# {one_line(each, 300)}" for each in remarks))


def _error_text(result: StepResult) -> str:
    """Only the agent's own reason is posted, since other errors can name the host's addresses."""
    if result.status == AgentFailed.status:
        return f"I could not do that: {result.error_without_hint}"
    if result.status == LimitError.status:
        return "I reached a limit, and did not finish."
    return f"{_BREAKS.get(result.status, 'I could not run.')} The bot's log says why."


def _recalled(hit: Hit) -> str:
    origin = ", ".join(filter(None, [hit.collection, hit.origin(brief=True)]))
    return f"Recalled from {origin}: {one_line(hit.text, 120)}"


def _posts_of_question(question: Question) -> list[Post]:
    if question.kind == "text":
        buttons = [(choice.capitalize(), choice) for choice in question.choices]
        return posts_for("question", question.text.strip() or "Your answer?", buttons)
    # What is approved must not hide behind invisible characters, nor leave its block of code.
    preview = regex.sub(
        r"(?![\t\n])[\p{Cc}\p{Cf}]|(?<=`)`|^`|`$",
        lambda sign: f"\\u{{{ord(sign[0]):x}}}",
        question.preview,
    )
    text = f"May I call `{question.callee}`?\n```\n{preview}\n```"
    return posts_for("question", text, [("Allow", "yes"), ("Refuse", "no")])

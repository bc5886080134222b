"""These functions prepare text that is about to be shown to a person or a model."""

import json
from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]
EXIT_STATUS = "[exit status {}]"  # ends the result of a command
YES, NO = ("yes", "y"), ("no", "n")


def as_text(value: object) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def well_formed(text: str) -> str:
    """Join split surrogate pairs and replace lone ones, which UTF-8 cannot carry."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def one_line(text: str, width: int) -> str:
    """Return the start of a text, on one line of at most `width` characters."""
    start = text.lstrip()[: width * 8]
    line = " ".join(start.split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def head_and_tail(head: str, tail: str, left_out: int) -> str:
    return f"{head}\n[... {left_out:,} characters cut ...]\n{tail}"


def shorten(text: str, keep: int) -> str:
    """Keep `keep` characters from the two ends of a text, and say how many were cut."""
    if len(text) <= keep:
        return text
    head, tail = text[: keep - keep // 2], text[len(text) - keep // 2 :]
    return head_and_tail(head, tail, len(text) - keep)


def strip_answer(text: str) -> str:
    """Remove leading blank lines and trailing space. The first line keeps its indent."""
    text = text.rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]


def timestamp() -> str:
    """Return the current local time with its offset."""
    import datetime

    return datetime.datetime.now().astimezone().isoformat(timespec="seconds")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a hint that names the nearest choice, or "" if none is near."""
    match = closest(word, choices)
    return f"did you mean `{match}`?" if match else ""

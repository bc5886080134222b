"""These rules say what may be a name, and when two names are the same."""

import re
import unicodedata

_ASCII_NAME = re.compile(r"-*\w[\w-]*")


def is_name(word: str) -> bool:
    """Tell whether this is one word of letters in any script, digits, `_` and `-`."""
    if not word.isascii():  # Thai and Indic vowels are marks, which `\w` leaves out
        word = "".join(char for char in word if unicodedata.category(char)[0] != "M")
    return _ASCII_NAME.fullmatch(word) is not None


def as_name(text: str) -> str:
    """Join the words of a title with dashes. The result is a name, or empty."""
    kept = "".join(char if is_name(f"a{char}") else " " for char in text)
    name = "-".join(kept.split())
    return name if is_name(name) else ""


def fold(name: str) -> str:
    """Return the form in which names are compared, whatever their letter case."""
    return unicodedata.normalize("NFC", name).casefold()


def squeezed(key: str) -> str:
    """Return the form in which keys are compared, so that `Max Steps` is `max_steps`."""
    return re.sub("[_. -]", "", key.lower())

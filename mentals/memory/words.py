"""This module splits text in any script into the terms by which it is found."""

import unicodedata
from functools import lru_cache
from itertools import pairwise

import regex
from Stemmer import Stemmer

LONGEST_TERM = 64
# Korean has spaces, but its particles are joined to the word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"([[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+)", regex.V1
)
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{M}+")
_CLITIC = regex.compile(r"\b[a-z]{2,6}n['’]t\b|(?<=\w)['’](?:s|m|d|re|ve|ll)\b")
_ACRONYM = regex.compile(r"\b[A-Z]{2,}\b")
_SIGNED = regex.compile(r"\b([a-z])(\+\+|#)")  # C++ and C# are not C
_STROKED = str.maketrans("łøđı", "lodi")
_HEBREW_PREFIXED = regex.compile(r"[ובכלמשה]\p{Hebrew}{3,}")
_SINGLES = regex.compile(r"\p{Han}|^\p{Hangul}")  # characters that may be a word alone
_LANGUAGE_OF_SCRIPT = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
}
_STOP_WORDS = """
a about after again all also am an and any are as at be because been before being both but by can
could did do does doing during each for from had has have having he her here hers herself him
himself his how i if in into is it its itself just me might more most much must my myself no nor not
of on once only or other our ours ourselves own same shall she should so some such than that the
their theirs them themselves then there these they this those through to too until very was we were
what when where whether which while who whom whose why with would you your yours yourself
"""
_STOP = frozenset(_STOP_WORDS.split())


def terms(text: str) -> list[str]:
    """Return stems without English stop words, or pairs of characters for unspaced scripts."""
    folded = _CLITIC.sub("", unicodedata.normalize("NFKC", text).casefold())
    folded = _SIGNED.sub(lambda sign: sign[1] + ("sharp" if sign[2] == "#" else "pp"), folded)
    stop = _STOP.difference(map(str.lower, _ACRONYM.findall(text)))
    found: list[str] = []
    for unspaced, word in _WORD.findall(folded):
        if unspaced:
            found += map("".join, pairwise(unspaced))
            found += _SINGLES.findall(unspaced) if len(unspaced) > 1 else [unspaced]
        elif word not in stop:
            found.append(stem := _stem(word[:LONGEST_TERM]))
            if not stem.isascii() and _HEBREW_PREFIXED.fullmatch(stem):
                found.append(stem[1:])
    return found


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
        word = word.translate(_STROKED)
    language = _LANGUAGE_OF_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0])
    # A stemmer has state, so threads cannot share one.
    return (Stemmer(language, 0).stemWord(word) if language else "") or word

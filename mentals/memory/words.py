"""Text to the terms by which it is found, in any script."""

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
_CLITIC = regex.compile(r"(?<=\w)['’](?:s|t|m|d|re|ve|ll)\b")
_HAN = regex.compile(r"\p{Han}")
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
a about after again all also am an and any are aren as at be because been before being both but by
can could couldn did didn do does doesn doing don during each for from had hadn has hasn have haven
having he her here hers herself him himself his how i if in into is isn it its itself just me might
more most much must my myself no nor not of on once only or other our ours ourselves own same shall
she should shouldn so some such than that the their theirs them themselves then there these they
this those through to too until very was wasn we were weren what when where whether which while who
whom whose why will with would wouldn you your yours yourself
"""
_STOP = frozenset(_STOP_WORDS.split())


def terms(text: str) -> list[str]:
    """Stems, without English stop words. Text without spaces gives pairs of characters."""
    folded = _CLITIC.sub("", unicodedata.normalize("NFKC", text).casefold())
    found: list[str] = []
    for unspaced, word in _WORD.findall(folded):
        if unspaced:
            found += map("".join, pairwise(unspaced)) if len(unspaced) > 1 else []
            found += _HAN.findall(unspaced) if len(unspaced) > 1 else [unspaced]
        elif word not in _STOP:
            found.append(_stem(word[:LONGEST_TERM]))
    return found


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    language = _LANGUAGE_OF_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0])
    # A stemmer has state, so threads cannot share one.
    return (Stemmer(language, 0).stemWord(word) if language else "") or word

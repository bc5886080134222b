"""These functions know the units of amounts. They convert none, and so must not let two mix."""

import re

# For each measure, its units. Commas divide the units, and spaces the spellings of one.
_PLAN_MEASURES = {
    "currency": "$ dollar usd, € euro eur, £ pound gbp, cent, pence, chf, yen",
    "weight": "kg kilo kilogram, g gram, mg, tonne ton t, lb, oz ounce",
    "length": "km kilometre kilometer, m metre meter, cm, mm, mile, ft feet foot, inch inches",
    "time": "ms, second sec s, minute min, hour hr h, day, week, month, year",
    "volume": "l litre liter, ml, cl, gallon, pint",
    "size": "byte, kb, mb, gb, tb",
    "speed": "km/h kph, mph, knot, m/s",
    "temperature": "°c, °f",
}
_PLAN_WITH_A_SIGN = r"[+$€£]([0-9]{1,6}|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]{1,2})?"
_PLAN_WITH_A_UNIT = (
    r"-?[0-9]{1,9}(\.[0-9]{1,6})?"
    r"( ?(%|°[CF]?|[kKMGT]B|k?g|[kcm]m|m[sl])| ((an?|per) )?[a-z/]+)"
)
# After one of these words, the number alone is not the amount.
_PLAN_NO_UNITS = r"(k|bn|mn|hundred|thousand|[mb]illion|dozen|[ap]m)\b"
_plan_units: dict[str, str] = {}  # for each measure, the unit that has been computed with
_plan_checked_words: set[str] = set()


def plan_is_amount(text: str) -> bool:
    """Tell whether a text is like `$4.50`, `8 kg`, `85%` or `32 an hour`."""
    is_spelled_so = re.fullmatch(f"{_PLAN_WITH_A_SIGN}|{_PLAN_WITH_A_UNIT}", text)
    return bool(is_spelled_so) and not re.search(f" {_PLAN_NO_UNITS}", text)


def plan_check_unit(text: str, digits: str) -> None:
    """Raise ValueError unless the number in a text can be computed with those before it."""
    before, _, after = text.lower().partition(digits)
    if re.match(f" ?{_PLAN_NO_UNITS}", after):
        raise ValueError(f"{text[:80]!r} is no plain amount")
    words = re.findall(r"[a-z/°$€£]+", after[:40])
    if len(words) > 1 and words[0] in ("a", "an", "per"):
        _plan_use_unit("rate", words[1], text)
    word = before[-1] if before.endswith(("$", "€", "£")) else "".join(words[:1])
    if word not in _plan_checked_words:
        _plan_check_word(word, text)
        _plan_checked_words.add(word)


def _plan_check_word(word: str, text: str) -> None:
    for spelling in (word, word.removesuffix("s")):
        for measure, units in _PLAN_MEASURES.items():
            for unit in units.split(", "):
                if spelling in unit.split():
                    _plan_use_unit(measure, unit, text)
                    return


def _plan_use_unit(measure: str, unit: str, text: str) -> None:
    if _plan_units.setdefault(measure, unit) != unit:
        raise ValueError(f"{text[:80]!r} is in another unit of {measure} than earlier amounts")

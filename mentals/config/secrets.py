"""This module recognises secrets, masks them, and keeps mentals' own from child processes."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from mentals.base.logins import stored_secrets
from mentals.base.text import well_formed

T = TypeVar("T")
HIDDEN = "[hidden key]"
TOKEN_VARIABLE = "MENTALS_TOKEN"  # with it, an agent could approve its own calls
DISCORD_TOKEN_VARIABLE = "MENTALS_DISCORD_TOKEN"
_KEY_VARIABLES = ("MENTALS_API_KEY", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS")
# Servers that need no key are given words such as "ollama" or "lm-studio", which are no secret.
_PLACEHOLDER = re.compile(r".{,7}|[A-Za-z_-]{,11}")
_AT_A_CUT = re.compile(r"(?<=cut \.\.\.\]\n)\S+|(?<=…)\S+|(?<!\S)\S+?(?=…|\n\[\.\.\. )")
_SHORTEST_PIECE, _SHORTEST_LINE = 8, 16
_DATABASE_PASSWORD = re.compile(r"://[^:/@]*:(.+)@|\bpassword\s*=\s*'?([^\s&']+)")
_PASSWORD_IN_URL = re.compile(r"://[^:/@\s]*:([^/\s]+)@")
_PASSWORD_NAME = re.compile(r"(PASS(WORD|WD|PHRASE)|(^|_|DB|SSH|PG)PASS|_PWD)$")
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|(API|SECRET|ACCESS|PRIVATE)_?KEY|COOKIE|WEBHOOK(_URL)?|CONNECTION_STRING|_DSN)$"
)
# With such a word in its name, a variable is a secret only if its value looks like one.
_DOUBTFUL_NAME = re.compile(
    r"TOKEN|SECRET|PASSWORD|CREDENTIAL|(^|_)(KEYS?|AUTH|AUTHORIZATION|PAT|JWT)(_|$)"
)
_HARMLESS_NAME = re.compile(
    r"_(FILE|PATH|DIR|CACHE|NAME|HOST|DOMAIN)$|(PUBLIC|PROJECT|CACHE|SORT|PARTITION|ISSUE)_KEY"
)
_LIKE_A_KEY = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z])[\w+/=~.-]{12,}|[A-Za-z_-]{24,}|(-----BEGIN|\{).*", re.DOTALL
)
_LIKE_A_FILE = re.compile(r"[\w/.-]+\.[a-z]{2,4}")
# A password such as "postgres" is an everyday word, and masking it would garble other text.
_EVERYDAY_WORD = re.compile(r".{,5}|[a-z]{,11}")


class Secrets:
    """This class knows every secret in a setting, a login or the environment, in force or not."""

    def __init__(self, sources: Iterable[Mapping[str, Any]], others: Iterable[str | None]) -> None:
        """The `others` are masked too, but a user's own commands may need them."""
        self._own = {key for values in sources for key in _in_settings(values)}
        self._keys: list[str] = []
        further = _real_keys([*others, *stored_secrets()])
        self._learn([*self._own, *further, *_in_variables(os.environ)])

    def add(self, key: str) -> None:
        """Count one more password among mentals' own secrets."""
        self._own |= _real_passwords([key])
        self._learn(self._own)

    def add_tokens(self, tokens: Iterable[str]) -> None:
        """Mask these too, such as the tokens that a refresh has just brought."""
        self._learn(_real_keys(tokens))

    def _learn(self, secrets: Iterable[str]) -> None:
        spellings = (spelling for secret in secrets for spelling in _spellings(secret))
        self._keys = sorted({*self._keys, *spellings}, key=lambda key: (-len(key), key))

    def clean(self, text: str) -> str:
        """Return the text as it may be sent or stored: well formed, and without secrets."""
        return self.hide(well_formed(text))

    def hide(self, text: str, unless_in: Sequence[str] = ()) -> str:
        """Put the mark in the place of each secret, except those that `unless_in` holds too."""
        for key in self._keys:
            if key in text and not any(key in other for other in unless_in):
                text = text.replace(key, HIDDEN)
        if self._keys and not unless_in and ("…" in text or "cut ...]" in text):
            return _AT_A_CUT.sub(self._hide_piece, text)
        return text

    def _hide_piece(self, match: re.Match[str]) -> str:
        """Text that was shortened before it came here may hold one end of a key."""
        word = match[0]
        for key in self._keys:
            for length in range(min(len(word), len(key)), _SHORTEST_PIECE - 1, -1):
                if word.endswith(key[:length]):
                    return word[:-length] + HIDDEN
                if word.startswith(key[-length:]):
                    return HIDDEN + word[length:]
        return word

    def mask(self, value: T) -> T:
        """Return the value with `hide` applied to each string in it, however deep."""
        return map_strings(value, self.hide) if self._keys else value

    def conceal(self, value: T) -> tuple[T, tuple[str, ...]]:
        """Mask a value for storing, and return a fingerprint for each mark in it, in order.

        With those, a later process that knows the same secrets can `reveal` the value. A mark
        that stood there already gets an empty fingerprint, so no text can ask for a secret.
        """
        fingerprints: list[str] = []

        def mark(match: re.Match[str]) -> str:
            fingerprints.append("" if match[0] == HIDDEN else _fingerprint(match[0]))
            return HIDDEN

        def conceal_text(text: str) -> str:
            found = [key for key in (*self._keys, HIDDEN) if key in text]
            return re.sub("|".join(map(re.escape, found)), mark, text) if found else text

        concealed = map_strings(value, conceal_text) if self._keys else value
        return concealed, tuple(fingerprints) if any(fingerprints) else ()

    def reveal(self, value: T, fingerprints: Sequence[str]) -> T:
        """Undo `conceal`. The mark stays where this process does not know the secret."""
        if not fingerprints:
            return value
        known = {_fingerprint(key): key for key in self._keys}
        remaining = iter(fingerprints)

        def secret(_: re.Match[str]) -> str:
            return known.get(next(remaining, ""), HIDDEN)

        return map_strings(value, lambda text: re.sub(re.escape(HIDDEN), secret, text))

    def can_reveal(self, fingerprints: Sequence[str]) -> bool:
        """Tell whether this process knows the secret behind each of these fingerprints."""
        return all(each in map(_fingerprint, self._keys) for each in set(fingerprints) if each)

    def stream(self) -> "MaskedStream":
        return MaskedStream(self._keys, self.clean)

    def withheld_from(
        self, environment: Mapping[str, str], more: Iterable[str | None] = ()
    ) -> dict[str, str]:
        """Return an environment without the variables that hold one of mentals' own keys."""
        keys = self._own | _real_keys(more)
        return {
            name: value
            for name, value in environment.items()
            if name not in (*_KEY_VARIABLES, TOKEN_VARIABLE, DISCORD_TOKEN_VARIABLE)
            and not any(key in value for key in keys)
        }


class MaskedStream:
    """This masks a text that arrives in pieces, by holding back what may start a secret."""

    def __init__(self, keys: Sequence[str], hide: Callable[[str], str]) -> None:
        self._keys, self._hide = keys, hide
        self._held = ""

    def add(self, piece: str) -> str:
        """Take the next piece, and return the text that is now safe to show."""
        text = self._hide(self._held + piece)
        safe = min((_start_of_prefix(text, key) for key in self._keys), default=len(text))
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        """Return what was held back, once the text has ended."""
        held, self._held = self._held, ""
        return HIDDEN if len(held) >= _SHORTEST_LINE else held


def _start_of_prefix(text: str, key: str) -> int:
    """Find where the end of the text begins to spell the key. If it does not, give its length."""
    at = text.find(key[0], max(0, len(text) - len(key)))
    while at >= 0 and not key.startswith(text[at:]):
        at = text.find(key[0], at + 1)
    return at if at >= 0 else len(text)


def map_strings(value: T, change: Callable[[str], str]) -> T:
    """Apply `change` to each string in a value of structs and containers, in a fixed order."""
    return cast(T, _mapped(value, change))


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Struct):
        fields = {}
        for name in value.__struct_fields__:
            old = getattr(value, name)
            if old and (new := _mapped(old, change)) is not old:
                fields[name] = new
        return replace(value, **fields) if fields else value
    if isinstance(value, dict):
        return {_mapped(key, change): _mapped(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_mapped(each, change) for each in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def _in_settings(values: Mapping[str, Any]) -> set[str]:
    url = urlsplit(values.get("endpoint", ""))
    in_query = [value for name, value in parse_qsl(url.query) if "key" in name.lower()]
    passwords = [url.password, values.get("password")]
    for match in _DATABASE_PASSWORD.finditer(values.get("url", "")):
        passwords += [match[1] or match[2], unquote(match[1] or match[2])]
    return _real_keys([values.get("api_key"), *in_query]) | _real_passwords(passwords)


def _in_variables(environment: Mapping[str, str]) -> Iterator[str]:
    """Yield the values of variables that are named like secrets, and the passwords in URLs."""
    for name, written in environment.items():
        for password in _PASSWORD_IN_URL.findall(written):
            yield from _real_passwords([password, unquote(password)])
        name, value = name.upper(), written.strip().removeprefix("Bearer ").removeprefix("Basic ")
        if _PASSWORD_NAME.search(name):
            yield from _real_passwords([value])
        elif _SECRET_NAME.search(name):
            if not _is_path(value):
                yield from _real_keys([value])
        elif _DOUBTFUL_NAME.search(name) and not _HARMLESS_NAME.search(name):
            names_a_file = _is_path(value) or _LIKE_A_FILE.fullmatch(value)
            if _LIKE_A_KEY.fullmatch(value) and not names_a_file:
                yield value


def _is_path(value: str) -> bool:
    return value.startswith(("/", "./", "~/")) and os.path.exists(os.path.expanduser(value))


def _real_keys(values: Iterable[str | None]) -> set[str]:
    return {key.strip() for key in values if key and not _PLACEHOLDER.fullmatch(key.strip())}


def _real_passwords(values: Iterable[str | None]) -> set[str]:
    return {each.strip() for each in values if each and not _EVERYDAY_WORD.fullmatch(each.strip())}


def _spellings(secret: str) -> Iterator[str]:
    """Yield a secret as it is, as JSON writes it, and line by line, as `grep` would print it."""
    yield from (secret, json.dumps(secret)[1:-1])
    for line in map(str.strip, secret.splitlines()):
        if len(line) >= _SHORTEST_LINE and not line.startswith("-----"):
            yield line


@cache
def _fingerprint(secret: str) -> str:
    """The hash is slow on purpose, so that a stored one is little help in guessing a password."""
    data = secret.encode("utf-8", "surrogatepass")
    return hashlib.scrypt(data, salt=b"mentals", n=2**13, r=8, p=1, dklen=6).hex()

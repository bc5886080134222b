"""Keeping keys out of text, and out of child processes."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

HIDDEN = "[hidden key]"
# Servers that need no key are given words such as "none" or "ollama", which are no secret.
_SHORTEST_SECRET = 8
_KEY_VARIABLES = ("MENTALS_API_KEY", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS")


class Secrets:
    """Every key that any source holds, in force or not."""

    def __init__(self, sources: Iterable[Mapping[str, Any]]) -> None:
        found = []
        for values in sources:
            url = urlsplit(values.get("endpoint", ""))
            in_query = [value for name, value in parse_qsl(url.query) if "key" in name.lower()]
            found += [values.get("api_key"), url.password, *in_query]
        secret = {key for key in found if key and len(key) >= _SHORTEST_SECRET}
        self._keys: list[str] = sorted(secret, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, HIDDEN)
        return text

    def withheld_from(self, environment: Mapping[str, str]) -> dict[str, str]:
        """An environment without the variables that hold a key, whatever they are called."""
        return {
            name: value
            for name, value in environment.items()
            if name not in _KEY_VARIABLES and self.hide(value) == value
        }

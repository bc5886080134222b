"""This module gives the SDK's OAuth client a place for the tokens of one server."""

import json
import time
from typing import Any

import msgspec
from filelock import FileLock
from mcp.client.oauth import StoreKey

from mentals.base.errors import StoreError
from mentals.base.folders import ensure_state_folder
from mentals.base.logins import FOLDER, Entry, login_file, read_entries, write_entries
from mentals.base.storage import storage_errors
from mentals.base.waiting import in_thread
from mentals.config.secrets import Secrets

_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret")
_LOCK_SECONDS = 5


class TokenStore:
    """Implements the SDK's `OAuthStore`, and has every token that passes through it masked.

    The SDK builds on `compare_and_set` to let only one process at a time refresh the tokens.
    """

    def __init__(self, name: str, url: str, secrets: Secrets) -> None:
        self._name = name
        self._file = login_file(url)
        self._secrets = secrets

    def entries(self) -> dict[str, Entry]:
        """Return the entries that have not expired. Raises StoreError or UsageError."""
        with storage_errors(self._file, in_home=True):
            try:
                stored = read_entries(self._file)
            except (msgspec.DecodeError, UnicodeError):
                hint = f"remove it with `mentals mcp logout {self._name}`, and log in again"
                raise StoreError(f"the login in {self._file} is damaged", hint) from None
        now = time.time()
        return {key: e for key, e in stored.items() if e.expires_at is None or now < e.expires_at}

    async def get(self, key: StoreKey, /) -> str | None:
        if entry := self.entries().get(_name_of(key)):
            self._secrets.add_tokens(entry.secrets)  # another process may have refreshed them
            return entry.value
        return None

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        entry = None
        if value is not None:
            entry = Entry(value, _secrets_in(value), None if ttl is None else time.time() + ttl)
            self._secrets.add_tokens(entry.secrets)
        return await in_thread(lambda: self._replace(_name_of(key), expected, entry))

    def _replace(self, name: str, expected: str | None, entry: Entry | None) -> bool:
        with storage_errors(self._file, in_home=True), self._lock():
            entries = self.entries()
            old = entries.pop(name, None)
            if (old.value if old else None) != expected:
                return False
            write_entries(self._file, entries | ({name: entry} if entry else {}))
            return True

    def delete(self) -> None:
        """Remove all that is stored for the server, even if it cannot be read."""
        with storage_errors(self._file, in_home=True), self._lock():
            self._file.unlink(missing_ok=True)

    def _lock(self) -> FileLock:
        return FileLock(ensure_state_folder(FOLDER) / "lock", timeout=_LOCK_SECONDS, mode=0o600)


def _name_of(key: StoreKey) -> str:
    """Name an entry. The tokens outlive releases of the SDK, so they get a name of our own."""
    return "tokens" if key.kind == "tokens" else str(key)


def _secrets_in(value: str) -> list[str]:
    found: list[str] = []

    def collect(fields: dict[str, Any]) -> None:
        found.extend(fields[key] for key in _SECRET_FIELDS if isinstance(fields.get(key), str))

    json.loads(value, object_hook=collect)
    return found

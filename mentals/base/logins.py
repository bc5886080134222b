"""This module stores logins to MCP servers under MENTALS_HOME, in one file for each URL."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from mentals.base.errors import MentalsError, newer_format
from mentals.base.folders import state_folder

FOLDER = "logins"
FORMAT_VERSION = 1


class Entry(msgspec.Struct, omit_defaults=True):
    """One value that the MCP SDK has stored."""

    value: str  # in the SDK's own format
    secrets: list[str] = []  # those in the value, so that masking them needs no SDK
    expires_at: float | None = None


class _Versioned(msgspec.Struct):
    version: int


class _Login(_Versioned):
    entries: dict[str, Entry]


def login_file(url: str) -> Path:
    return state_folder() / FOLDER / f"{hashlib.sha256(url.encode()).hexdigest()}.json"


def read_entries(file: Path) -> dict[str, Entry]:
    """Read a login, which may be missing. Raises OSError, DecodeError, or UsageError if newer."""
    try:
        data = file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    version = msgspec.json.decode(data, type=_Versioned).version
    if version > FORMAT_VERSION:
        raise newer_format(file, version, FORMAT_VERSION)
    return msgspec.json.decode(data, type=_Login).entries


def write_entries(file: Path, entries: dict[str, Entry]) -> None:
    """Replace a login in one step, readable by its owner alone. The caller holds its lock."""
    from boltons.fileutils import atomic_save

    if not entries:
        file.unlink(missing_ok=True)
        return
    with atomic_save(str(file), file_perms=0o600, overwrite_part=True) as output:
        output.write(msgspec.json.encode(_Login(FORMAT_VERSION, entries)) + b"\n")


def stored_secrets() -> Iterator[str]:
    """Yield the secrets of every login. A bad file is reported only when its server is used."""
    with suppress(OSError):
        for file in (state_folder() / FOLDER).glob("*.json"):
            with suppress(OSError, ValueError, MentalsError):
                for entry in read_entries(file).values():
                    yield from entry.secrets

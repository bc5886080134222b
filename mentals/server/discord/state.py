"""This module stores where each channel stands, so that a restart loses and repeats nothing."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from boltons.fileutils import atomic_save
from msgspec import Struct

from mentals.base.errors import UsageError, newer_format
from mentals.base.folders import ensure_state_folder
from mentals.base.storage import locked, storage_errors

VERSION = 1


class Upload(Struct):
    """This is a file that came with a message, and is still on Discord's servers."""

    name: str
    url: str
    size: int


class Incoming(Struct, omit_defaults=True):
    """This is a message or a button's press that the agent has yet to be given."""

    id: int
    user: int
    speaker: str = ""
    text: str = ""
    fingerprints: tuple[str, ...] = ()  # of the secrets that are masked in the text
    uploads: list[Upload] = []
    for_step: str = ""  # the step that it answers or resumes, if it starts no run
    is_press: bool = False


class Channel(Struct, omit_defaults=True):
    """This is the state of one channel, thread or direct message."""

    task: str = ""
    is_private: bool = False
    inbox: list[Incoming] = []
    steps_told: int = 0  # how many of the task's steps have been posted in full
    posted: list[str] = []  # the keys of what has been posted of the next one
    last_post: int = 0  # the id of the last post about a step
    told_at: float = 0  # when the last step was, in seconds since the epoch


class _Versioned(Struct):
    version: int


class _Record(_Versioned):
    channels: dict[int, Channel] = {}


class BotState:
    """Holds the channels of one agent."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.channels: dict[int, Channel] = {}
        with storage_errors(path):
            data = path.read_bytes() if path.exists() else None
        try:
            if data is not None:
                if (version := msgspec.json.decode(data, type=_Versioned).version) > VERSION:
                    raise newer_format(path, version, VERSION)
                self.channels = msgspec.json.decode(data, type=_Record).channels
        except ValueError as error:
            hint = "restore that file, or delete it to start every conversation anew"
            raise UsageError(f"{path} is damaged: {error}", hint) from None

    def save(self) -> None:
        saving = atomic_save(str(self._path), file_perms=0o600, overwrite_part=True)
        with storage_errors(self._path), saving as file:
            file.write(msgspec.json.encode(_Record(VERSION, self.channels)))


@contextmanager
def open_state(agent_path: str) -> Iterator[BotState]:
    """Lock the agent's state, since two bots would answer each message twice."""
    name = hashlib.sha256(agent_path.encode()).hexdigest()[:32]
    path = ensure_state_folder("discord") / f"{name}.json"
    with locked(path.with_suffix(".lock"), UsageError("a bot for that agent is running already")):
        yield BotState(path)

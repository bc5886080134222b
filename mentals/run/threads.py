"""A thread keeps an agent's contexts and notes between runs, in one JSON file."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec
from boltons.fileutils import atomic_save

from mentals.base.errors import UsageError, newer_format
from mentals.base.folders import ensure_state_folder
from mentals.base.storage import locked, storage_errors
from mentals.base.text import timestamp, well_formed
from mentals.config.load import Config
from mentals.core.context import Context, State
from mentals.core.turns import Note
from mentals.lang.program import Program
from mentals.run.destinations import destinations, has_chosen_destination, refuse_new

VERSION = 2
LONGEST_NAME = 200


class DamagedThread(UsageError):
    """A thread's file cannot be parsed."""


class _Versioned(msgspec.Struct):
    version: int


class ThreadRecord(_Versioned):
    """This is the content of a thread's file."""

    name: str
    id: str = ""  # names the index of its notes, from its first run on
    agent: str = ""  # the file of its last run
    runs: int = 0
    updated: str = ""
    contexts: dict[str, Context] = {}  # by instruction
    notes: list[Note] = []
    model: str | None = None  # of its last run
    destinations: list[str] = []  # where that run sent its context


class Thread:
    """A thread carries state from one run to the next. One without a name is never stored."""

    def __init__(self, name: str = "") -> None:
        self.is_stored = bool(name)
        exists = self.is_stored and is_stored(name)
        self.record = read(_path(name)) if exists else ThreadRecord(VERSION, name)

    def state(self) -> State:
        """Return a copy of the state, so that a run that fails changes nothing."""
        return State.of(self.record.contexts, self.record.notes)

    def keep_to_destination(self, program: Program, config: Config) -> None:
        """Raise UsageError if a run would send the history to a place that nobody has chosen."""
        record = self.record
        has_chosen = has_chosen_destination(config.flags, config.file, record.model)
        if self.is_stored and record.destinations and not has_chosen:
            now = destinations(config, program.models())
            refuse_new(f"the thread `{record.name}`", record.model, record.destinations, now)

    def save(self, program: Program, config: Config, state: State, id: str) -> None:
        record = msgspec.structs.replace(
            self.record,
            version=VERSION,
            id=id,
            agent=os.path.realpath(program.file),
            runs=self.record.runs + 1,
            updated=timestamp(),
            contexts=state.contexts_by_name(),
            notes=list(state.notes.values()),
            model=config.llm.model,
            destinations=destinations(config, program.models()) or self.record.destinations,
        )
        if self.is_stored:
            path = _path(record.name)
            # The lock is held, so a part file can only be that of a killed run.
            saving = atomic_save(str(path), file_perms=0o600, overwrite_part=True)
            with _storage_errors(path), saving as file:
                file.write(as_json(record).encode())
        self.record = record


@contextmanager
def open_thread(name: str) -> Iterator[Thread]:
    """Lock a thread for this process and read it. A name that is new starts an empty one."""
    with locked_thread(name):
        yield Thread(well_formed(name))


def delete_thread(name: str) -> str | None:
    """Delete a thread whose lock is held. Return its id, unless it was too damaged to tell."""
    path = path_of_stored(name)
    with _storage_errors(path):
        try:
            id = read(path).id
        except DamagedThread:
            id = None
        path.unlink()
    return id


def locked_thread(name: str) -> AbstractContextManager[None]:
    if not name.strip() or len(name) > LONGEST_NAME:
        raise UsageError(f"a thread's name has 1 to {LONGEST_NAME} characters")
    hint = "wait for its run to end, or choose another name"
    busy = UsageError(f"the thread `{well_formed(name)}` is in use", hint)
    return locked(_path(name).with_suffix(".lock"), busy)


def stored_paths() -> list[Path]:
    return list(ensure_state_folder("threads").glob("*.json"))


def is_stored(name: str) -> bool:
    return os.path.lexists(_path(name))


def path_of_stored(name: str) -> Path:
    if not is_stored(name):
        raise UsageError(f"there is no thread `{name}`", "see: mentals threads list")
    return _path(name)


def read(path: Path) -> ThreadRecord:
    with _storage_errors(path):
        return parse(path.read_bytes(), path)


def parse(text: str | bytes, path: str | Path) -> ThreadRecord:
    try:
        data = json.loads(text)
        if (version := msgspec.convert(data, _Versioned).version) > VERSION:
            raise newer_format(f"the thread in {path}", version, VERSION)
        return msgspec.convert(data, ThreadRecord)
    except (ValueError, RecursionError) as error:
        hint = "restore that file, or delete it to start the thread anew"
        raise DamagedThread(f"the thread in {path} is damaged: {error}", hint) from None


def as_json(record: ThreadRecord) -> str:
    return json.dumps(msgspec.to_builtins(record))  # unlike msgspec, it carries a lone surrogate


def _path(name: str) -> Path:
    """Hash the name, so that any name is safe, even where the file system ignores case."""
    digest = hashlib.sha256(well_formed(name).encode()).hexdigest()
    return ensure_state_folder("threads") / f"{digest[:32]}.json"


def _storage_errors(path: Path) -> AbstractContextManager[None]:
    return storage_errors(f"the thread in {path}", in_home=True)

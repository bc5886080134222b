"""This module names, finds, lists and prunes the journals under MENTALS_HOME."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mentals.base.errors import Killed, MentalsError, StoreError, UsageError
from mentals.base.folders import ensure_state_folder
from mentals.core.turns import Usage
from mentals.journal.entries import FINISHED, Header
from mentals.journal.file import is_locked, open_journal
from mentals.journal.reading import read_end, read_header, read_inputs, read_recorded_run

LAST = "last"
KEPT_DAYS, KEPT_RUNS, KEPT_BYTES = 30, 1000, 10**9
_SUFFIX = ".jsonl"


class JournalLocation(NamedTuple):
    """A location says where a journal is, and what commands and messages call it."""

    path: Path
    name: str  # what the commands take: a run's id, or the file as it was inputs
    is_own: bool  # under MENTALS_HOME, and so trusted to name a folder and a configuration file

    def __str__(self) -> str:
        return f"the run {self.name}" if self.is_own else self.name


class Summary(NamedTuple):
    """A summary is what a list of runs shows of one run."""

    header: Header
    status: str
    usage: Usage


def new_location() -> JournalLocation:
    try:
        folder = ensure_state_folder("runs")
    except StoreError as error:
        raise StoreError(error.message, f"{error.hint}, or pass --no-record") from None
    while True:
        path = folder / f"{os.urandom(4).hex()}{_SUFFIX}"
        if not path.exists():
            return _own(path)


def own_location(id: str) -> JournalLocation:
    return _own(ensure_state_folder("runs") / f"{id}{_SUFFIX}")


def file_location(file: str, folder: Path) -> JournalLocation:
    """Locate a file, under a name that cannot be taken for a run's id or for an option."""
    is_plain = _is_file_name(file) and not file.startswith("-")
    return JournalLocation(folder / file, file if is_plain else f"./{file}", is_own=False)


def find(word: str, folder: Path) -> JournalLocation:
    """Find the journal that a run's id, the start of one, `last` or a file's name stands for."""
    if not _is_file_name(word):
        runs = stored()
        starting = [run for run in runs if word and run.name.startswith(word.lower())]
        found = runs[:1] if word == LAST else starting
        if len(found) == 1:
            return found[0]
        if not os.path.isfile(folder / word):
            problem = "more than one run starts with" if found else "there is no run or file"
            raise UsageError(f"{problem} `{word}`", "see: mentals runs")
    return file_location(word, folder)


def stored() -> list[JournalLocation]:
    """List the journals under MENTALS_HOME, the latest first."""
    return [_own(Path(path)) for _, _, path in _files()]


def summary(location: JournalLocation) -> Summary:
    """Summarize a run. Only a journal without an end has to be read whole."""
    with open_journal(location.path) as file:
        header = read_header(file, str(location))
        if end := read_end(file):
            return Summary(header, end.status, end.usage)
        usage = read_recorded_run(file, str(location))[0].usage
        return Summary(header, "running" if is_locked(file) else Killed.status, usage)


def delete(location: JournalLocation) -> None:
    with open_journal(location.path) as file:
        if is_locked(file):
            raise UsageError(f"{location} is still running", "stop it first")
        try:
            location.path.unlink()
        except OSError as error:
            raise StoreError(f"cannot delete {location.path}: {error.strerror}") from None


def thread_of(location: JournalLocation) -> str | None:
    """Name the thread that a run was on. A journal that cannot be read names none."""
    with suppress(MentalsError), open_journal(location.path) as file:
        inputs = read_inputs(file, str(location))
        return inputs.thread.name if inputs and inputs.thread else None
    return None


def prune() -> None:
    """Delete the finished runs that are too old, or behind too many other finished runs."""
    files = _files()
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    if len(files) <= KEPT_RUNS and sum(size for _, size, _ in files) <= KEPT_BYTES:
        files = [each for each in files if each[0] < oldest]  # the others need not be opened
    kept = kept_bytes = 0
    for changed, size, path in files:
        if not _has_finished(path):
            continue
        kept += 1
        kept_bytes += size
        if changed < oldest or kept > KEPT_RUNS or (kept > 1 and kept_bytes > KEPT_BYTES):
            with suppress(MentalsError, OSError), open_journal(Path(path)) as file:
                read_header(file, path)  # a newer release's journal is not ours to judge
                os.unlink(path)


def _has_finished(path: str) -> bool:
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        end = read_end(file)
        return end is not None and end.status in FINISHED
    return False


def _files() -> list[tuple[float, int, str]]:
    """Return the time of change, the size and the path of each journal, the latest first."""
    files = []
    try:
        for entry in os.scandir(ensure_state_folder("runs")):
            with suppress(OSError):  # another process has pruned it
                if entry.name.endswith(_SUFFIX):
                    files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    except OSError as error:
        raise StoreError(f"cannot list {error.filename}: {error.strerror}") from None
    return sorted(files, reverse=True)


def _own(path: Path) -> JournalLocation:
    return JournalLocation(path, path.stem, is_own=True)


def _is_file_name(word: str) -> bool:
    return "/" in word or "." in word

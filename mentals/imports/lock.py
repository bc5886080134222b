"""`mentals.lock` pins each repository and ref that agents import to a commit and its content."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
import tomli
from boltons.fileutils import atomic_save

from mentals.base.documents import read_document
from mentals.base.errors import UsageError, newer_format
from mentals.base.folders import commit_folder
from mentals.base.storage import storage_errors
from mentals.imports import git, trees
from mentals.lang.sources import LOCK_NAME, GitPath

VERSION = 1
_MEGABYTES = 1
_HEADER = "# `mentals lock` writes this file. Commit it with the agents.\n"


class Pin(msgspec.Struct, frozen=True, order=True):
    """What one ref of one repository stood for when it was locked."""

    url: str
    ref: str
    commit: Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]
    hash: str


class Lock:
    """The lock file of the agents in one folder: the nearest one there or above, or a new one."""

    def __init__(self, folder: Path, is_offline: bool = False) -> None:
        self._is_offline = is_offline
        places = (each / LOCK_NAME for each in (folder, *folder.parents))
        self.path = next((each for each in places if each.is_file()), folder / LOCK_NAME)
        self.pins = {(pin.url, pin.ref): pin for pin in self._read()}
        self._checked: set[Pin] = set()

    def _read(self) -> list[Pin]:
        if not self.path.is_file():
            return []
        try:
            document = tomli.loads(read_document(self.path, _MEGABYTES).text)
            if (version := msgspec.convert(document.get("version"), int)) > VERSION:
                raise newer_format(self.path, version, VERSION)
            return msgspec.convert(document.get("import", []), list[Pin])
        except (ValueError, RecursionError) as error:
            hint = "restore it, or delete it and run mentals lock again"
            raise UsageError(f"{self.path} is damaged: {error}", hint) from None

    def commit_of(self, wanted: GitPath) -> str:
        """Return the pinned commit, once the cache has its very content. Raises UsageError."""
        if (pin := self.pins.get((wanted.url, wanted.ref))) is None:
            message = f"{wanted.ref} of {wanted.url} is not pinned in {LOCK_NAME}"
            raise UsageError(message, "run mentals lock on this agent")
        if pin not in self._checked:
            self._check(pin)
        return pin.commit

    def _check(self, pin: Pin, fetches: bool = False) -> None:
        folder = commit_folder(pin.commit)
        if self._is_offline and not folder.is_dir():
            raise UsageError(
                f"{pin.url} has not been fetched yet", "run mentals lock on this agent"
            )
        if fetches or not folder.is_dir():
            commit, files = git.fetch(pin.url, pin.commit, self.path.parent)
            if commit != pin.commit or trees.store(commit, files) != pin.hash:
                message = (
                    f"commit {pin.commit[:12]} of {pin.url} is not what {self.path} has pinned"
                )
                raise UsageError(message, "if you trust it, run mentals lock --update")
        elif not self._is_cached(pin):
            message = f"the cached files of {pin.url} do not have the hash in {self.path}"
            raise UsageError(message, "run mentals lock on this agent, which fetches them again")
        self._checked.add(pin)

    def _is_cached(self, pin: Pin) -> bool:
        with storage_errors(folder := commit_folder(pin.commit)):
            return trees.hash_of(folder) == pin.hash


class Locking(Lock):
    """A lock that pins whatever it is asked for. With `updates`, each ref is looked up anew."""

    def __init__(self, folder: Path, updates: bool) -> None:
        super().__init__(folder)
        self.before, self._updates = dict(self.pins), updates

    def commit_of(self, wanted: GitPath) -> str:
        pin = self.pins.get((wanted.url, wanted.ref))
        if pin is None or (self._updates and pin not in self._checked):
            commit, files = git.fetch(wanted.url, wanted.ref, self.path.parent)
            pin = Pin(wanted.url, wanted.ref, commit, trees.store(commit, files))
            self.pins[wanted.url, wanted.ref] = pin
            self._checked.add(pin)
        elif pin not in self._checked:
            self._check(pin, fetches=not self._is_cached(pin))
        return pin.commit

    def save(self) -> None:
        """Write the file, if a pin has changed. Those of other agents stay."""
        if self.pins == self.before:
            return
        lines = [f"{_HEADER}version = {VERSION}"]
        for pin in sorted(self.pins.values()):
            fields = msgspec.structs.asdict(pin).items()
            lines += [
                "\n[[import]]",
                *(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in fields),
            ]
        with storage_errors(self.path), atomic_save(str(self.path), overwrite_part=True) as file:
            file.write("\n".join([*lines, ""]).encode())

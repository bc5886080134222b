"""This module handles a task's files. It follows no link, since the agent may make any."""

import hashlib
import os
import shutil
import stat
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mentals.base.documents import numbered_names
from mentals.base.errors import UsageError
from mentals.base.text import one_line
from mentals.server.errors import NotFound

MAX_DEPTH = 32
_NAMING = threading.Lock()  # two uploads must not choose the same free name


class File(NamedTuple):
    """This describes a regular file in a task's folder."""

    path: str  # relative to the task's folder
    changed: int  # its modification time, in nanoseconds
    size: int
    parts: Sequence[str]  # of the path, as the file system spells them

    @property
    def id(self) -> str:
        return hashlib.sha256(os.fsencode("/".join(self.parts))).hexdigest()[:32]


def files_in(folder: Path) -> list[File]:
    found, pending = [], [list[str]()]
    for parts in pending:
        with suppress(OSError), _opened(folder, parts) as inner, os.scandir(inner) as entries:
            for entry in entries:
                with suppress(OSError):  # it has gone since
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode):
                        found.append(_file([*parts, entry.name], status))
                    elif stat.S_ISDIR(status.st_mode) and len(parts) < MAX_DEPTH:
                        pending.append([*parts, entry.name])
    return sorted(found)


def open_file(folder: Path, id: str) -> tuple[File, BinaryIO]:
    if file := next((each for each in files_in(folder) if each.id == id), None):
        with suppress(OSError), _opened(folder, file.parts[:-1]) as inner:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # it may be a link or a pipe by now
            return file, os.fdopen(os.open(file.parts[-1], flags, dir_fd=inner), "rb")
    raise NotFound("the task has no artifact with that id")


def save_beside(folder: Path, name: str, content: BinaryIO) -> File:
    """Save an upload under the first free name, unless a file with such a name is just the same."""
    if "/" in name:
        raise UsageError(f"{one_line(name, 200)} is not a plain name")
    digest = hashlib.sha256(content.read()).digest()
    content.seek(0)
    with _NAMING:
        files = {each.path: each for each in files_in(folder)}
        for candidate in numbered_names(name):
            if not os.path.lexists(folder / candidate):
                break
            if candidate in files and _digest(folder, files[candidate]) == digest:
                return files[candidate]
        return save_file(folder, "", candidate, content)


def _digest(folder: Path, file: File) -> bytes:
    with open_file(folder, file.id)[1] as content:
        return hashlib.sha256(content.read(file.size)).digest()


def save_file(folder: Path, within: str, name: str, content: BinaryIO) -> File:
    """Save an upload in full or not at all. Raises UsageError."""
    parts = [each for each in f"{within}/{name}".split("/") if each not in ("", ".")]
    shown = one_line(f"{within}/{name}" if within else name, 200)
    if within.startswith("/") or name.startswith("/") or ".." in parts:
        raise UsageError(f"{shown} would lie outside the task's folder")
    if name.rpartition("/")[2] in ("", ".") or len(parts) > MAX_DEPTH + 1:
        raise UsageError(f"the file needs a name, at most {MAX_DEPTH} folders deep")
    draft = folder.with_name(f"{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            shutil.copyfileobj(content, file)
        status = draft.stat()
        with _opened(folder, parts[:-1], make=True) as inner:
            os.replace(draft, parts[-1], dst_dir_fd=inner)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot save {shown}: {getattr(error, 'strerror', error)}") from None
    finally:
        draft.unlink(missing_ok=True)
    return _file(parts, status)


def _file(parts: Sequence[str], status: os.stat_result) -> File:
    path = os.fsencode("/".join(parts)).decode(errors="replace")
    return File(path, status.st_mtime_ns, status.st_size, parts)


@contextmanager
def _opened(folder: Path, parts: Sequence[str], make: bool = False) -> Iterator[int]:
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    here = os.open(folder, flags)
    try:
        for part in parts:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=here)
            outer, here = here, os.open(part, flags, dir_fd=here)
            os.close(outer)
        yield here
    finally:
        os.close(here)

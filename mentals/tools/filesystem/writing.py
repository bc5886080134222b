"""This module changes a file's content and nothing else, so that a failure loses nothing."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mentals.tools.calling import ToolError

# After these a file may still be writable: its folder is not, or the file is a mount point.
_CANNOT_BE_REPLACED = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EXDEV)


class _Metadata(NamedTuple):
    owner: int
    group: int
    mode: int
    attributes: dict[str, bytes]  # the extended ones, among which are ACLs and capabilities


def open_regular(name: str | Path, flags: int) -> int:
    """Open a file that may have become a link or a pipe since it was looked at."""
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


def replace(path: Path, data: bytes) -> None:
    """Write a file: atomically if a new one can be just like the old, and otherwise in place."""
    try:
        with _opened(path, os.O_RDONLY) as old:
            metadata, links = _metadata(old), os.fstat(old).st_nlink
    except FileNotFoundError:
        _rename_into_place(path, data, None)
        return
    if links == 1 and sys.platform == "linux":  # elsewhere Python cannot see extended attributes
        try:
            if _rename_into_place(path, data, metadata):
                return
        except OSError as error:
            if error.errno not in _CANNOT_BE_REPLACED:
                raise
    _write_in_place(path, data)


def append(path: Path, data: bytes) -> None:
    with _opened(path, os.O_WRONLY | os.O_APPEND) as file, _keeping_metadata(file):
        size = os.fstat(file).st_size
        try:
            _write_all(file, data)
        except OSError:
            os.ftruncate(file, size)
            raise


def _rename_into_place(path: Path, data: bytes, metadata: _Metadata | None) -> bool:
    """Return False, with nothing changed, if a new file cannot be given the metadata."""
    draft = path.with_name(f".{os.urandom(16).hex()}.part")
    file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if metadata else 0o666)
    try:
        _write_all(file, data)
        if metadata and not _set_metadata(file, metadata):
            return False
        os.fsync(file)
        os.replace(draft, path)
        return True
    finally:
        os.close(file)
        draft.unlink(missing_ok=True)


def _write_in_place(path: Path, data: bytes) -> None:
    """Overwrite a file. It grows first, so a full disk shows before an old byte is lost."""
    with _opened(path, os.O_RDWR) as file, _keeping_metadata(file):
        size = os.fstat(file).st_size
        overwritten = os.pread(file, min(size, len(data)), 0)
        try:
            _write_at(file, size, data[size:])
            _write_at(file, 0, data[:size])
            os.ftruncate(file, len(data))
        except BaseException:
            os.ftruncate(file, size)
            _write_at(file, 0, overwritten)
            raise


def _write_at(file: int, offset: int, data: bytes) -> None:
    os.lseek(file, offset, os.SEEK_SET)
    _write_all(file, data)
    os.fsync(file)  # some file systems report a full disk only now


def _write_all(file: int, data: bytes) -> None:
    while data:
        data = data[os.write(file, data) :]


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    file = open_regular(path, flags)
    try:
        yield file
    finally:
        os.close(file)


@contextmanager
def _keeping_metadata(file: int) -> Iterator[None]:
    """Put back the setuid bits and the capabilities, which the kernel clears on a write."""
    metadata = _metadata(file)
    if metadata.mode & (stat.S_ISUID | stat.S_ISGID) and os.geteuid() not in (0, metadata.owner):
        raise ToolError("it is another user's setuid or setgid file, and would lose that mode")
    try:
        yield
    finally:
        _set_metadata(file, metadata)


def _metadata(file: int) -> _Metadata:
    status, attributes = os.fstat(file), {}
    if sys.platform == "linux":
        with suppress(OSError):  # the file system has none
            attributes = {name: os.getxattr(file, name) for name in os.listxattr(file)}
    return _Metadata(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), attributes)


def _set_metadata(file: int, wanted: _Metadata) -> bool:
    """Apply the metadata, and tell whether the file has all of it afterwards.

    The owner is set first, since a change of owner clears the rest.
    """
    current = _metadata(file)
    if current == wanted:
        return True
    with suppress(OSError):
        if (current.owner, current.group) != (wanted.owner, wanted.group):
            os.fchown(file, wanted.owner, wanted.group)
        if sys.platform == "linux":
            for name in current.attributes.keys() - wanted.attributes.keys():  # an inherited ACL
                os.removexattr(file, name)
            for name, value in wanted.attributes.items() - current.attributes.items():
                os.setxattr(file, name, value)
        os.fchmod(file, wanted.mode)
    return _metadata(file) == wanted

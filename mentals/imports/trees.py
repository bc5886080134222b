"""The cache holds the files of each pinned commit in a folder, which is checked at every use."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mentals.base.errors import UsageError
from mentals.base.folders import commit_folder
from mentals.base.storage import storage_errors
from mentals.imports.git import File

_NOT_CONTENT = "__pycache__"  # a script that imports its neighbour writes it


def store(commit: str, files: Sequence[File]) -> str:
    """Put the files into the cache, in the place of any that differ, and return their hash."""
    folder = commit_folder(commit)
    with storage_errors(folder):
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            _write(files, tree := Path(scratch, "tree"))
            digest = hash_of(tree)
            if folder.exists() and hash_of(folder) != digest:
                shutil.rmtree(folder)
            try:
                tree.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else it was there, or another run was faster
                    raise
    return digest


def _write(files: Sequence[File], tree: Path) -> None:
    """Links are made last, so that nothing is written through one."""
    tree.mkdir()
    for file in sorted(files, key=lambda each: each.is_link):
        path = tree / file.path
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(tree)):
            raise UsageError(f"the commit has a file outside its own folder: {file.path}")
        if _NOT_CONTENT in file.path.parts:
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.is_link:
            path.symlink_to(os.fsdecode(file.data))
        else:
            path.write_bytes(file.data)
            path.chmod(0o555 if file.is_program else 0o444)


def hash_of(tree: Path) -> str:
    """Return a hash of every file's path and content. Lock files hold it, so it cannot change.

    Python's caches are deleted on the way, since they would run in the place of pinned code.
    """
    entries = []
    for folder, folders, names in os.walk(tree):
        if _NOT_CONTENT in folders and not Path(folder, _NOT_CONTENT).is_symlink():
            with suppress(FileNotFoundError):  # another run may be at it too
                shutil.rmtree(Path(folder, _NOT_CONTENT))
            folders.remove(_NOT_CONTENT)
        for path in (Path(folder, name) for name in (*names, *folders)):
            if path.is_symlink():
                kind, data = b"link", os.fsencode(os.readlink(path))
            elif path.is_file():
                kind, data = b"file", path.read_bytes()
            else:
                continue
            name = os.fsencode(path.relative_to(tree).as_posix())
            entries.append(b"%s\0%s\0%s" % (name, kind, hashlib.sha256(data).digest()))
    return "sha256:" + hashlib.sha256(b"".join(sorted(entries))).hexdigest()

"""Fetch the files of one commit, through the user's own git and its credentials."""

import os
import re
import subprocess
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mentals.base.documents import MEGABYTE
from mentals.base.errors import UsageError
from mentals.base.text import one_line

MOST_MEGABYTES = 100
_SECONDS = 300
_LINK, _PROGRAM = "120000", "100755"
# Other transports, such as ext::, run any command that the address names.
_PROTOCOLS = "https:http:ssh:git:file"
# A hook sets these for its own repository.
_OF_A_HOOK = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
)


class File(NamedTuple):
    """A file of a commit. The `data` of a link is its target."""

    path: PurePosixPath
    data: bytes
    is_link: bool
    is_program: bool


def fetch(url: str, revision: str, start: Path) -> tuple[str, list[File]]:
    """Return the commit that the revision names, and its files. Raises UsageError.

    A `url` that is a relative path leads from the folder `start`.
    """
    with TemporaryDirectory() as folder:
        git = _Git(folder, start, f"cannot fetch {revision} of {url}")
        git.run("init", "--quiet", "--bare")
        commit = _fetch(git, url, revision)
        return commit, list(_files(git, commit))


class _Git(NamedTuple):
    repository: str
    start: Path
    failure: str

    def run(self, *args: str, given: bytes = b"") -> bytes:
        env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
        env["GIT_ALLOW_PROTOCOL"] = _PROTOCOLS
        command = ["git", "--git-dir", self.repository, *args]
        try:
            ended = subprocess.run(
                command, input=given, cwd=self.start, env=env, capture_output=True, timeout=_SECONDS
            )
        except FileNotFoundError:
            raise UsageError(f"{self.failure}: git is not installed") from None
        except subprocess.TimeoutExpired:
            raise UsageError(f"{self.failure}: git took more than {_SECONDS} s") from None
        if ended.returncode:
            said = one_line(ended.stderr.decode(errors="replace"), 300)
            raise UsageError(f"{self.failure}: {said}")
        return ended.stdout


def _fetch(git: _Git, url: str, revision: str) -> str:
    name = "FETCH_HEAD"
    try:
        git.run("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, revision)
    except UsageError:
        if not re.fullmatch("[0-9a-f]{7,64}", revision):
            raise
        # Some servers give no commit by its hash, and none does by a short one.
        git.run(
            "fetch", "--quiet", "--", url, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"
        )
        name = revision
    return git.run("rev-parse", "--verify", f"{name}^{{commit}}").decode().strip()


def _files(git: _Git, commit: str) -> Iterator[File]:
    """Read the objects themselves, which no filter or setting for line ends has changed."""
    listed = git.run("ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]
    rows = [os.fsdecode(each).split("\t", 1) for each in listed]
    blobs = [(*facts.split(), path) for facts, path in rows if facts.split()[1] == "blob"]
    if sum(int(size) for *_, size, _ in blobs) > MOST_MEGABYTES * MEGABYTE:
        raise UsageError(f"{git.failure}: it is larger than the limit of {MOST_MEGABYTES} MB")
    wanted = "".join(f"{name}\n" for _, _, name, _, _ in blobs)
    contents = BytesIO(git.run("cat-file", "--batch", given=wanted.encode()))
    for mode, _, _, size, path in blobs:
        contents.readline()
        data = contents.read(int(size) + 1)[:-1]
        yield File(PurePosixPath(path), data, mode == _LINK, mode == _PROGRAM)

"""These types describe the files of a program, and how one file names another."""

import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from mentals.base.errors import UsageError
from mentals.base.folders import commit_folder
from mentals.lang.diagnostics import Position, Report
from mentals.lang.names import is_name

MAIN = ""  # the id of the file that is run; any other's is its path from that file's folder
LOCK_NAME = "mentals.lock"
FLOWS_LINK = "<flows>"  # among a file's links, this leads to its NAME.flows.py
_MCP_NAME = re.compile(r"mcp:([\w-]+)(?:/(\S+))?", re.IGNORECASE)
_GEN = re.compile(
    r"(\S+\.gen(#\S+)?|(\S*/)?SKILL\.md)( +as +[\w-]+)?|(\.{1,2}/|git\+)\S*/", re.IGNORECASE
)
_ALIAS = re.compile(r"(?<=\S) +as +(\S+)$")
_GIT_PATH = re.compile(r"git\+(?P<url>[^-\s]\S*)@(?P<ref>[^-/@:+\s][^/@:\s]*)/(?P<path>[^@]*)")
_HOST_ALONE = re.compile(r"(?!file:)\w+://[^/]*")
_WITH_CREDENTIALS = re.compile(r"(?i:https?)://[^/]*@|\w+://[^/@]*:[^/]*@")
# The id of a file from a repository starts so, and is thus the same on every machine.
_TOP = re.compile(r"git\+([0-9a-f]{40,64})(?=/|$)")
_SUFFIX = re.compile(r"(\.prompt)?\.(gen|md|markdown|prompt)$", re.IGNORECASE)


class Source(NamedTuple):
    """A source is the decoded text of one file."""

    id: str
    name: str  # for messages
    text: str
    is_legacy: bool = False  # it was read as Windows-1252
    is_recorded: bool = False  # it comes from a journal or a queue, and not from a file


# Takes a file's id and a path that is written in that file. It may raise UsageError.
Read = Callable[[str, str], Source]
# Takes a file's id, and gives the flows that were compiled from that file, if there are any.
ReadFlows = Callable[[str], Source | None]


class Sources(NamedTuple):
    """This is all that was read, so that the program can be built again without any file."""

    texts: Mapping[str, str]  # by id
    links: Mapping[str, Mapping[str, str]]  # by id: each path written there, and its file's id


class Import(NamedTuple):
    """An import names an instruction in another file, or a skill."""

    path: str
    instruction: str  # empty: the file's root
    alias: str = ""

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")

    @property
    def is_skill(self) -> bool:
        return os.path.basename(self.path).lower() == "skill.md"

    @property
    def stem(self) -> str:
        return _SUFFIX.sub("", os.path.basename(self.path))


class GitPath(NamedTuple):
    """A file in a git repository, as `git+URL@REF/PATH` names it."""

    url: str
    ref: str
    path: str


def as_git_path(written: str) -> GitPath | None:
    """Read a path that starts with `git+`. Raises UsageError if it is malformed."""
    if not written.startswith("git+"):
        return None
    match = _GIT_PATH.fullmatch(written)
    if match is None or _HOST_ALONE.fullmatch(match["url"]):
        raise UsageError("this import names no repository and ref", "write git+URL@REF/PATH")
    if _WITH_CREDENTIALS.match(match["url"]):
        hint = "use ssh, or one of git's credential helpers"
        raise UsageError(f"a user or a token in this URL would be stored in {LOCK_NAME}", hint)
    return GitPath(match["url"], match["ref"].replace("%2F", "/"), match["path"])


def top_of(id: str) -> str:
    """Return the id of the top folder of a file's repository, or nothing for a local file."""
    match = _TOP.match(id)
    return match[0] if match else ""


def path_of(folder: str, id: str) -> str:
    """Return the path of the file with that id, in a program whose main file is in `folder`."""
    if match := _TOP.match(id):
        return os.path.normpath(f"{commit_folder(match[1])}{id[match.end() :]}")
    return os.path.normpath(os.path.join(folder, id))


def flows_name(agent: str) -> str:
    """Return the name of the file that holds the flows compiled from an agent's file."""
    stem = agent[: -len(".gen")] if agent.lower().endswith(".gen") else agent
    return f"{stem}.flows.py"


def warn_if_legacy(source: Source, position: Position, report: Report) -> None:
    """Warn that a file's text may be garbled. The position is in it, or where it is named."""
    if source.is_legacy:
        name = "the file" if source.name == position.file else source.name
        message = f"{name} is not UTF-8, and was read as Windows-1252"
        report.warn(position, message, "save it as UTF-8", is_serious=True)


def is_outside(word: str) -> bool:
    """Tell whether the word so plainly names another file or a server that it is not prose."""
    return bool(_GEN.fullmatch(word) or _MCP_NAME.fullmatch(word))


def parse_mcp_name(word: str) -> tuple[str, str]:
    """Return the server and the tool in `mcp:SERVER/tool`. A part that is missing is empty."""
    match = _MCP_NAME.fullmatch(word)
    return (match[1].lower(), match[2] or "") if match else ("", "")


def as_import(word: str) -> Import | None:
    """Read a word as an import if it has a `/` or ends in `.gen`, as the command line does."""
    alias = _ALIAS.search(word)
    if alias and is_name(alias[1]):
        word, name = word[: alias.start()], alias[1]
    else:
        name = ""
    path, _, instruction = word.rpartition("#")
    found = Import(path, instruction) if path and "/" not in instruction else Import(word, "")
    found = found._replace(alias=name)
    is_file = "/" in found.path or found.path.lower().endswith(".gen") or found.is_skill
    return found if is_file and "\0" not in word and word[:4].lower() != "mcp:" else None

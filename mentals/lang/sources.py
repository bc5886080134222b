"""These types describe the files of a program, and how one file names another."""

import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from mentals.lang.diagnostics import Position, Report

MAIN = ""  # the id of the file that is run; any other's is its path from that file's folder
FLOWS_LINK = "<flows>"  # among a file's links, this leads to its NAME.flows.py
_MCP_NAME = re.compile(r"mcp:([\w-]+)(?:/(\S+))?", re.IGNORECASE)
_GEN = re.compile(r"\S+\.gen(#\S+)?|(\S*/)?SKILL\.md", re.IGNORECASE)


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

    @property
    def is_skill(self) -> bool:
        return os.path.basename(self.path).lower() == "skill.md"

    @property
    def stem(self) -> str:
        name = os.path.basename(self.path)
        return name[: -len(".gen")] if name.lower().endswith(".gen") else name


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
    path, _, instruction = word.rpartition("#")
    found = Import(path, instruction) if path and "/" not in instruction else Import(word, "")
    is_file = "/" in found.path or found.path.lower().endswith(".gen") or found.is_skill
    return found if is_file and "\0" not in word and word[:4].lower() != "mcp:" else None

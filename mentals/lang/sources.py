"""The files of a program, and how one names another."""

import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from mentals.lang.diagnostics import Position, Report

MAIN = ""  # the id of the file that is run; any other's is its path from that file's folder
SERVED = re.compile(r"mcp:([\w-]+)(?:/(\S+))?", re.IGNORECASE)
_GEN = re.compile(r"\S+\.gen(#\S+)?|(\S*/)?SKILL\.md", re.IGNORECASE)


class Source(NamedTuple):
    id: str
    name: str  # for messages
    text: str
    is_legacy: bool = False  # it was read as Windows-1252
    is_recorded: bool = False  # it comes from a journal or a queue, and not from a file


# From a file's id, and a path that is written in it, to the file there. Raises UsageError.
Read = Callable[[str, str], Source]


class Sources(NamedTuple):
    """All that was read, so that the program can be made again without any file."""

    texts: Mapping[str, str]  # by id
    links: Mapping[str, Mapping[str, str]]  # by id: each path written there, and its file's id


class Import(NamedTuple):
    path: str
    instruction: str  # empty: the file's root

    @property
    def is_skill(self) -> bool:
        return os.path.basename(self.path).lower() == "skill.md"

    @property
    def stem(self) -> str:
        name = os.path.basename(self.path)
        return name[: -len(".gen")] if name.lower().endswith(".gen") else name


def warn_if_legacy(source: Source, position: Position, report: Report) -> None:
    """Warn that a file's text may be garbled. The position is in it, or where it is named."""
    if source.is_legacy:
        name = "the file" if source.name == position.file else source.name
        message = f"{name} is not UTF-8, and was read as Windows-1252"
        report.warn(position, message, "save it as UTF-8", is_serious=True)


def is_outside(word: str) -> bool:
    """Whether it so plainly names another file or a server that it cannot be prose."""
    return bool(_GEN.fullmatch(word) or SERVED.fullmatch(word))


def parse_mcp_name(word: str) -> tuple[str, str]:
    """The server and the tool in `mcp:SERVER/tool`. Either is empty if it is not there."""
    match = SERVED.fullmatch(word)
    return (match[1].lower(), match[2] or "") if match else ("", "")


def as_import(word: str) -> Import | None:
    """As on the command line, a file is a word with a `/` or the ending `.gen`."""
    path, _, instruction = word.rpartition("#")
    found = Import(path, instruction) if path and "/" not in instruction else Import(word, "")
    is_file = "/" in found.path or found.path.lower().endswith(".gen") or found.is_skill
    return found if is_file and "\0" not in word and word[:4].lower() != "mcp:" else None

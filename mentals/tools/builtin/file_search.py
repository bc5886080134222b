"""Finding files by name, and lines by content."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import regex
from wcmatch import glob

from mentals.base.documents import LEGACY_REMARK, legacy_warning
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError
from mentals.tools.filesystem.disk import Disk
from mentals.tools.filesystem.remarks import MORE_MATCHES
from mentals.tools.filesystem.textfiles import BinaryFileError, TextReader
from mentals.tools.filesystem.walking import walk

_WILD = re.compile(r"[*?\[{]")
_PLAIN = re.compile(r"[\w ]+")
_GLOB = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
_LONGEST_LINE, _MATCH_SECONDS, _MOST_NAMES = 300, 2, 5


@dataclass
class _Caveats:
    """The names of what one search could not read, or may have misread."""

    unreadable: list[str] = field(default_factory=list)
    legacy: list[str] = field(default_factory=list)


class FileSearch:
    def __init__(self, disk: Disk, output_limit: int) -> None:
        self._disk, self._limit = disk, output_limit

    async def list_files(self, pattern: str) -> Outcome:
        caveats = _Caveats()
        names = (self._disk.name_of(path) async for path in self._files(pattern, caveats))
        return await self._gathered(names, "no file matches", caveats)

    async def search_files(self, pattern: str, path: str = "") -> Outcome:
        if not pattern:
            raise ToolError("`pattern` is empty")
        if not _WILD.search(path) and not os.path.exists(self._whole(path)):
            raise ToolError(f"there is no file or folder {path}")
        try:
            sought = regex.compile(pattern)
        except regex.error:  # such as `main(`
            sought = regex.compile(regex.escape(pattern))
        caveats = _Caveats()
        try:
            hits = self._hits(sought, path, caveats)
            return await self._gathered(hits, "no line matches", caveats)
        except TimeoutError:
            raise ToolError("that pattern takes too long to match; make it simpler") from None

    async def _files(self, pattern: str, caveats: _Caveats) -> AsyncIterator[str]:
        """A file, all in a folder, or what a glob matches: without a `/`, at any depth."""
        if os.path.isfile(whole := self._whole(pattern)):
            yield str(whole)
            return
        *folders, rest = pattern.strip().split("/")
        while folders and not os.path.isdir(self._whole("/".join(folders) + "/")):
            rest = f"{folders.pop()}/{rest}"
        base = self._whole("".join(f"{each}/" for each in folders))
        if os.path.isdir(whole):
            base, rest = whole, "**"
        wanted = glob.compile(rest if "/" in pattern else f"**/{rest}", flags=_GLOB)

        def note_unreadable(folder: str) -> None:
            caveats.unreadable.append(self._disk.name_of(folder))

        for path in walk(base, self._disk, note_unreadable):
            if wanted.match(os.path.relpath(path, base)):
                yield path
            await asyncio.sleep(0)  # lets a timeout or Ctrl-C through

    async def _hits(
        self, sought: regex.Pattern[str], where: str, caveats: _Caveats
    ) -> AsyncIterator[str]:
        named = str(self._whole(where))
        async for path in self._files(where, caveats):
            name, number = self._disk.name_of(path), 1
            async for piece in self._pieces(path, path == named, caveats):
                if sought.pattern in piece or not _PLAIN.fullmatch(sought.pattern):
                    for offset, line in enumerate(piece.removesuffix("\n").split("\n")):
                        if match := sought.search(line, timeout=_MATCH_SECONDS):
                            yield f"{name}:{number + offset}:{_around(line, match.start())}"
                number += piece.count("\n")

    async def _pieces(self, path: str, is_named: bool, caveats: _Caveats) -> AsyncIterator[str]:
        """Yield a file's text in whole lines. A binary file is a fault only if it was named."""
        name = self._disk.name_of(path)
        try:
            with self._disk.open(self._disk.file(path)) as file:
                reader = TextReader(file, name)
                async for piece in reader.pieces():
                    if reader.is_legacy and name not in caveats.legacy[-1:]:
                        caveats.legacy.append(name)
                    yield piece
        except BinaryFileError:
            if is_named:
                raise
        except (OSError, ToolError):
            caveats.unreadable.append(name)

    async def _gathered(
        self, lines: AsyncIterator[str], otherwise: str, caveats: _Caveats
    ) -> Outcome:
        kept, room = [], self._limit
        async for line in lines:
            if (room := room - len(line) - 1) < 0:
                kept.append(MORE_MATCHES)
                break
            kept.append(line)
        kept = kept or [f"[{otherwise}]"]
        warnings: list[str] = []
        if caveats.legacy:
            kept.append(f"{LEGACY_REMARK} {_some_of(caveats.legacy)}")
            warnings += map(legacy_warning, caveats.legacy[:_MOST_NAMES])
            if others := caveats.legacy[_MOST_NAMES:]:
                warnings.append(f"nor are these UTF-8: {_some_of(others)}")
        if caveats.unreadable:
            kept.append(f"[not searched, since they cannot be read] {_some_of(caveats.unreadable)}")
            warnings.append(
                f"a search left out what it cannot read: {_some_of(caveats.unreadable)}"
            )
        return Outcome("\n".join(kept), warnings=tuple(warnings), cut=room < 0)

    def _whole(self, name: str) -> Path:
        return self._disk.find(name.strip())


def _some_of(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES:,} more" if names[_MOST_NAMES:] else shown


def _around(line: str, at: int) -> str:
    start = max(0, at - _LONGEST_LINE // 3) if len(line) > _LONGEST_LINE else 0
    end = start + _LONGEST_LINE
    return f"{'…' if start else ''}{line[start:end]}{'…' if line[end:] else ''}"

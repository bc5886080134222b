"""These tools find files by their names, and lines by their content."""

import asyncio
import os
import re
from collections import deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import regex
from wcmatch import glob

from mentals.base.documents import LEGACY_REMARK, legacy_warning
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError, is_for_flow
from mentals.tools.family import Family
from mentals.tools.filesystem.remarks import Remark
from mentals.tools.filesystem.textfiles import BinaryFileError, TextReader
from mentals.tools.filesystem.walking import walk

_WILDCARD = re.compile(r"[*?\[{]")
_LITERAL = re.compile(r"[\w ]+")
_GLOB = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE
_LONGEST_LINE = 300
_MATCH_SECONDS = 2
_MOST_NAMES = 5
_MOST_CONTEXT = 100  # lines


@dataclass
class _Caveats:
    """Names the files that one search could not read, or may have misread."""

    unreadable: list[str] = field(default_factory=list)
    legacy: list[str] = field(default_factory=list)


class _Surroundings:
    """Writes matches and the lines around them as grep does, with `--` between two groups."""

    def __init__(self, lines: int) -> None:
        self._lines = lines
        self._before: deque[str] = deque(maxlen=lines)
        self._last: tuple[str, int] | None = None  # the file and the number of the last one shown
        self._still_to_show = 0

    def add(self, name: str, number: int, line: str, match: regex.Match[str] | None) -> list[str]:
        """Take in the next line of a file, and return what is to be shown for it."""
        if number == 1:
            self._before.clear()
            self._still_to_show = 0
        shown = (
            f"{name}:{number}:{_snippet(line, match.start())}"
            if match
            else f"{name}-{number}-{_snippet(line, 0)}"
        )
        if not (match or self._still_to_show):
            self._before.append(shown)
            return []
        is_apart = self._lines and self._last not in (None, (name, number - len(self._before) - 1))
        group = [*(["--"] if is_apart else []), *self._before, shown]
        self._before.clear()
        self._last = name, number
        self._still_to_show = self._lines if match else self._still_to_show - 1
        return group


class FileSearch(Family):
    """Searches the files that git would not ignore."""

    async def list_files(self, pattern: str) -> Outcome:
        caveats = _Caveats()
        names = (self.disk.name_of(path) async for path in self._files(pattern, caveats))
        outcome = await self._collect(names, "no file matches", caveats)
        is_plain_name = not _WILDCARD.search(pattern)
        if is_plain_name and not outcome.text and not os.path.exists(self._resolve(pattern)):
            # A flow gets no remark, and would take a wrong folder for an empty one.
            return Outcome(
                "", warnings=(*outcome.warnings, f"there is no file or folder {pattern}")
            )
        return outcome

    async def search_files(
        self,
        pattern: str,
        path: str = "",
        context: int | None = None,
        ignore_case: bool | None = None,
    ) -> Outcome:
        if not pattern:
            raise ToolError("`pattern` is empty")
        if not _WILDCARD.search(path) and not os.path.exists(self._resolve(path)):
            raise ToolError(f"there is no file or folder {path}")
        flags = regex.IGNORECASE | regex.FULLCASE if ignore_case else 0
        try:
            expression = regex.compile(pattern, flags)
        except regex.error:  # such as `main(`
            expression = regex.compile(regex.escape(pattern), flags)
        caveats = _Caveats()
        try:
            hits = self._matching_lines(
                expression, path, min(max(context or 0, 0), _MOST_CONTEXT), caveats
            )
            return await self._collect(hits, "no line matches", caveats)
        except TimeoutError:
            raise ToolError("that pattern takes too long to match; make it simpler") from None

    async def _files(self, pattern: str, caveats: _Caveats) -> AsyncIterator[str]:
        """Yield one file, all files in a folder, or those that a glob matches.

        A glob without a `/` matches at any depth.
        """
        if os.path.isfile(resolved := self._resolve(pattern)):
            yield str(resolved)
            return
        *folders, rest = pattern.strip().split("/")
        while folders and not os.path.isdir(self._resolve("/".join(folders) + "/")):
            rest = f"{folders.pop()}/{rest}"
        base = self._resolve("".join(f"{each}/" for each in folders))
        if os.path.isdir(resolved):
            base, rest = resolved, "**"
        wanted = glob.compile(rest if "/" in pattern else f"**/{rest}", flags=_GLOB)
        for path in walk(base, self.disk, caveats.unreadable.append):
            if wanted.match(os.path.relpath(path, base)):
                yield path
            await asyncio.sleep(0)  # lets a timeout or Ctrl-C through

    async def _matching_lines(
        self, expression: regex.Pattern[str], where: str, context: int, caveats: _Caveats
    ) -> AsyncIterator[str]:
        named = str(self._resolve(where))
        is_literal = _LITERAL.fullmatch(expression.pattern) and not expression.flags & regex.I
        surroundings = _Surroundings(context)
        async for path in self._files(where, caveats):
            name, number = self.disk.name_of(path), 1
            async for piece in self._pieces(path, path == named, caveats):
                if context or not is_literal or expression.pattern in piece:
                    for offset, line in enumerate(piece.removesuffix("\n").split("\n")):
                        match = expression.search(line, timeout=_MATCH_SECONDS)
                        if match or context:
                            for shown in surroundings.add(name, number + offset, line, match):
                                yield shown
                number += piece.count("\n")

    async def _pieces(self, path: str, is_named: bool, caveats: _Caveats) -> AsyncIterator[str]:
        """Yield a file's text in whole lines. A binary file is an error only if it was named."""
        name = self.disk.name_of(path)
        try:
            with self.disk.open(self.disk.file(path)) as file:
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

    async def _collect(
        self, lines: AsyncIterator[str], if_empty: str, caveats: _Caveats
    ) -> Outcome:
        kept: list[str] = []
        room = self.output_limit
        async for line in lines:
            if (room := room - len(line) - 1) < 0:
                kept.append(Remark.MORE_MATCHES)
                break
            kept.append(line)
        remarks = [] if kept else [f"[{if_empty}]"]
        warnings: list[str] = []
        if caveats.legacy:
            remarks.append(f"{LEGACY_REMARK} {_some_of(caveats.legacy)}")
            warnings += map(legacy_warning, caveats.legacy[:_MOST_NAMES])
            if others := caveats.legacy[_MOST_NAMES:]:
                warnings.append(f"nor are these UTF-8: {_some_of(others)}")
        if caveats.unreadable:
            names = _some_of(caveats.unreadable)
            remarks.append(f"[not searched, since they cannot be read] {names}")
            warnings.append(f"a search left out what it cannot read: {names}")
        text = "\n".join(kept if is_for_flow() else kept + remarks)
        return Outcome(text, warnings=tuple(warnings), cut=room < 0)

    def _resolve(self, name: str) -> Path:
        return self.disk.find(name.strip())


def _some_of(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else shown


def _snippet(line: str, at: int) -> str:
    if is_for_flow():
        return line
    start = max(0, at - _LONGEST_LINE // 3) if len(line) > _LONGEST_LINE else 0
    end = start + _LONGEST_LINE
    return f"{'…' if start else ''}{line[start:end]}{'…' if line[end:] else ''}"

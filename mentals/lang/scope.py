"""A scope holds one file's names: its own instructions, those that it imports, and the tools."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from mentals.base.errors import UsageError
from mentals.base.text import did_you_mean
from mentals.lang.diagnostics import Position, Report
from mentals.lang.instruction import ROOT, Key, Use
from mentals.lang.names import fold, is_name
from mentals.lang.outline import Line
from mentals.lang.parse import Section, heading_name, is_prompt, parse
from mentals.lang.sources import Import, Read, Source, as_import, parse_mcp_name, warn_if_legacy

_ALMOST_ROOT = re.compile(r"\W*root\W*", re.IGNORECASE)


class Export(NamedTuple):
    """An export is an instruction under the name by which a file knows it."""

    name: str
    key: Key
    is_code: bool = False


class Scope:
    """A scope is one parsed file, with its diagnostics and the names that it can use."""

    def __init__(
        self, source: Source, tools: Iterable[str], root_name: str = "", is_library: bool = False
    ) -> None:
        """Parse the source. An imported file's root goes by `root_name`.

        A library is a file of which another instruction than root is wanted.
        """
        self.id, self.root_name = source.id, root_name
        self.report = report = Report(source.name, source.text, source.is_recorded)
        warn_if_legacy(source, Position(source.name, 1, 1), report)
        self.tools = {fold(name): name for name in tools}
        self.is_prompt = not is_library and is_prompt(source.name, source.text)
        if self.is_prompt:
            from mentals.lang.prompts import parse_prompt

            self.syntax = parse_prompt(source.text, self.tools, report)
        else:
            self.syntax = parse(source.text, self.tools, report)
        self.sections: dict[str, Section] = {}
        self.code: set[str] = set()  # the names that stand for code instructions
        self._names: dict[str, Use] = {}
        self._imports: dict[str, Use | None] = {}  # by what is written; None after an error
        self._broken: set[str] = set()  # names whose import has failed
        for section in self.syntax.sections:
            first = self.sections.setdefault(name := fold(section.name), section)
            if first is section:
                own = Export(section.name, Key(self.id, name), "run" in section.directives)
                self._bind(own, section.position)
            else:
                message = f"`{section.name}` is already defined on line {first.position.line}"
                report.error(section.position, message, "rename one of them")

    def expand_folders(self, read: Read) -> None:
        """Put the paths of a folder's skills in the place of that folder, in each `use`."""
        for section in self.syntax.sections:
            section.uses = [
                (path, position)
                for word, position in section.uses
                for path in self._paths_for(word, position, read)
            ]

    def _paths_for(self, word: str, position: Position, read: Read) -> list[str]:
        if not ((wanted := as_import(word)) and wanted.is_folder):
            return [word]
        try:
            if wanted.alias or wanted.instruction:
                raise UsageError("a folder has no one name", "name a SKILL.md in it")
            return [wanted.path + each for each in read(self.id, wanted.path).text.split("\n")]
        except UsageError as error:
            self.report.error(position, error.message, error.hint)
            return []

    def bind_imports(self, load: Callable[["Scope", Import, Position], Export]) -> None:
        """Give each import a name that holds in the whole file. `load` may raise UsageError."""
        for word, position in self.references():
            if word not in self._imports and (wanted := as_import(word)):
                try:
                    export = load(self, wanted, position)
                    named = export._replace(name=wanted.alias or export.name)
                    self._imports[word] = self._bind(named, position)
                except UsageError as error:
                    self._imports[word] = None
                    self._broken.add(fold(wanted.alias or wanted.instruction or wanted.stem))
                    self.report.error(position, error.message, error.hint)

    def imported(self, word: str) -> Use | None:
        """Return what a path in `use` or `verify` stands for, if it could be read."""
        return self._imports.get(word)

    def names(self) -> list[Use]:
        """Return the instructions and skills that this file knows, each under its name here."""
        return list(self._names.values())

    def references(self) -> Iterator[tuple[str, Position]]:
        """Yield each word of a `use` or `verify` line."""
        for section in self.syntax.sections:
            yield from section.uses
            if (verify := section.directives.get("verify")) and verify.value:
                yield verify.value, verify.position

    def export(self, wanted: Import) -> Export:
        """Return the instruction that another file asks for, or raise UsageError."""
        inner = wanted.instruction or ROOT
        if (section := self.sections.get(fold(inner))) is None:
            names = [each.name for each in self.sections.values()]
            example = f"name one of its instructions: {wanted.path}#{names[0]}" if names else ""
            hint = did_you_mean(inner, names) or example
            raise UsageError(f"{wanted.path} has no instruction `{inner}`", hint)
        name = wanted.stem if fold(inner) == ROOT else section.name
        if not is_name(wanted.alias or name):
            hint = "add `as NAME`, or rename it to one word of letters, digits, `_` and `-`"
            raise UsageError(f"the file's name would make it `{name}`, which is no name", hint)
        return Export(name, Key(self.id, fold(inner)), "run" in section.directives)

    def _bind(self, export: Export, position: Position) -> Use:
        new, name = Use(export.name, export.key, position), fold(export.name)
        if (use := self._names.setdefault(name, new)).target != export.key:
            message = f"`{export.name}` clashes with the `{use.name}` of line {use.position.line}"
            raise UsageError(message, "rename one of them, or import it `as NAME`")
        if export.is_code:
            self.code.add(name)
        if use is new and name in self.tools:
            message = f"`{use.name}` hides the tool of that name in this file"
            self.report.warn(position, message, "rename it to use the tool as well")
        return use

    def has(self, name: str) -> bool:
        return fold(name) in self._names

    def find(self, word: str, position: Position, key: str) -> Use | None:
        """Return what a word in the directive `key` stands for, or None after an error."""
        tools = self.tools if key == "use" else {}
        if use := self._imports.get(word) or self._names.get(fold(word)):
            return use._replace(position=position)
        if tool := tools.get(fold(word)):
            return Use(tool, None, position)
        if tools and (server := parse_mcp_name(word))[0]:
            return Use("mcp:" + "/".join(filter(None, server)), None, position)
        if word in self._imports or fold(word) in self._broken:
            return None
        if is_name(word):
            choices = chain((each.name for each in self._names.values()), tools.values())
            otherwise = f", or name a tool: {', '.join(tools.values())}" if tools else ""
            hint = (
                self._hidden_by_fence(word)
                or self.report.suggest(word, choices)
                or f"define `# {word}`{otherwise}"
            )
            kind = "name" if tools else "instruction"
            self.report.error(position, f"unknown {kind} `{word}` in `{key}`", hint)
        else:
            hint = "expected names of one word each, paths or mcp:SERVER, separated by commas"
            self.report.error(position, f"bad value for `{key}`", hint)
        return None

    def report_missing_root(self) -> None:
        position, hint = Position(self.report.file, 1, 1), "start one with the line `# root`"
        almost = (line for line in self.syntax.lines if _ALMOST_ROOT.fullmatch(line.text))
        if line := next(almost, None):
            position = line.whole(self.report.file)
            hint = self._hidden_by_fence(ROOT) or "write exactly `# root`"
        elif section := next(iter(self.sections.values()), None):
            position, hint = section.position, "the run starts at `# root`: rename this, or add it"
        self.report.error(position, "there is no `root` instruction", hint)

    @cached_property
    def _fenced_headings(self) -> dict[str, Line]:
        return {fold(heading_name(line)): line for line in self.syntax.lines if line.fence}

    def _hidden_by_fence(self, name: str) -> str:
        line = self._fenced_headings.get(fold(name))
        return f"line {line.number} is inside the code fence of line {line.fence}" if line else ""

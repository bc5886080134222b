"""The parser cuts a file's text into sections. It looks up no names."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mentals.lang.arguments import declared_arguments
from mentals.lang.diagnostics import Position, Report
from mentals.lang.directives import GUARDS, Directive, listed_names, read_directive
from mentals.lang.instruction import ROOT
from mentals.lang.names import fold, is_name
from mentals.lang.outline import Line, outline
from mentals.lang.program import Variable
from mentals.lang.sources import is_outside
from mentals.lang.variables import take_definitions

_HEADING = re.compile(r" {0,3}#\s+(\S+)(?:\s+#+)?\s*")
_RULE = re.compile(r" {0,3}(?:-{3,}|={3,}|_{3,}|\*{3,})\s*")
_PROMPT_EXTENSIONS = (".md", ".markdown", ".prompt")
# With such a line the file is meant as an agent, even if its root is misspelt.
_OF_AN_AGENT = re.compile(r" {0,3}(#++\W*+(?i:root)\W*|##\s*(use|run|confirm|verify):.*)")
_YAML_KEY = re.compile(r"[\w-]+:(\s|$)")


@dataclass
class Section:
    """A section is a `# name` heading with the directives and the body that follow it."""

    name: str
    position: Position
    body: list[Line] = field(default_factory=list)
    uses: list[tuple[str, Position]] = field(default_factory=list)
    confirms: list[tuple[str, Position]] = field(default_factory=list)
    directives: dict[str, Directive] = field(default_factory=dict)


class Syntax(NamedTuple):
    """This is all that the parser has found in one file."""

    help: str
    sections: list[Section]
    variables: dict[str, Variable]
    lines: list[Line]
    front_matter: list[Line]
    preamble: list[Line]  # all that stands between the front matter and the first section
    unclosed_fence: Line | None


def is_prompt(file: str, text: str) -> bool:
    """Tell whether the file is a prompt, all of which is root's body."""
    if not file.lower().endswith(_PROMPT_EXTENSIONS):
        return False
    lines, _ = outline([Line(number, line) for number, line in enumerate(text.split("\n"), 1)])
    return not any(_OF_AN_AGENT.fullmatch(line.text) for line in lines if not line.fence)


def parse(text: str, tools: Iterable[str], report: Report) -> Syntax:
    lines = [Line(number, line) for number, line in enumerate(text.split("\n"), 1)]
    lines = lines[1:] if text.startswith("#!") else lines
    front_matter = _front_matter(lines, report)
    lines, unclosed = outline(lines[len(front_matter) :])
    lines = [line for line in lines if line.fence or not line.text.startswith("///")]
    variables, remaining = take_definitions(lines, report)
    if remaining != lines:  # a value may have held a fence or a heading
        lines, unclosed = outline(remaining)
    if unclosed:
        _report_unclosed(unclosed, lines, report)

    starts = [index for index, line in enumerate(lines) if line.heading and heading_name(line)]
    callables = {fold(name) for name in [*tools, *(heading_name(lines[at]) for at in starts)]}
    sections = [
        _section(lines[start:end], callables, report)
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False)
    ]
    for section in sections:
        _add_arguments(section, variables, report)
    preamble = lines[: starts[0]] if starts else lines
    _warn_of_stray_directives(preamble, callables, report)
    return Syntax(
        help="\n".join(line.text for line in trimmed(preamble)),
        sections=sections,
        variables=variables,
        lines=lines,
        front_matter=front_matter,
        preamble=preamble,
        unclosed_fence=unclosed,
    )


def _add_arguments(section: Section, variables: dict[str, Variable], report: Report) -> None:
    if (directive := section.directives.get("args")) is None:
        return
    if fold(section.name) != ROOT:
        hint = "move it below `# root`; callers are told what to pass by `## input:`"
        report.refuse(directive.position, "`args` declares the whole agent's arguments", hint)
        return
    for variable in declared_arguments(directive.written, report):
        if (first := variables.setdefault(variable.name, variable)) is not variable:
            message = (
                f"the variable `{variable.name}` is already defined on line {first.position.line}"
            )
            report.error(variable.position, message)


def heading_name(line: Line) -> str:
    """Return the name in a line of the form `# name`, wherever it stands, or else nothing."""
    match = _HEADING.fullmatch(line.text)
    return match[1] if match and is_name(match[1]) else ""


def _front_matter(lines: list[Line], report: Report) -> list[Line]:
    opens = len(lines) > 2 and lines[0].text.rstrip() == "---"
    keys = (each.text for each in lines[1:] if not _is_yaml_comment(each))
    if opens and _YAML_KEY.match(next(keys, "")):
        for index, line in enumerate(lines[1:], 1):
            if line.text.rstrip() in ("---", "..."):
                position = Position(report.file, lines[0].number, 1, 3)
                hint = "use directives such as `## model:`, or config.toml"
                report.warn(position, "YAML front matter sets nothing", hint, is_serious=True)
                return lines[: index + 1]
    return []


def _is_yaml_comment(line: Line) -> bool:
    return line.text.startswith("#") and fold(heading_name(line)) != ROOT


def _report_unclosed(opening: Line, lines: Sequence[Line], report: Report) -> None:
    position = opening.whole(report.file)
    hint = "close it with a line that holds the fence alone"
    for line in lines:
        if line.fence == opening.number and (name := heading_name(line)):
            message = f"this code fence is never closed, and hides `{name}` on line {line.number}"
            report.error(position, message, hint)
            return
    report.warn(position, "this code fence is never closed", hint)


def _warn_of_stray_directives(lines: list[Line], callables: Container[str], report: Report) -> None:
    discarded = Report(report.file, "\n" * (lines[-1].number if lines else 0))
    for line in lines:
        if directive := read_directive(line, callables, discarded):
            message = f"`{directive.key}` stands before the first instruction, so it is help text"
            tell = report.refuse if directive.key in GUARDS else report.warn
            tell(directive.position, message, "move it below `# root`", is_serious=True)


def _section(lines: Sequence[Line], callables: Container[str], report: Report) -> Section:
    heading, name = lines[0], heading_name(lines[0])
    section = Section(name, heading.position(report.file, heading.text.index(name), len(name)))
    listing: Line | None = None  # the line before, if it was part of a `use` list
    is_underlined = len(lines) > 1 and _RULE.fullmatch(lines[1].text)
    for line in lines[2:] if is_underlined else lines[1:]:
        directive = read_directive(line, callables, report)
        if directive is None and listing and _continues(listing, line):
            section.uses += _uses(line, report.file)
            listing = line
            continue
        listing = None
        if directive is None:
            section.body.append(line)
        elif directive.key == "use":
            section.uses += _uses(directive.written, report.file)
            listing = line
        elif directive.key == "confirm":
            section.confirms += _uses(directive.written, report.file) if directive.value else []
        elif (first := section.directives.setdefault(directive.key, directive)) is not directive:
            message = f"`{directive.key}` is already set on line {first.position.line}"
            report.error(directive.position, message, "remove one of them")
    section.body = trimmed(section.body)
    return section


def _continues(listing: Line, line: Line) -> bool:
    """An indented line goes on with a `use` list, unless it is plainly prose."""
    if line.fence or not line.text[:1].isspace() or not line.text.strip():
        return False
    unfinished = listing.text.rstrip().endswith((",", ":"))
    return unfinished or all(
        is_name(name) or is_outside(name) for name, _ in listed_names(line.text)
    )


def _uses(line: Line, file: str) -> list[tuple[str, Position]]:
    return [(name, line.position(file, at, len(name))) for name, at in listed_names(line.text)]


def trimmed(lines: list[Line]) -> list[Line]:
    """Drop the blank lines at both ends."""
    filled = [index for index, line in enumerate(lines) if line.text.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []

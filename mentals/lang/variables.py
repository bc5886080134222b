"""This module reads variables: `{{name}} … {{/name}}` definitions, and `{{name}}` slots."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from mentals.lang.diagnostics import Position, Report
from mentals.lang.instruction import INPUT, Slot, Template
from mentals.lang.names import is_name
from mentals.lang.outline import Line
from mentals.lang.program import Variable

_TAG = re.compile(r"\{\{(/?)([^\s{}/]+)\}\}")


class _Tag(NamedTuple):
    name: str
    row: int  # an index into the lines
    start: int
    end: int
    position: Position


def take_definitions(
    lines: Sequence[Line], report: Report
) -> tuple[dict[str, Variable], list[Line]]:
    """Return the variables, and the lines that remain without their definitions."""
    variables: dict[str, Variable] = {}
    cuts: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for opening, closing in _pairs(lines, report):
        pieces = []
        for row in range(opening.row, closing.row + 1):
            text = lines[row].text
            first, last = row == opening.row, row == closing.row
            pieces.append(text[opening.end if first else 0 : closing.start if last else None])
            cuts[row].append((opening.start if first else 0, closing.end if last else len(text)))
        name, position = opening.name, opening.position
        if name == INPUT:
            message = "`{{input}}` is the run's input, so this definition sets nothing"
            report.warn(position, message, is_serious=True)
        elif name in variables:
            first_line = variables[name].position.line
            report.error(position, f"the variable `{name}` is already defined on line {first_line}")
        else:
            variables[name] = Variable(name, "\n".join(pieces).strip(), position)
    remaining = (_cut(line, cuts[row]) if row in cuts else line for row, line in enumerate(lines))
    return variables, [line for line in remaining if line is not None]


def _pairs(lines: Sequence[Line], report: Report) -> list[tuple[_Tag, _Tag]]:
    """Pair each closing tag with the nearest opening tag. All between them is plain text."""
    pairs: list[tuple[_Tag, _Tag]] = []
    openings: list[_Tag] = []
    open_count: dict[str, int] = defaultdict(int)
    fenced: set[tuple[int, str]] = set()  # opening tags in code, which define nothing
    for row, line in enumerate(lines):
        for match in _TAG.finditer(line.text):
            position = line.position(report.file, match.start(), len(match[0]))
            tag = _Tag(match[2], row, match.start(), match.end(), position)
            if not is_name(tag.name):
                continue
            if line.fence and not match[1]:
                fenced.add((line.fence, tag.name))
            elif match[1] and (line.fence, tag.name) in fenced:
                continue
            elif match[1] and open_count[tag.name]:
                while (opening := openings.pop()).name != tag.name:
                    open_count[opening.name] -= 1
                open_count[tag.name] -= 1
                while pairs and pairs[-1][0].position > opening.position:
                    pairs.pop()
                pairs.append((opening, tag))
            elif not match[1]:
                openings.append(tag)
                open_count[tag.name] += 1
            elif not line.fence:
                report.warn(position, f"`{match[0]}` closes no variable")
    return pairs


def _cut(line: Line, spans: Sequence[tuple[int, int]]) -> Line | None:
    """Remove the spans from a line. Return None if nothing but space remains."""
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(line.text)]
    kept = array("I", chain.from_iterable(map(range, starts, ends)))
    text = "".join(line.text[index] for index in kept)
    columns = array("I", (index + 1 for index in chain(kept, [len(line.text)])))
    return line._replace(text=text, columns=columns) if text.strip() else None


def template(lines: Iterable[Line], file: str) -> Template:
    """Split lines into plain text and slots."""
    parts: list[str | Slot] = []
    plain: list[str] = []
    for index, line in enumerate(lines):
        plain.append("\n" if index else "")
        done = 0
        for match in _TAG.finditer(line.text):
            if not match[1] and is_name(match[2]):
                position = line.position(file, match.start(), len(match[0]))
                plain.append(line.text[done : match.start()])
                parts += ["".join(plain), Slot(match[2], position)]
                plain, done = [], match.end()
        plain.append(line.text[done:])
    return tuple(part for part in [*parts, "".join(plain)] if part)

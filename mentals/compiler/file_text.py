"""This module writes the text of NAME.flows.py. It changes only the entries that it is given."""

import ast
import hashlib
import io
import json
import tokenize
from collections.abc import Iterable, Mapping
from itertools import dropwhile

from mentals.lang.diagnostics import Report
from mentals.lang.flow import parse_python
from mentals.lang.flows_file import (
    MADE_FROM,
    STAYS_PROSE,
    VERSION,
    Entry,
    lines_within_strings,
    read_entries,
)

HEADER = f'''\
"""`mentals compile` wrote these flows. Each runs in place of its prose, until that changes.

You may edit a function. To have it compiled again, delete it.
"""
# mentals flows, format {VERSION}
# ruff: noqa
'''
_PROSE = "#   "  # starts each line of the prose above a function


def entries_in(text: str) -> dict[str, Entry]:
    """Return the entries of a text that is known to have no errors."""
    return read_entries(text, Report("", text))


def function_text(name: str, digest: str, prose: str, code: str) -> str:
    is_data = lines_within_strings(code)
    body = [
        f"    {line}" if line.strip() and number not in is_data else line
        for number, line in enumerate(code.split("\n"), 1)
    ]
    mark = f'@{MADE_FROM}("{digest}", written="{_code_digest(code, _remarks_in(code))}")'
    return "\n".join([*_comments(prose.split("\n"), _PROSE), mark, f"def {name}():", *body])


def reason_text(name: str, digest: str, reason: str) -> str:
    return f'{STAYS_PROSE}("{name}", "{digest}", {json.dumps(reason, ensure_ascii=False)})'


def is_edited(entry: Entry) -> bool:
    """Tell whether a person has changed a function or its comments, beyond their layout."""
    if not entry.code:
        return False
    own = "\n".join(line.text for line in entry.code if line.number in entry.span)
    lines = dropwhile(lambda line: line == "#" or line.startswith(_PROSE), entry.text.split("\n"))
    return _code_digest(own, _remarks_in("\n".join(lines))) != entry.written


def with_entries(text: str, changes: Mapping[str, str | None]) -> str:
    """Add, replace or remove (for None) entries. A person's edits remain, as a comment."""
    lines, entries = text.split("\n"), entries_in(text)
    replaced = [entries[name] for name in changes if name in entries]
    for entry in sorted(replaced, key=lambda each: each.line, reverse=True):
        place = slice(entry.span.start - 1, entry.span.stop - 1)
        blocks = [changes[entry.name] or ""]
        if is_edited(entry):
            old = ["You had edited this function before its prose changed:", *lines[place]]
            blocks.insert(0, "\n".join(_comments(old, "# ")))
        lines[place] = ["\n\n".join(filter(None, blocks))]
    added = [new for name, new in changes.items() if new and name not in entries]
    return "\n\n\n".join(["\n".join(lines).rstrip("\n"), *added]) + "\n"


def _comments(lines: Iterable[str], start: str) -> list[str]:
    """No character of the text may end its comment, or hide what follows it."""
    shown = (
        "".join(it if it.isprintable() else " " for it in line.expandtabs(4)) for line in lines
    )
    return [f"{start}{line}".rstrip() for line in shown]


def _remarks_in(code: str) -> list[str]:
    """Return the words of the code's comments, up to the line of its last statement."""
    last_line = parse_python(code).body[-1].end_lineno
    tokens = tokenize.generate_tokens(io.StringIO(f"{code}\n").readline)
    comments = (it for it in tokens if it.type == tokenize.COMMENT and it.start[0] <= last_line)
    return [word for each in comments for word in each.string.removeprefix("#").split()]


def _code_digest(code: str, remarks: Iterable[str]) -> str:
    facts = " ".join([ast.unparse(parse_python(code)), *remarks])
    return hashlib.sha256(facts.encode()).hexdigest()[:8]

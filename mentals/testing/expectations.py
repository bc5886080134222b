"""This module compares what a test's run did with what the test expects."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mentals.base.documents import read_document, unix_line_ends
from mentals.base.errors import MentalsError, UsageError
from mentals.base.text import as_text, count, one_line, shorten
from mentals.core import events
from mentals.core.turns import Call
from mentals.lang.instruction import INPUT
from mentals.lang.names import fold
from mentals.lang.output import load_value
from mentals.run.result import answer_in, final_output
from mentals.testing.cases import Expect, ExpectedCall, Pattern, listed
from mentals.testing.differences import Problem, differences

_FILE_MEGABYTES = 100
_SHOWN_CHARACTERS = 1000
Hide = Callable[[str], str]  # masks the secrets in a text


@dataclass
class Observed:
    """This collects the messages and the calls of a run from its events."""

    messages: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)

    def add(self, event: events.Event) -> None:
        match event:
            case events.Message(text):
                self.messages.append(text)
            case events.Called(_, name, arguments):
                self.calls.append(Call(name, arguments))
            case events.Entered(path, name, input) if len(path) > 1:
                self.calls.append(Call(name, {} if input is None else {INPUT: input}))

    def stdout(self, ending: str | MentalsError) -> str:
        last = self.messages[-1] if self.messages else ""
        closing = final_output(answer_in(ending) or "", last)
        texts = [*self.messages, closing] if closing else self.messages
        return "".join(text.rstrip("\n") + "\n" for text in texts)


def unmet_expectations(
    expect: Expect,
    observed: Observed,
    ending: str | MentalsError,
    folder: Path,
    hide: Hide,
    is_typed: bool = False,
) -> list[Problem]:
    """List the expectations that the run has not met. `is_typed` tells that root has a type."""
    error = None if isinstance(ending, str) else ending
    found = []
    if (status := error.exit_code if error else 0) != expect.exit:
        cause = f"\n{shorten(error.message, _SHOWN_CHARACTERS)}" if error else ""
        found.append(Problem(f"the exit status is {status}, and not {expect.exit}{cause}"))
    if expect.output is not None:
        stdout = observed.stdout(ending)
        if not (is_typed and _is_same_json(stdout, expect.output)):
            found += _mismatch("the output", stdout, expect.output)
    if expect.error is not None:
        found += _mismatch("the error", error.message if error else "", expect.error)
    for name, wanted in expect.files.items():
        found += _file_problems(name, folder / name, wanted, hide)
    return [*found, *_call_problems(expect, observed.calls)]


def _is_same_json(stdout: str, wanted: str | Pattern) -> bool:
    """Compare the answer, which is the last line, as a value, and the messages before as text."""
    messages, _, answer = stdout.rstrip("\n").rpartition("\n")
    if not isinstance(wanted, str) or not unix_line_ends(wanted).startswith(messages):
        return False
    try:
        return _canonical(answer) == _canonical(unix_line_ends(wanted).removeprefix(messages))
    except (ValueError, RecursionError):
        return False


def _canonical(text: str) -> str:
    """Return JSON in one spelling. Comparing Python values would take `true` for 1."""
    return json.dumps(load_value(text), sort_keys=True)


def _mismatch(what: str, text: str, wanted: str | Pattern) -> list[Problem]:
    """Compare a text with what is wanted. Line ends and trailing space do not matter."""
    text = unix_line_ends(text)
    if isinstance(wanted, str):
        expected = unix_line_ends(wanted).rstrip()
        return differences(f"{what} differs", expected, text.rstrip(), ("expected", "found"))
    broken = [
        *(f"does not contain `{each}`" for each in listed(wanted.contains) if each not in text),
        *(f"contains `{each}`" for each in listed(wanted.lacks) if each in text),
        *(f"does not match `{each}`" for each in listed(wanted.matches) if not _has(each, text)),
        *(f"matches `{each}`" for each in listed(wanted.never_matches) if _has(each, text)),
    ]
    shown = shorten(text.rstrip(), _SHOWN_CHARACTERS) or "(it is empty)"
    return [Problem(f"{what} {', and '.join(broken)}\n{shown}")] if broken else []


def _has(pattern: str, text: str) -> bool:
    """Search for a pattern, as if no line began after the final newline."""
    match = re.search(pattern, text, re.MULTILINE)
    return match is not None and not (match.start() == len(text) and text.endswith("\n"))


def _file_problems(
    name: str, path: Path, wanted: str | Pattern | bool, hide: Hide
) -> list[Problem]:
    if os.path.exists(path) != (wanted is not False):
        return [Problem(f"{name} exists" if wanted is False else f"there is no file {name}")]
    if isinstance(wanted, bool):
        return []
    if not os.path.isfile(path):
        return [Problem(f"{name} is not a regular file")]
    try:
        return _mismatch(name, hide(read_document(path, _FILE_MEGABYTES).text), wanted)
    except UsageError as error:
        return [Problem(error.message.replace(str(path), name))]


def _call_problems(expect: Expect, calls: list[Call]) -> Iterator[Problem]:
    remaining, after = iter(calls), ""
    for wanted in expect.ordered_calls():
        if not any(_is_like(call, wanted) for call in remaining):
            like = " with such arguments" if wanted.arguments else ""
            made = [one_line(f"{call.name} {as_text(call.arguments)}", 200) for call in calls[:20]]
            listing = "\n".join(made) or "(there were no calls)"
            yield Problem(f"there is no call of `{wanted.name}`{like}{after}\n{listing}")
            break
        after = f" after that of `{wanted.name}`"
    for name, times in expect.call_counts.items():
        if (found := sum(fold(call.name) == fold(name) for call in calls)) != times:
            yield Problem(f"`{name}` was called {count(found, 'time')}, and not {times}")


def _is_like(call: Call, wanted: ExpectedCall) -> bool:
    for key, value in wanted.arguments.items():
        expected = value if isinstance(value, Pattern) else as_text(value)
        if key not in call.arguments or _mismatch(key, as_text(call.arguments[key]), expected):
            return False
    return fold(call.name) == fold(wanted.name)

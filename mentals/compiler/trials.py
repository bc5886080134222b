"""This module runs a program with candidate flows on one case, and says what went wrong."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mentals.base.errors import AgentFailed
from mentals.base.signatures import native_signatures
from mentals.base.text import one_line, shorten, strip_answer
from mentals.compiler.cases import TrialCase
from mentals.compiler.task import sample_of
from mentals.config.load import Config
from mentals.core import events
from mentals.evaluation.grading import Grader
from mentals.lang.flow import python_name
from mentals.lang.program import Program
from mentals.run.session import Models
from mentals.testing.runner import run_live

_CALLS_SHOWN, _CALL_WIDTH, _PROBLEM_CHARACTERS = 8, 500, 600


class Trial(NamedTuple):
    """This is how one case went. It has passed if it has no problems."""

    case: TrialCase
    problems: list[str]
    calls: list[str]  # the first ones, each with its result
    suspects: list[str]  # the compiled instructions that ran, or only the one that failed
    has_answer: bool
    records: dict[str, dict[str, Any]]  # by tool, the first result that was a JSON object

    def account(self, hide: Callable[[str], str]) -> str:
        """Tell the model what happened."""
        calls = "\n".join(["The script made these calls:", *self.calls]) if self.calls else ""
        problems = "\n".join(shorten(each, _PROBLEM_CHARACTERS) for each in self.problems[:3])
        return "\n\n".join(
            filter(None, [sample_of(self.case, hide), calls, f"It is wrong: {problems}"])
        )


@dataclass
class _Watcher:
    """Collects what a repair needs from a run's events, in which secrets are already masked."""

    answer: str | None = None
    last_message: str = ""
    calls: list[str] = field(default_factory=list)
    compiled: dict[str, None] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)
    records: dict[str, dict[str, Any]] = field(default_factory=dict)
    _open: dict[events.Path, str] = field(default_factory=dict)

    def add(self, event: events.Event) -> None:
        match event:
            case events.Message(text):
                self.last_message = text
            case events.Entered(path, name, input):
                self._open[path] = f"{name}({one_line(repr(input or ''), _CALL_WIDTH)})"
                if event.compiled:
                    self.compiled[name] = None
            case events.Called(path, name, arguments):
                given = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
                self._open[path] = f"{name}({one_line(given, _CALL_WIDTH)})"
            case events.Returned((_,), _, answer):
                self.answer = strip_answer(answer) or self.last_message
            case events.Finished(path, name, result, False) if record := _record(name, result):
                self.records.setdefault(python_name(name), record)
                self._close(path, f"gave {one_line(repr(record), _CALL_WIDTH)}")
            case events.Returned(path, _, result) | events.Finished(path, _, result, False):
                self._close(path, f"gave {one_line(repr(result), _CALL_WIDTH)}")
            case events.Failed(path, name, reason) | events.Finished(path, name, reason, True):
                self.failed += [name] if name in self.compiled else []
                self._close(path, f"failed: {one_line(reason, _CALL_WIDTH)}")

    def _close(self, path: events.Path, ending: str) -> None:
        call = self._open.pop(path)
        if len(path) > 1 and len(self.calls) < _CALLS_SHOWN:
            self.calls.append(f"{call} {ending}")


def _record(tool: str, result: str) -> dict[str, Any] | None:
    """Return the JSON object that a flow gets from an MCP tool. A native tool gives a text."""
    with suppress(ValueError):
        if tool not in native_signatures() and isinstance(value := json.loads(result), dict):
            return value
    return None


async def run_trial(
    case: TrialCase, program: Program, config: Config, models: Models, grader: Grader | None
) -> Trial:
    """Raises the errors that are not the flow's, such as those of the endpoint or the sandbox."""
    watcher = _Watcher()
    test = case.test._replace(program=program.starting_at(case.test.case.instruction))
    result = await run_live(test, config, models, watcher.add)
    problems = [each.text for each in result.problems]
    if grader and case.labels and watcher.answer is not None:
        problems = _wrong_labels(grader, watcher.answer, case)
    suspects = watcher.failed[:1] or list(watcher.compiled)
    return Trial(
        case, problems, watcher.calls, suspects, watcher.answer is not None, watcher.records
    )


def _wrong_labels(grader: Grader, answer: str, case: TrialCase) -> list[str]:
    assert case.labels is not None
    shown = one_line(answer, _CALL_WIDTH)
    found_by = f", as the pattern {grader.extract} finds it" if grader.extract else ""
    return [
        f"it returned `{shown}`, and the right {each.column} is `{each.label}`{found_by}"
        for each in grader.grade(answer, AgentFailed.status, case.labels)
        if not each.is_right
    ]

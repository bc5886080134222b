"""Find the steps that an instruction surely demands, and that a small model has not taken."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from mentals.base.text import as_text
from mentals.core.ports import Request
from mentals.core.turns import Result
from mentals.lang.demands import WRITING, Demand, Sentence, read_demands
from mentals.lang.sentences import PLACEHOLDER

_LONGEST_PROSE = 10_000
_TOOLS = {"send": "send_message", "ask": "user_input", "run": "execute_bash_command"}
_WRITERS = {"write_file", "append_file", "edit_file"}
_WRITING_NOTHING = {"read_file", "list_files", "search_files", "send_message", "user_input", "fail"}
_STOPPING = re.compile(r"(?i)\b(stop|end|quit|exit|finish|skip|nothing|done|give up|abort)\b")
_CONTINUING = re.compile(r"(?i)(then|also|and|next|after\w*|in that case)\b")


class Omissions:
    """Compares the calls that were made with what the prose of one request demands."""

    def __init__(self, request: Request) -> None:
        self._callables = {each.name for each in request.callables}
        self._helpers = tuple(name for name in request.helpers if name in self._callables)
        self._readers = set(request.readers)
        is_short = len(request.prose) <= _LONGEST_PROSE
        self._demands = _certain_demands(request.prose, self._helpers) if is_short else []

    def after(self, results: Sequence[Result]) -> str:
        """Describe the steps that are left, as in "written to out.txt or used send_message"."""
        made = [each for each in results if not each.flaw]
        left = (self._omission(demand, made) for demand in self._demands)
        return " or ".join(dict.fromkeys(filter(None, left)))

    def _omission(self, demand: Demand, results: list[Result]) -> str:
        if demand.action in WRITING:
            is_written = self._may_be_written(demand.target, results)
            return "" if is_written else f"written to {demand.target}"
        name = demand.target if demand.action == "call" else _TOOLS.get(demand.action, "")
        called = {each.call.name for each in results}
        is_vague = demand.action == "run" and not demand.texts
        has_delegated = demand.action != "call" and not (called - self._readers).isdisjoint(
            self._helpers
        )
        if name not in self._callables or name in called or is_vague or has_delegated:
            return ""
        return f"used {name}"

    def _may_be_written(self, file: str, results: list[Result]) -> bool:
        """A helper, a command or a script may write a file without naming it in its call."""
        if not file or PLACEHOLDER.search(file) or "*" in file or not _WRITERS & self._callables:
            return True
        calls = [each.call for each in results if not each.failed]
        name = PurePosixPath(file).name
        return any(
            name in as_text(call.arguments) if call.name in _WRITERS else True
            for call in calls
            if call.name not in _WRITING_NOTHING | self._readers
        )


@lru_cache(maxsize=64)
def _certain_demands(prose: str, helpers: tuple[str, ...]) -> list[Demand]:
    return list(_unconditional(read_demands(prose, helpers)))


def _unconditional(sentences: Sequence[Sentence]) -> Iterator[Demand]:
    """After a condition or a loop, only the writing of a whole file is still certain."""
    is_straight, is_within = True, False
    for sentence in sentences:
        is_within = sentence.has_condition or (is_within and bool(_CONTINUING.match(sentence.text)))
        is_straight = is_straight and not is_within and not sentence.has_loop
        if is_within and (sentence.demands_to("answer", "fail") or _STOPPING.search(sentence.text)):
            return
        if sentence.text.endswith(":") and sentence.has_condition:
            return
        if not is_within:
            yield from sentence.demands if is_straight else sentence.demands_to("replace")

"""Offer all the help for small models through one object."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from mentals.base.text import Json, as_text
from mentals.core.ports import Request
from mentals.core.turns import Body, Call, Flaw, Input, Omitted, Prompt, Reply, Result
from mentals.models.parts import parts_of
from mentals.models.small import hints
from mentals.models.small.coach import Coach
from mentals.models.small.loops import LoopDetector
from mentals.models.small.omissions import Omissions

_PLACEHOLDER = re.compile(r"<(?!!)[^<>=\n]* [^<>=\n]*[^<>=\n/]>")
_IN_QUOTES = re.compile(r'"([^"\n]+)"')
_ANSWER_OBJECT: Json = {
    "type": "object",
    "properties": {"answer": {"type": "string"}},
    "required": ["answer"],
    "additionalProperties": False,
}


class SmallModelAids:
    """Adjusts the wording, the grammar and the reading of one request for a small model."""

    task_text = staticmethod(hints.task_text)

    def __init__(self, request: Request) -> None:
        self._request = request

    def coach(self, finish: str) -> Coach:
        """Return what words the prompts of an instruction that can make calls."""
        return Coach(self._request, finish)

    def loop_detector(self, prompt: str) -> LoopDetector | None:
        return None if hints.may_want_repeats(self._request.turns) else LoopDetector(prompt)

    def answer_schema(self) -> Json | None:
        """Return any constraint on the reply of an instruction that can call nothing."""
        if self._request.output:
            return self._request.output.schema
        return _ANSWER_OBJECT if self._is_fixing_a_line() else None

    def unwrapped_answer(self, text: str) -> str:
        """Take a plain answer out of its object, and out of quotes that nobody asked for."""
        if self._request.output or self._request.callables:
            return text
        if self._is_fixing_a_line():
            with suppress(msgspec.DecodeError, KeyError):  # a server may ignore the constraint
                text = msgspec.json.decode(text, type=dict[str, str])["answer"]
        quoted = _IN_QUOTES.fullmatch(text.strip())
        return quoted[1] if quoted and not hints.may_want_quotes(self._request.turns) else text

    def _is_fixing_a_line(self) -> bool:
        """Tell whether a line was rejected, which a small model would discuss and not replace."""
        match self._request.turns:
            case (*_, Reply(answer=str(answer)), Prompt(parts=(Flaw(kind="rejected"), *_))):
                return "\n" not in answer
        return False

    def omitted_steps(self) -> Flaw | None:
        """Refuse an answer that comes before a step which the instruction surely demands."""
        turns = self._request.turns
        if parts_of(turns, Omitted):  # the step may be among the turns that were left out
            return None
        left = Omissions(self._request).after(parts_of(turns, Result))
        return Flaw("early", left) if left else None

    def placeholder_in(self, calls: Sequence[Call]) -> Flaw | None:
        """Refuse an argument such as `"<the text>"`, which a model copies from the examples."""
        parameters = [each for tool in self._request.callables for each in tool.parameters]
        taught = {f"<{word}>" for each in parameters for word in (each.name, each.description)}
        given = [part.text or "" for part in parts_of(self._request.turns, Body | Input | Result)]
        for name, value in (each for call in calls for each in call.arguments.items()):
            text = as_text(value).strip()
            is_placeholder = text in taught or _PLACEHOLDER.fullmatch(text)
            if is_placeholder and not any(text in each for each in given):
                return Flaw("missing", f"`{name}`, as a placeholder is no value. Write it all out")
        return None

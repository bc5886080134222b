"""This module holds the conversation in which a model writes and repairs one flow."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import tomli

from mentals.base.documents import unix_line_ends
from mentals.base.text import one_line
from mentals.core.events import Emit
from mentals.core.ports import Model, Request
from mentals.core.turns import Body, Prompt, Reply, Turn
from mentals.run.session import read_environment

_OPENING = r"(?ms)^[ \t]*(`{3,})[ \t]*(?:python3?|py)?[ \t]*\n"
_BLOCK = re.compile(rf"{_OPENING}(.*?)^[ \t]*\1[ \t]*$")
# A model may forget the closing fence. A reply that was cut off never gets here.
_UNCLOSED_BLOCK = re.compile(rf"{_OPENING}(.*)")
_DECLINED = re.compile(r"(?im)^\W*PROSE\b\W*(.*)")
_MOST_REPAIRS = 2  # of one sample; a model that goes on mostly repeats itself
_VARIED = 0.7  # the temperature of every sample but the first


class Draft(NamedTuple):
    """A draft is the model's reply: code, or the reason to keep the prose, or neither."""

    code: str = ""
    reason: str = ""


@cache
def _lessons() -> tuple[Turn, ...]:
    path = Path(__file__).parents[1] / "prompts/compile.toml"
    prompt, turns = tomli.loads(path.read_text("utf-8")), list[Turn]()
    for example in prompt["examples"]:
        text = example["task"] if turns else f"{prompt['guide']}\n\n{example['task']}"
        turns += [_prompt(text), Reply(example["reply"])]
    return tuple(turns)


def _prompt(text: str) -> Prompt:
    return Prompt((Body(text),))


class Author:
    """Asks the model for one draft after another. `requests` counts them."""

    def __init__(
        self, task: str, model: Model, name: str | None, hide: Callable[[str], str], emit: Emit
    ) -> None:
        """`name` is that of the model, unless it is the configured one. `hide` masks secrets."""
        self._task, self._model, self._name = hide(task), model, name
        self._hide, self._emit = hide, emit
        self._turns: list[Turn] = []
        self._drafts: list[Draft] = []
        self._samples = 0

    @property
    def requests(self) -> int:
        return len(self._drafts)

    def set_task(self, task: str) -> None:
        """Have the next fresh draft be the likeliest one for a task that says more than before."""
        self._task, self._samples = self._hide(task), 0

    async def draft(self, faults: str | None = None) -> Draft:
        """Have the last draft repaired if its faults can be told, or else get a fresh sample."""
        is_stuck = self._drafts[-1:] and self._drafts[-1] in self._drafts[:-1]
        if faults and not is_stuck and len(self._turns) <= 2 * _MOST_REPAIRS:
            again = f"{self._hide(faults)}\n\nWrite the whole script again, corrected."
            self._turns.append(_prompt(again))
        else:
            self._turns = [_prompt(self._task)]
            self._samples += 1
        request = Request(
            path=(1, self.requests + 1),
            instruction="compile",
            callables=(),
            turns=(*_lessons(), *self._turns),
            environment=await read_environment(),
            model=self._name,
            temperature=_VARIED if self._samples > 1 else None,
            is_question=True,
        )
        reply = await self._model.reply(request, self._emit)
        self._turns.append(reply)
        self._drafts.append(_draft_in(unix_line_ends(reply.answer or "")))
        return self._drafts[-1]


def _draft_in(answer: str) -> Draft:
    if blocks := _BLOCK.findall(answer) or _UNCLOSED_BLOCK.findall(answer):
        code = dedent(max((code for _, code in blocks), key=len)).strip("\n")
        return Draft(code=code)
    declined = _DECLINED.search(answer)
    return Draft(reason=one_line(declined[1], 200) or "it is no procedure") if declined else Draft()

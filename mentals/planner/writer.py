"""This module has the model write a draft of a script, or the rest of one that has been begun."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import tomli

from mentals.core.plans import Continuation, PlanningAids
from mentals.core.turns import Body, Prompt, Reply, Turn
from mentals.lang.instruction import INPUT
from mentals.planner.examples import PROMPTS, Example
from mentals.planner.grammar import FENCE, draft_grammar
from mentals.planner.procedure import QUESTION, Procedure

_OPENING_FENCE = f"{FENCE}python\n"
_TEMPERATURE = 0.5


@cache
def lessons() -> dict[str, Any]:
    """Return the guide, and the examples that every request starts with."""
    return tomli.loads((PROMPTS / "plan.toml").read_text("utf-8"))


async def write_draft(
    procedure: Procedure, aids: PlanningAids, examples: Sequence[Example], start: str, seed: int
) -> str:
    """Return a script that begins with `start`, or an empty text if the model finds no end.

    Seed 0 gives the likeliest script, and any other a sample.
    """
    added = await continue_script(procedure, aids, examples, start, draft_grammar(procedure), seed)
    return (start + _without_pythons_input(added.partition(FENCE)[0])).rstrip() if added else ""


async def continue_script(
    procedure: Procedure,
    aids: PlanningAids,
    examples: Sequence[Example],
    start: str,
    grammar: str,
    seed: int,
) -> str | None:
    """Return what the model adds to the start of a script, or None if that is cut off."""
    shown = [(each["task"], each["script"]) for each in lessons()["examples"]]
    shown += [(each.task, each.script) for each in examples]
    turns: list[Turn] = []
    for task, script in shown:
        turns += [Prompt((Body(task),)), Reply(f"{_OPENING_FENCE}{script}\n{FENCE}")]
    turns.append(Prompt((Body(procedure.text),)))
    continuation = Continuation(lessons()["guide"], _OPENING_FENCE + start, grammar, seed)
    return await aids.continue_reply(tuple(turns), continuation, _TEMPERATURE if seed else 0.0)


def _without_pythons_input(code: str) -> str:
    """The model calls `input` as Python has it, both to get the input and to ask a question."""
    code = re.sub(rf"(?<![\w.]){INPUT}\(\)", INPUT, code)
    return re.sub(rf"(?<![\w.]){INPUT}\((?=f?[\"'])", f"{QUESTION}(", code)

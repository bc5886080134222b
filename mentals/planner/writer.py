"""This module has the model write a draft of a script, or the rest of one that has been begun."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import tomli

from mentals.core.plans import Continuation, PlanningAids
from mentals.core.turns import Body, Prompt, Reply, Turn
from mentals.planner.examples import PROMPTS, Example
from mentals.planner.grammar import FENCE, draft_grammar
from mentals.planner.mending import mended
from mentals.planner.opening import opening_of
from mentals.planner.procedure import Procedure
from mentals.planner.templates import example_with_templates, prose_with_templates

_OPENING_FENCE = f"{FENCE}python\n"
_TEMPERATURE = 0.5
_SPARE_TOKENS, _CHARACTERS_FOR_A_TOKEN = 150, 3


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
    opening = opening_of(procedure)
    code = start.removeprefix(opening) + (added or "").partition(FENCE)[0]
    return (opening + mended(code, opening, procedure)).rstrip() if added else ""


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
    shown += [(example_with_templates(it.task, it.script), it.script) for it in examples]
    turns: list[Turn] = []
    for task, script in shown:
        turns += [Prompt((Body(task),)), Reply(f"{_OPENING_FENCE}{script}\n{FENCE}")]
    turns.append(Prompt((Body(prose_with_templates(procedure)),)))
    # A script is seldom much longer than its prose, and one that runs on takes minutes.
    most_tokens = _SPARE_TOKENS + len(procedure.text) // _CHARACTERS_FOR_A_TOKEN
    begun = _OPENING_FENCE + start
    continuation = Continuation(lessons()["guide"], begun, grammar, seed, most_tokens)
    return await aids.continue_reply(tuple(turns), continuation, _TEMPERATURE if seed else 0.0)

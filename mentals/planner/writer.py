"""This module has the model write a draft of a script, or the rest of one that has been begun."""

from functools import cache
from pathlib import Path

import tomli

from mentals.core.plans import Continuation, PlanningAids
from mentals.core.turns import Body, Prompt, Reply, Turn
from mentals.planner.grammar import FENCE, draft_grammar
from mentals.planner.procedure import Procedure

_OPENING_FENCE = f"{FENCE}python\n"
_TEMPERATURE = 0.5


@cache
def lessons() -> tuple[str, tuple[Turn, ...]]:
    """Return the system prompt, and the examples as turns."""
    prompt = tomli.loads((Path(__file__).parents[1] / "prompts/plan.toml").read_text("utf-8"))
    turns: list[Turn] = []
    for example in prompt["examples"]:
        reply = f"{_OPENING_FENCE}{example['script']}\n{FENCE}"
        turns += [Prompt((Body(example["task"]),)), Reply(reply)]
    return prompt["guide"], tuple(turns)


async def write_draft(procedure: Procedure, aids: PlanningAids, start: str, number: int) -> str:
    """Return a script that begins with `start`, or an empty text if the model finds no end.

    Draft 0 is the likeliest one. Any other is a sample, with its number as the seed.
    """
    guide, examples = lessons()
    continuation = Continuation(
        guide, _OPENING_FENCE + start, draft_grammar(procedure), seed=number
    )
    turns = (*examples, Prompt((Body(procedure.text),)))
    added = await aids.continue_reply(turns, continuation, _TEMPERATURE if number else 0.0)
    return (start + added.partition(FENCE)[0]).rstrip() if added else ""

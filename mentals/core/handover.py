"""What a plan has done goes into the instruction's context, as if the model had done it."""

import json
from collections import defaultdict
from collections.abc import Sequence

from mentals.base.signatures import native_signatures
from mentals.base.text import as_text
from mentals.core.context import Context
from mentals.core.turns import Call, Part, Reply, Result
from mentals.lang.names import fold

_ALREADY_MADE = "You have made this call already, so it was not made again. Go on after it."


def add_calls(
    context: Context, parts: list[Part], results: Sequence[Result], longest: int, most_turns: int
) -> list[Part]:
    """Add the first prompt's `parts` and each call as turns, and return the next prompt's parts."""
    for result in results:
        context.add_prompt(parts, (), (), most_turns)
        text = json.dumps({"name": result.call.name, **result.call.arguments}, ensure_ascii=False)
        context.turns.append(Reply(text, (result.call,)))
        parts = [result if len(result.text) <= longest else result.withheld()]
    return parts


class Repeats:
    """Keeps a model that takes over from a plan from repeating the plan's effects."""

    def __init__(self, results: Sequence[Result] = ()) -> None:
        self._made: dict[tuple[str, ...], int] = defaultdict(int)
        for result in results:
            tool = native_signatures().get(result.call.name)
            if not result.failed and (tool is None or tool.has_effects or tool.adds_up):
                self._made[_identity(result.call)] += 1

    def refusal_of(self, call: Call) -> Result | None:
        """Refuse a call as often as the plan has made it. A further one is meant."""
        if not self._made or not self._made[key := _identity(call)]:
            return None
        self._made[key] -= 1
        return Result(call, _ALREADY_MADE, failed=True)


def _identity(call: Call) -> tuple[str, ...]:
    values = (as_text(value).strip().removeprefix("./") for value in call.arguments.values())
    return (fold(call.name), *sorted(values))

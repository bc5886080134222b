"""Select or change the parts of the prompts among a context's turns."""

from collections.abc import Callable, Iterable
from types import UnionType
from typing import Any

from mentals.core.turns import Part, Prompt, Turn


def parts_of(turns: Iterable[Turn], kind: type | UnionType) -> list[Any]:
    prompts = (turn for turn in turns if isinstance(turn, Prompt))
    return [part for prompt in prompts for part in prompt.parts if isinstance(part, kind)]


def map_parts(turns: Iterable[Turn], change: Callable[[Part], Part]) -> tuple[Turn, ...]:
    return tuple(
        Prompt(tuple(map(change, turn.parts))) if isinstance(turn, Prompt) else turn
        for turn in turns
    )

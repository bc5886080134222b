"""A call may run as a plan: a flow that a small model writes from the prose on the spot.

Planning is one step of the journal, whose result is the whole flow. A replay therefore needs
neither the model nor the planner.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from mentals.core.turns import Turn, Usage
from mentals.lang.instruction import Instruction

if TYPE_CHECKING:
    from mentals.flows.interpreter import Interpreter


class Plan(Struct, frozen=True, omit_defaults=True):
    """The outcome of planning. Without a flow, the call goes step by step or is refused."""

    script: str = ""  # as the model wrote it
    flow: str = ""  # the same, with the functions that it needs
    fault: str = ""  # why there is no flow
    is_refused: bool = False  # the call fails, since it is too long to go step by step
    usage: Usage = Usage()


class Continuation(Struct, frozen=True):
    """This asks the model to go on with a reply that has been begun, within a GBNF grammar."""

    system: str
    start: str
    grammar: str
    seed: int
    most_tokens: int


class PlanTask(NamedTuple):
    """One call of an instruction, as far as it decides whether to plan."""

    instruction: Instruction
    text: str  # its prose, with variables filled in and `{{input}}` left as it is
    input: str | None
    tools: frozenset[str]
    helpers: Mapping[str, Instruction]  # by the names that Python can spell
    has_context: bool  # a model that goes step by step would remember its earlier calls


class Look(Protocol):
    """Calls a tool that only reads. The result is None if that fails or is not allowed."""

    async def __call__(self, tool: str, *arguments: str) -> str | None: ...


class PlanningAids(NamedTuple):
    """What a planner may use. None of it has an effect."""

    look: Look
    # This gives what the model adds at a temperature, or None if that was cut off.
    continue_reply: Callable[[tuple[Turn, ...], Continuation, float], Awaitable[str | None]]
    reject: Callable[[str], None]  # reports why a draft is not taken
    interpreter: "Interpreter"


class Planner(Protocol):
    """Writes and checks plans."""

    def suits(self, task: PlanTask) -> bool:
        """Tell whether a plan is likely to do better than going step by step."""

    async def plan(self, task: PlanTask, aids: PlanningAids) -> Plan: ...

"""Messages to the user, and questions."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from mentals.core.ports import Outcome
from mentals.errors import WaitingForPerson
from mentals.text import shorten


class Question(NamedTuple):
    text: str
    is_approval: bool = False


AskPerson = Callable[[Question], Awaitable[str | None]]  # None: there is nobody to ask


class User:
    def __init__(self, ask: AskPerson | None, output_limit: int) -> None:
        self._ask = ask
        self._limit = output_limit

    async def send_message(self, message: str) -> Outcome:
        return Outcome("sent", message=message)

    async def user_input(self, prompt: str) -> Outcome:
        answer = await answer_to(Question(prompt), self._ask)
        return Outcome(shorten(answer, self._limit), cut=len(answer) > self._limit)


async def answer_to(question: Question, ask: AskPerson | None) -> str:
    """Return a person's answer. Raises WaitingForPerson if there is nobody to give one."""
    answer = await ask(question) if ask else None
    if answer is not None:
        return answer
    if question.is_approval:
        hint = "an approval comes from a terminal, or from --answer on a resume, never from a pipe"
    else:
        hint = "answers come from a terminal, or one a line from a pipe"
    waiting = WaitingForPerson(
        f"the agent asks, and there is nobody to answer: {question.text}", hint
    )
    waiting.question, waiting.is_approval = question
    raise waiting

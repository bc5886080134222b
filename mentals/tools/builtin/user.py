"""Messages to the user, and questions."""

from collections.abc import Awaitable, Callable

from mentals.base.errors import Question, WaitingForPerson
from mentals.base.text import shorten
from mentals.core.ports import Outcome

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
    if answer is None:
        raise WaitingForPerson(question)
    return answer

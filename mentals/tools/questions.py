"""Tools and approvals put their questions to a person through this module."""

from collections.abc import Awaitable, Callable

from mentals.base.errors import Question, WaitingForPerson

AskPerson = Callable[[Question], Awaitable[str | None]]  # gives None if there is nobody to ask


async def answer_to(question: Question, ask: AskPerson | None) -> str:
    """Return a person's answer. Raises WaitingForPerson if there is nobody to give one."""
    answer = await ask(question) if ask else None
    if answer is None:
        raise WaitingForPerson(question)
    return answer

"""A result says how a run ended. `--json` prints it, and the Python API returns it."""

from msgspec import Struct

from mentals.base.errors import MentalsError, Unsuccessful, WaitingForPerson
from mentals.core.events import Event, Message, Notice, Recalled
from mentals.core.hits import Hit
from mentals.core.turns import Usage

Ending = str | MentalsError  # root's answer, or the error that stopped the run


class Result(Struct, frozen=True, omit_defaults=True):
    """A result is the outcome of a run. The manual describes its fields under `--json`."""

    status: str
    output: str | None
    messages: list[str]
    usage: Usage
    error: str | None
    warnings: list[str]
    memories: list[Hit] = []
    run: str | None = None
    question: str | None = None
    resume: str | None = None


class ResultCollector:
    """The collector keeps what a result needs of a run's events."""

    def __init__(self, keeps_messages: bool = True) -> None:
        self.warnings: list[Notice] = []
        self._keeps_messages = keeps_messages
        self._messages: list[str] = []
        self._memories: dict[tuple[str, int], Hit] = {}

    def add(self, event: Event) -> None:
        if isinstance(event, Notice) and event.warning:
            self.warnings.append(event)
        elif isinstance(event, Message) and self._keeps_messages:
            self._messages.append(event.text)
        elif isinstance(event, Recalled):
            for hit in event.memories:
                self._memories.setdefault((hit.collection, hit.number), hit)

    def result(
        self, ending: Ending, usage: Usage, run: str | None = None, resume: str | None = None
    ) -> Result:
        error = None if isinstance(ending, str) else ending
        return Result(
            status=error.status if error else "ok",
            output=answer_in(ending),
            messages=self._messages,
            usage=usage,
            error=str(error) if error else None,
            warnings=[each.text for each in self.warnings],
            memories=list(self._memories.values()),
            run=run,
            question=error.question.text if isinstance(error, WaitingForPerson) else None,
            resume=resume,
        )


def answer_in(ending: Ending) -> str | None:
    """Return root's answer. A run that fails by its `## success:` has one too."""
    if isinstance(ending, Unsuccessful):
        return ending.answer
    return ending if isinstance(ending, str) else None


def final_output(answer: str, last_message: str) -> str:
    """Return what stdout gets after the messages. An answer that repeats the last is left out."""
    return "" if answer.strip() == last_message.strip() else answer

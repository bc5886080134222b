"""How a run ended: the object of `--json`, and the value that the Python API returns."""

from msgspec import Struct

from mentals.core.events import Event, Message, Notice, Recalled
from mentals.core.hits import Hit
from mentals.core.turns import Usage
from mentals.errors import MentalsError, WaitingForPerson


class Result(Struct, frozen=True, omit_defaults=True):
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


class Gathering:
    """Keeps what a result needs of a run's events."""

    def __init__(self) -> None:
        self.warnings: list[Notice] = []
        self._messages: list[str] = []
        self._memories: dict[tuple[str, int], Hit] = {}

    def see(self, event: Event) -> None:
        if isinstance(event, Message):
            self._messages.append(event.text)
        elif isinstance(event, Notice) and event.warning:
            self.warnings.append(event)
        elif isinstance(event, Recalled):
            for hit in event.memories:
                self._memories.setdefault((hit.collection, hit.number), hit)

    def result(self, ending: str | MentalsError, usage: Usage, run: str | None = None) -> Result:
        error = None if isinstance(ending, str) else ending
        return Result(
            status=error.status if error else "ok",
            output=ending if isinstance(ending, str) else None,
            messages=self._messages,
            usage=usage,
            error=str(error) if error else None,
            warnings=[each.text for each in self.warnings],
            memories=list(self._memories.values()),
            run=run,
            question=error.question if isinstance(error, WaitingForPerson) else None,
            resume=error.resume if error and error.resume else None,
        )


def closing_text(answer: str, last_message: str) -> str:
    """What stdout gets after the messages: an answer equal to the last one is printed once."""
    return "" if answer.strip() == last_message.strip() else answer

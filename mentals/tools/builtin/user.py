"""These tools talk to the user."""

from mentals.base.errors import Question
from mentals.core.ports import Outcome
from mentals.tools.calling import within_limit
from mentals.tools.family import Family
from mentals.tools.questions import answer_to


class User(Family):
    """Sends messages and asks questions."""

    has_timeout = False  # a person may take any time

    async def send_message(self, message: str) -> Outcome:
        return Outcome("sent", message=message)

    async def user_input(self, prompt: str) -> Outcome:
        return within_limit(await answer_to(Question(prompt), self.ask), self.output_limit)

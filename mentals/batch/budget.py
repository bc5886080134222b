"""This module applies --max-tokens and --max-cost to all of a batch's rows together."""

from collections.abc import Iterable
from typing import Protocol

from mentals.base.errors import LimitReached
from mentals.config.tables import Limits
from mentals.core.events import Emit, Path
from mentals.core.limits import Budget
from mentals.core.ports import Model, Request, RequestTooLong
from mentals.core.turns import Reply, Usage
from mentals.run.session import Models

CAPS = ("max_tokens", "max_cost")


class SharedBudget(Protocol):
    """A shared budget counts the model requests of all rows, here or in the queue."""

    async def admit(self, ticket: Path) -> None:
        """Allow a request, or raise LimitReached."""

    async def settle(self, ticket: Path, usage: Usage) -> None: ...


def budget_with(caps: Limits, spent: Usage) -> Budget:
    budget = Budget(Limits(max_steps=10**15, max_tokens=caps.max_tokens, max_cost=caps.max_cost))
    budget.spent = spent
    return budget


class BudgetedModels:
    """Wraps the models for one row, and charges each request to the shared budget."""

    def __init__(self, models: Models, budget: SharedBudget) -> None:
        self._models, self._budget = models, budget
        self.refusal: LimitReached | None = None  # it stops the batch, and is no row's result

    def for_run(self, overrides: Iterable[str | None]) -> Model:
        self._model = self._models.for_run(overrides)
        return self

    async def reply(self, request: Request, emit: Emit) -> Reply:
        ticket = (id(self), *request.path)
        try:
            await self._budget.admit(ticket)
        except LimitReached as refusal:
            self.refusal = refusal
            raise
        usage = Usage()
        try:
            reply = await self._model.reply(request, emit)
            usage = reply.usage
            return reply
        except RequestTooLong as error:
            usage = error.usage
            raise
        finally:
            await self._budget.settle(ticket, usage)

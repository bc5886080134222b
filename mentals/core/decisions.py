"""These steps ask a person to decide: whether to allow a call, and whether to repeat one."""

import itertools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from mentals.base.errors import AgentFailed
from mentals.base.signatures import Signature
from mentals.core import events
from mentals.core.approvals import needs_approval
from mentals.core.frame import Frame
from mentals.core.ports import Approved, Denied, Outcome, Ports, Step
from mentals.core.scheduler import Scheduler
from mentals.lang.instruction import Instruction


class Decisions:
    """Asks through the journal, so that a resume does not ask again. `confirm` is --confirm."""

    def __init__(self, ports: Ports, scheduler: Scheduler, confirm: bool) -> None:
        self._ports, self._scheduler, self._confirm = ports, scheduler, confirm

    async def approve_server(self, step: Step) -> None:
        """Under --confirm, ask before a server that the user has not chosen is started."""
        is_needed = self._confirm and not self._ports.journal.has_reached(step.path)
        is_needed = is_needed and self._ports.servers.is_from_checkout(step.name)
        server = Signature(f"mcp:{step.name}", "", (), origin=f"mcp:{step.name}")
        decision = await self._approval(server, {}, step.path, is_needed)
        if isinstance(decision, Denied):
            raise AgentFailed(f"the MCP server `{step.name}` was not started. {decision.reason}")

    async def request_approval(
        self,
        callee: Instruction | Signature,
        arguments: Mapping[str, Any],
        caller: Frame | None,
        path: events.Path,
    ) -> Approved | Denied:
        """Ask a person to approve the call if it needs that, and return their decision."""
        is_needed = needs_approval(callee, caller, self._confirm)
        is_needed = is_needed and not self._ports.journal.has_reached(path)
        return await self._approval(callee, arguments, path, is_needed)

    async def _approval(
        self,
        callee: Instruction | Signature,
        arguments: Mapping[str, Any],
        path: events.Path,
        is_needed: bool,
    ) -> Approved | Denied:
        """The step has the number 0 below its call, so that a resume can add --confirm."""
        step = Step((*path, 0), "approve", callee.name)
        if is_needed or self._ports.journal.holds(step.path):
            return await self._scheduler.take(step, lambda: self._ports.approve(callee, arguments))
        return Approved()

    async def settle_unknown(
        self,
        step: Step,
        perform: Callable[[], Awaitable[Outcome]],
        outcome: Outcome,
        callee: Instruction | Signature,
        arguments: Mapping[str, Any],
    ) -> Outcome:
        """Have a person decide about a flow's call whose outcome is unknown, as code cannot.

        Each decision and each new try is a step below the first one.
        """
        numbers = itertools.count(1)
        while outcome.unknown:
            decision = Step((*step.path, next(numbers)), "repeat", step.name)
            if not await self._scheduler.take(
                decision, lambda: self._ports.should_repeat(callee, arguments)
            ):
                return Outcome("", unknown=True)
            outcome = await self._scheduler.take(
                step._replace(path=(*step.path, next(numbers))), perform
            )
        return outcome

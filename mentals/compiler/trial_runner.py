"""This module runs trials side by side, each confined, and all under one budget."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from mentals.base.errors import MentalsError, UsageError
from mentals.base.signatures import Signature
from mentals.batch.budget import BudgetedModels, budget_with
from mentals.compiler.cases import TrialCase
from mentals.compiler.confinement import Consent, confined
from mentals.compiler.trials import Trial, run_trial
from mentals.config.load import Config
from mentals.config.tables import Limits
from mentals.core import events
from mentals.core.ports import Model
from mentals.core.tool_bindings import served_tools
from mentals.core.turns import Usage
from mentals.evaluation.grading import Grader
from mentals.lang.program import Program
from mentals.models.pool import ModelPool
from mentals.run.deny_rules import enforce_deny_rules
from mentals.testing.scratch import scratch_folder
from mentals.tools.mcp.servers import McpServers
from mentals.tools.runtime.processes import Processes
from mentals.tools.sandbox.bubblewrap import open_sandbox


async def list_mcp_tools(program: Program, config: Config) -> dict[str, Sequence[Signature]]:
    """Start each server that the program names, only to read what tools it has."""
    uses = (use for each in program.instructions.values() for use in each.uses)
    names = dict.fromkeys(use.server for use in uses if use.server)
    async with AsyncExitStack() as stack:
        processes = Processes(Path.cwd(), config.environment([]), config.limits.tool_output)
        stack.push_async_callback(processes.close)
        servers = McpServers(config, processes)
        stack.push_async_callback(servers.close)
        return {name: await servers.list(name) for name in names}


@dataclass
class TrialRunner:
    """Lends models to the compiler and to its trials, and counts what they spend."""

    config: Config
    caps: Limits
    models: ModelPool
    consent: Consent
    grader: Grader | None
    jobs: int
    mcp_tools: Mapping[str, Sequence[Signature]]

    def __post_init__(self) -> None:
        self._budget = budget_with(self.caps, Usage())

    @property
    def spent(self) -> Usage:
        return self._budget.spent

    def model_named(self, name: str | None) -> Model:
        return BudgetedModels(self.models, self).for_run([name])

    def config_for(self, case: TrialCase) -> Config:
        """Raises UsageError if the case could reach further than the user has allowed."""
        served: dict[str, list[str]] = {}
        for instruction in case.test.program.reachable():
            for use, _, signature in served_tools(instruction, self.mcp_tools):
                served.setdefault(use.name, []).append(signature.name)
        return confined(self.config, case.test, served, self.consent)

    async def prepare(self, cases: Sequence[TrialCase]) -> None:
        """Raise UsageError for a trial that cannot be confined, before anything is spent."""
        configs = [(case, self.config_for(case)) for case in cases]
        for case, config in configs:
            enforce_deny_rules(case.test.program, config, ())
        if sandboxed := next((each for each in configs if each[1].sandbox.enabled), None):
            case, config = sandboxed
            try:
                with scratch_folder(case.test, config) as (folder, config):
                    async with open_sandbox(case.test.program, config, folder, None):
                        pass
            except UsageError as error:
                hint = f"{error.hint}; or, to try unchecked code unconfined, pass --no-sandbox"
                raise UsageError(error.message, hint.removeprefix("; or, ")) from None

    async def run_trials(self, cases: Sequence[TrialCase], program: Program) -> list[Trial]:
        pending, trials = iter(enumerate(cases)), dict[int, Trial]()

        async def work() -> None:
            for index, case in pending:
                models, config = BudgetedModels(self.models, self), self.config_for(case)
                trials[index] = await run_trial(case, program, config, models, self.grader)
                if models.refusal:
                    raise models.refusal

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self.jobs):
                    workers.create_task(work())
        except* MentalsError as errors:
            raise errors.exceptions[0] from None
        return [trials[index] for index in range(len(cases))]

    async def admit(self, ticket: events.Path) -> None:
        await self._budget.admit(ticket)

    async def settle(self, ticket: events.Path, usage: Usage) -> None:
        self._budget.settle(ticket, usage)

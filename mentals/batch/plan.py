"""What every row of a batch is run with, and running one."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from mentals.base.documents import LEGACY_REMARK
from mentals.base.errors import (
    AgentFailed,
    EndpointError,
    RequestRejected,
    UsageError,
    WaitingForPerson,
)
from mentals.base.text import well_formed
from mentals.batch.rows import Row, RowResult
from mentals.config.load import Config
from mentals.core.events import Event, Notice
from mentals.core.ports import ExtraInputs
from mentals.core.turns import Reply, Usage
from mentals.journal.entries import OK
from mentals.journal.recorded_run import RecordedRun
from mentals.journal.recorder import Recorder
from mentals.lang.program import Program
from mentals.run.inputs import checked_input, reveal_secrets
from mentals.run.session import Models, Session
from mentals.run.spec import RunSpec


def unsent_warning(columns: Iterable[str]) -> str:
    return (
        f"the agent asks only for variables, so these columns are not sent: {', '.join(columns)}; "
        "to send the whole row, give root an `## input:`"
    )


class BatchPlan(NamedTuple):
    program: Program
    variables: dict[str, str]  # where a row sets none
    rules: str  # of --instructions
    config: Config

    def digest(self) -> str:
        """Of all that makes it this agent. The model and the limits may change."""
        rules = self.rules.replace(f"\n\n{LEGACY_REMARK}", "")  # it is no part of the user's text
        facts = dict(self.program.sources.texts), self.variables, rules
        return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()

    def masked(self) -> "BatchPlan":
        """Return the plan without secrets in its variables, as the first format digested it."""
        return self._replace(variables=self.config.secrets.mask(self.variables))

    async def run(
        self,
        row: Row,
        models: Models,
        recorder: Recorder,
        hear: Callable[[Notice], None],
        guarded: Path | None = None,
    ) -> RowResult:
        """Run a stored row. A UsageError is no fault of the row's, and so would stop any."""
        extras = self._extras(row)
        if row.fault:
            return RowResult(UsageError.status, error=row.fault)
        try:
            input, own = reveal_secrets(
                (row.input, row.variables), row.fingerprints, self.program, self.config
            )
            variables = self.variables | own
            self.program.values(variables)
            checked_input(input, self.program, extras)
        except UsageError as fault:
            return RowResult(fault.status, error=fault.message, warnings=list(extras.warnings))

        def emit(event: Event) -> None:
            if isinstance(event, Notice):
                hear(event)

        if recorder.recorded:
            spec = RunSpec.resumed(recorder, self.config, Path.cwd(), program=self.program)
        else:
            spec = RunSpec(self.program, self.config, Path.cwd(), recorder, extras)
        session = Session(spec, models, emit, guarded=guarded)
        ending = await session.run_and_finish(input, variables)
        if isinstance(ending, UsageError) and not session.has_begun:
            raise ending
        result = session.result(ending)
        error = f"it asks: {result.question}" if type(ending) is WaitingForPerson else result.error
        status = result.status
        unknown = [each.text for each in session.warnings if each.kind == "unknown_outcome"]
        if status == OK and unknown:  # nobody watches a batch, so it must not pass for a success
            status, error = AgentFailed.status, "\n".join(unknown)
        return RowResult(
            status=status,
            usage=result.usage,
            output=result.output and well_formed(result.output),
            messages=list(map(well_formed, result.messages)),
            error=error and well_formed(error),
            is_outage=isinstance(ending, EndpointError) and not isinstance(ending, RequestRejected),
            warnings=list(map(well_formed, result.warnings)),
            models=self._models_of(recorder.recorded, result.usage),
        )

    def _extras(self, row: Row) -> ExtraInputs:
        """A remark on the encoding goes with the rules, so that code gets the text alone."""
        rules, warnings = self.rules, []
        if row.remark:
            remark = f"The data that you are given may have wrong characters {LEGACY_REMARK}"
            rules = f"{rules}\n\n{remark}".lstrip()
            warnings.append(row.remark)
        if row.unused_columns:
            warnings.append(unsent_warning(row.unused_columns))
        return ExtraInputs((row.image,) if row.image else (), rules, tuple(warnings))

    def _models_of(self, recorded: RecordedRun | None, usage: Usage) -> list[str]:
        """Name the models that were in force when the row's replies were made."""
        defaults, earlier_steps = [], recorded.usage.steps if recorded else 0
        if recorded:
            replies = (
                path for path, step in recorded.steps.items() if isinstance(step.result, Reply)
            )
            defaults = [recorded.attempts[recorded.begun[path]].model for path in replies]
        if usage.steps > earlier_steps:
            defaults.append(self.config.llm.model)
        names = (override or default for default in defaults for override in self.program.models())
        return list(dict.fromkeys(filter(None, names)))

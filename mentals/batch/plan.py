"""This module holds what all rows of a batch have in common, and runs one row with it."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from mentals.base.documents import LEGACY_REMARK
from mentals.base.errors import AgentFailed, EndpointError, RequestRejected, UsageError
from mentals.base.text import well_formed
from mentals.batch.columns import Selection
from mentals.batch.rows import Row, RowResult
from mentals.config.load import Config
from mentals.core.events import Event, Notice
from mentals.core.ports import ExtraInputs
from mentals.core.turns import Usage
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
    """A plan is the agent of a batch, with the settings that every row is run with."""

    program: Program
    variables: dict[str, str]  # of --var, which a row's own values override
    rules: str  # of --instructions
    config: Config
    selection: Selection = Selection()

    def digest(self) -> str:
        """Return a digest of what must not change. The model and the limits may."""
        # The remark was added to an --instructions file that is not UTF-8.
        rules = self.rules.replace(f"\n\n{LEGACY_REMARK}", "")
        facts = dict(self.program.sources.texts), self.variables, rules
        return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()

    def masked(self) -> "BatchPlan":
        """Return the plan with masked variables, which is what batches of format 1 digested."""
        return self._replace(variables=self.config.secrets.mask(self.variables))

    async def run(
        self,
        row: Row,
        models: Models,
        recorder: Recorder,
        on_notice: Callable[[Notice], None],
        guarded: Path | None = None,
    ) -> RowResult:
        """Run a stored row, or resume it. Raises UsageError for what would stop any row.

        `guarded` is a path that a sandbox must hide from the row.
        """
        extras = self._extra_inputs(row)
        if row.error:
            return RowResult(UsageError.status, error=row.error)
        try:
            masked = row.input, row.variables
            input, own = reveal_secrets(masked, row.fingerprints, self.program, self.config)
            variables = self.variables | own
            self.program.values(variables)  # raises for a wrong or missing variable
            checked_input(input, self.program, extras)
        except UsageError as invalid:
            return RowResult(invalid.status, error=invalid.message, warnings=list(extras.warnings))

        def emit(event: Event) -> None:
            if isinstance(event, Notice):
                on_notice(event)

        if recorder.recorded:
            spec = RunSpec.resumed(recorder, self.config, Path.cwd(), program=self.program)
        else:
            spec = RunSpec(self.program, self.config, Path.cwd(), recorder, extras)
        session = Session(spec, models, emit, guarded=guarded)
        ending = await session.run_and_finish(input, variables)
        if isinstance(ending, UsageError) and not session.has_begun:
            raise ending
        result = session.result(ending)
        error = result.error if result.question is None else f"it asks: {result.question}"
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
            models=self._models_used(recorder.recorded, result.usage),
        )

    def _extra_inputs(self, row: Row) -> ExtraInputs:
        """Put a remark on the encoding among the rules, so that code gets the text alone."""
        rules, warnings = self.rules, []
        if row.encoding_warning:
            remark = f"The data that you are given may have wrong characters {LEGACY_REMARK}"
            rules = f"{rules}\n\n{remark}".lstrip()
            warnings.append(row.encoding_warning)
        if row.pdf_warning:
            warnings.append(row.pdf_warning)
        if row.unused_columns:
            warnings.append(unsent_warning(row.unused_columns))
        return ExtraInputs((row.image,) if row.image else (), rules, tuple(warnings))

    def _models_used(self, recorded: RecordedRun | None, usage: Usage) -> list[str]:
        """Name the models that were in force when the row's replies were made."""
        defaults, earlier_steps = [], 0
        if recorded:
            earlier_steps = recorded.usage.steps
            paths = [path for path, it in recorded.steps.items() if it.kind in ("ask", "plan")]
            defaults = [recorded.attempts[recorded.begun[path]].model for path in paths]
        if usage.steps > earlier_steps:
            defaults.append(self.config.llm.model)
        names = (override or default for default in defaults for override in self.program.models())
        return list(dict.fromkeys(filter(None, names)))

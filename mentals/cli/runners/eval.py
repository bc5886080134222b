"""This module runs one batch for each agent and model of `mentals eval`, and scores them."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mentals.base.errors import EndpointError, MentalsError, UsageError
from mentals.base.storage import storage_errors
from mentals.base.text import count
from mentals.batch.columns import Columns
from mentals.batch.inputs import read_rows
from mentals.batch.local import LocalBatch
from mentals.batch.plan import BatchPlan
from mentals.batch.result_writer import open_result_writer
from mentals.batch.state import BatchState
from mentals.cli.options import settings_in
from mentals.cli.render import report
from mentals.cli.render.batch_progress import BatchProgress
from mentals.cli.render.progress import progress_display
from mentals.cli.render.scores import Scored, show_scores
from mentals.cli.runners.batch import jobs_for, plan_batch, run_with_progress, show_stop
from mentals.config.tables import Limits
from mentals.core.turns import Usage
from mentals.evaluation.grading import Expectation, Grader
from mentals.evaluation.score import Score
from mentals.models.pool import ModelPool
from mentals.run.destinations import destinations


class _Entrant(NamedTuple):
    """An entrant is one agent on one model."""

    plan: BatchPlan
    caps: Limits
    models: ModelPool
    grader: Grader

    @property
    def model(self) -> str:
        return ", ".join(self.models.names) or "none"

    def file_name(self) -> str:
        """Name its results after all that could change an answer, so that none is ever stale."""
        plan, config, names = self.plan, self.plan.config, self.models.names
        settings = [
            (llm.temperature, llm.protocol, llm.reasoning, llm.max_output)
            for llm in map(config.llm_for, names)
        ]
        selection = plan.selection._replace(kept=())
        facts = plan.digest(), names, destinations(config, plan.program.models()), settings
        digest = hashlib.sha256(msgspec.json.encode([facts, selection])).hexdigest()[:10]
        words = re.findall(r"[A-Za-z0-9]+", f"{Path(plan.program.file).stem} {self.model}")
        return f"{'-'.join(words)[:80]}-{digest}.jsonl"


def run_eval(given: dict[str, Any]) -> int:
    table, flags = Path(given["table"]), settings_in(given)
    if table.suffix.lower() == ".gen":
        raise UsageError(f"{table} is an agent", "name the table last")
    entrants = _entrants(given, flags | {"fallback": []})  # a score belongs to one model
    folder = Path(given["out"] or f"{table.stem}.eval")
    is_new = not folder.exists()
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    scored: list[Scored] = []
    try:
        for name, entrant in entrants.items():
            spent = sum((each.usage for each in scored), Usage())
            scored.append(_run(entrant, table, folder / name, given, spent))
    except UsageError:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
        raise
    except MentalsError as error:
        return show_stop(error)
    show_scores(scored, given["as_json"])
    return _status(scored, given["minimum"])


def _entrants(given: dict[str, Any], flags: dict[str, Any]) -> dict[str, _Entrant]:
    """Check every agent and model before the first is run, and return them by their file names."""
    expectations = [Expectation.parse(each) for each in given["expect"]]
    labels, entrants = tuple(each.column for each in expectations), {}
    for file in given["files"]:
        for model in [{"model": name} for name in given["models"]] or [{}]:
            plan, caps, models = plan_batch(Path(file), flags | model, given, labels=labels)
            grader = Grader(plan.program, expectations, given["extract"], plan.config.secrets.hide)
            entrant = _Entrant(plan, caps, models, grader)
            entrants[entrant.file_name()] = entrant
    return entrants


def _run(entrant: _Entrant, table: Path, out: Path, given: dict[str, Any], spent: Usage) -> Scored:
    """Finish the entrant's batch, and score it. Raises the error that stops the batch."""
    plan, caps, models, grader = entrant
    with (
        progress_display(given["quiet"]) as emit,
        open_result_writer(plan, table, out, given["retry_failed"], False, emit) as writer,
    ):
        progress = BatchProgress(writer, emit)
        batch = LocalBatch(plan, writer, caps, progress.show_notice, spent)
        work = batch.run(models, jobs_for(given, plan.config))
        error = asyncio.run(run_with_progress(work, writer, progress, models))
        progress.show_summary(str(out))
        if error:
            raise error
        score, usage = _score(writer.state, plan, table, grader), writer.state.record.spent
    return Scored(plan.program.file, entrant.model, score, usage, str(out))


def _score(state: BatchState, plan: BatchPlan, table: Path, grader: Grader) -> Score:
    """Read the labels from the table again, since the batch has stored none."""
    columns = Columns(plan.program.variables, plan.config.secrets.hide, plan.selection)
    score, unlabelled, outages = Score(), 0, 0
    for _, row in read_rows(table, columns, lambda text: None):
        if row.lacks_its_labels:
            unlabelled += 1
            continue
        stored, result = state.find(row.id), state.last_result(row.id)
        if stored is None or result is None or stored.digest != row.digest():
            raise UsageError(f"{table} has changed during the run", "repeat the command")
        outages += result.is_outage
        answer = result.output
        if not answer and result.messages and not (result.error or plan.program.root.output):
            answer = result.messages[-1]  # which is what the command would have printed last
        score.add(row.id, grader.grade(answer, result.status, row.labels), result.error)
    if unlabelled:
        report.warn(f"left out {count(unlabelled, 'row')} without a label")
    if outages:  # these say nothing about the agent
        message = f"there is no score, since the endpoint failed on {count(outages, 'row')}"
        raise EndpointError(message, "add --retry-failed")
    return score


def _status(scored: Sequence[Scored], minimum: float | None) -> int:
    low = [each for each in scored if each.score.accuracy < (minimum or 0)]
    for each in low:
        report.say(f"{each.agent} on {each.model} is below --min {minimum:g}")
    return int(bool(low))

"""This module runs a batch or a worker from the command line, up to its exit status."""

import asyncio
from collections.abc import Coroutine
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

from mentals.base.errors import Interrupted, LimitError, MentalsError, Terminated, UsageError
from mentals.base.extras import require_extra
from mentals.base.open_files import allow_many_files
from mentals.base.text import well_formed
from mentals.batch.budget import CAPS
from mentals.batch.columns import Selection
from mentals.batch.local import LocalBatch
from mentals.batch.plan import BatchPlan
from mentals.batch.result_writer import ResultWriter, open_result_writer
from mentals.batch.state import LOCAL, open_state
from mentals.cli.agent import load_agent
from mentals.cli.options import assignment, settings_in, working_folder
from mentals.cli.render import report
from mentals.cli.render.batch_progress import BatchProgress
from mentals.cli.render.progress import progress_display
from mentals.cli.terminal.stopping import until_stopped
from mentals.config.load import Config, load_config
from mentals.config.sources import from_flags
from mentals.config.tables import Limits, is_local
from mentals.core.turns import Usage
from mentals.models.pool import ModelPool
from mentals.run.deny_rules import enforce_deny_rules, remove_from_import_path
from mentals.run.inputs import read_extra_inputs

JOBS = 8


def run_batch(given: dict[str, Any]) -> int:
    for name in ("inputs", "out", "queue"):
        if given[name] == "":
            raise UsageError(f"{name.upper()} is empty")
    queue = _queue(given["queue"]) if given["queue"] else None
    if given["cancel"]:
        return _cancel(queue, Path(given["out"]))
    plan, caps, models = plan_batch(Path(given["file"]), settings_in(given), given, queue=queue)
    files = Path(given["inputs"]), Path(given["out"])
    with (
        progress_display(given["quiet"]) as emit,
        open_result_writer(plan, *files, given["retry_failed"], bool(queue), emit) as writer,
    ):
        progress = BatchProgress(writer, emit)
        progress.warn_of_other_models(_models_wanted(plan, is_queued=bool(queue)))
        if queue:
            work = _submit(queue, plan, caps, writer, progress)
        else:
            batch = LocalBatch(plan, writer, caps, progress.show_notice, Usage())
            work = batch.run(models, jobs_for(given, plan.config))
        error = asyncio.run(run_with_progress(work, writer, progress, models))
        progress.show_summary(given["out"])
    if error:
        if queue and isinstance(error, Interrupted | Terminated):
            error.hint = "the workers go on; to take the rows back, add --cancel"
        return show_stop(error)
    return int(progress.failed() > 0)


def show_stop(error: MentalsError) -> int:
    """Report the error that has stopped a batch, and return its exit status."""
    higher = " with a higher limit" if isinstance(error, LimitError) else ""
    report.show_error(error, resume=f"the same command{higher}")
    return error.exit_code


def selection_in(given: dict[str, Any], labels: tuple[str, ...]) -> Selection:
    kept = tuple(dict.fromkeys(given.get("keep", ())))
    selection = Selection(given["input_columns"], given["id_column"], kept, labels, given["sheet"])
    selection.check()
    return selection


def plan_batch(
    file: Path,
    flags: dict[str, Any],
    given: dict[str, Any],
    queue: str | None = None,
    labels: tuple[str, ...] = (),
) -> tuple[BatchPlan, Limits, ModelPool]:
    """Return the plan, the caps of the whole batch (which no row has), and the models."""
    program, selection = load_agent(file, interpret=given["interpret"]), selection_in(given, labels)
    # The prices are the workers' own.
    queue_caps = from_flags({key: flags.pop(key) for key in CAPS}).values if queue else {}
    config = load_config(flags, given["config"], file, working_folder())
    report.show_config_notices(config)
    if queue:
        from mentals.batch.queue.database import password_in

        config.secrets.add(password_in(queue))
    models = ModelPool(config, keeps_prompts=True)
    enforce_deny_rules(program, config, ())
    if not queue:
        models.prepare(program.models())
    pairs = map(assignment, given["pairs"])
    variables = {well_formed(name): well_formed(value) for name, value in pairs}
    if not given["quiet"]:
        inserted = {each.position for each in program.variables.values()}  # columns will set them
        report.show_diagnostics(each for each in program.warnings if each.position not in inserted)
    allow_many_files()
    if config.sandbox.enabled:
        remove_from_import_path(Path.cwd())
    extras = read_extra_inputs((), given["instructions"], config)
    for text in extras.warnings:
        report.warn(text)
    row_config = replace(config, limits=config.limits._replace(max_tokens=None, max_cost=None))
    plan = BatchPlan(program, variables, extras.rules, row_config, selection)
    return plan, config.limits._replace(**queue_caps), models


def _models_wanted(plan: BatchPlan, is_queued: bool) -> list[str] | None:
    """Return the models that this command asks for, or None if it leaves that to the workers."""
    default = plan.config.flags.get("model") if is_queued else plan.config.llm.model
    names = [override or default for override in plan.program.models()]
    return None if None in names else list(dict.fromkeys(map(str, names)))


async def run_with_progress(
    work: Coroutine[None, None, None],
    writer: ResultWriter,
    progress: BatchProgress,
    models: ModelPool,
) -> MentalsError | None:
    async with aclosing(models):
        showing = asyncio.create_task(progress.follow())
        error = await until_stopped(work)
        showing.cancel()
    writer.close()
    return error


async def _submit(
    queue: str, plan: BatchPlan, caps: Limits, writer: ResultWriter, progress: BatchProgress
) -> None:
    from mentals.batch.queue.database import open_database
    from mentals.batch.queue.queued_plan import QueuedPlan
    from mentals.batch.queue.submission import Submission

    if writer.counts[None]:
        async with open_database(queue, progress.say) as database:
            await Submission(database, writer, progress.say).run(QueuedPlan.from_plan(plan, caps))


def _cancel(queue: str | None, out: Path) -> int:
    """Take a batch's rows back from the queue, even if its agent and its inputs are gone."""
    if not queue:
        raise UsageError("--cancel goes with --queue", "without one, Ctrl-C stops a batch")
    from mentals.batch.queue.database import open_database
    from mentals.batch.queue.submission import cancel

    async def work() -> None:
        async with open_database(queue, report.say) as database:
            report.say(await cancel(database, state))

    with open_state(out.resolve(), "") as state:
        if state.record.place in (None, LOCAL):
            raise UsageError(f"{out} is not of a batch that is in a queue")
        if error := asyncio.run(until_stopped(work())):
            raise error
    return 0


def run_worker(given: dict[str, Any]) -> int:
    queue = _queue(given["queue"])
    flags, file = settings_in(given), given["config"]
    config = load_config(flags, file, None, working_folder())
    report.show_config_notices(config)
    allow_many_files()
    remove_from_import_path(Path.cwd())  # any batch may ask for the sandbox
    from mentals.batch.queue.database import open_database, password_in
    from mentals.batch.queue.worker import Worker

    def say(text: str) -> None:
        if not given["quiet"]:
            report.say(text)

    async def work() -> None:
        async with open_database(queue, say) as database:
            say("waiting for rows; Ctrl-C stops")
            worker = Worker(database, flags, file, password_in(queue), say)
            await worker.run(jobs_for(given, config), given["takeover"])

    error = asyncio.run(until_stopped(work()))
    assert error is not None
    raise error


def _queue(url: str) -> str:
    require_extra("queue", "--queue")
    from mentals.batch.queue.database import connection_string

    return connection_string(url)


def jobs_for(given: dict[str, Any], config: Config) -> int:
    return int(given["jobs"] or (1 if is_local(config.llm.model or "") else JOBS))

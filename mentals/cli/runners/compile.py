"""This module carries out `mentals compile`, from its options to its report."""

import asyncio
import os
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

from mentals.base.errors import AgentFailed, MentalsError, UsageError
from mentals.batch.plan import BatchPlan
from mentals.cli.agent import load_agent
from mentals.cli.options import assignment, settings_in, working_folder
from mentals.cli.render import report
from mentals.cli.render.compilation import show_compilation, show_spending
from mentals.cli.render.progress import progress_display
from mentals.cli.runners.batch import jobs_for, selection_in
from mentals.cli.terminal.stopping import until_stopped
from mentals.compiler.author import Author
from mentals.compiler.candidates import CandidateBuilder
from mentals.compiler.cases import TrialCase, cases_from_table, cases_from_tests
from mentals.compiler.confinement import Consent
from mentals.compiler.eligibility import obstacle_in_source
from mentals.compiler.file_text import HEADER, reason_text, with_entries
from mentals.compiler.search import Search
from mentals.compiler.status import FlowsStatus
from mentals.compiler.trial_runner import TrialRunner, list_mcp_tools
from mentals.config.load import Config, load_config
from mentals.core.events import Emit, Notice
from mentals.evaluation.grading import Expectation, Grader
from mentals.lang.compiled import function_name
from mentals.lang.program import Program
from mentals.models.pool import ModelPool
from mentals.run.deny_rules import enforce_deny_rules

_FOR_EXAMPLES = ("expect", "extract", "minimum", "input_columns", "id_column", "sheet", "pairs")


def run_compile(given: dict[str, Any]) -> int:
    file = Path(given["file"])
    program = load_agent(file, needs_root=False)
    status = FlowsStatus.of(program)
    if given["check"]:
        return _check(status, program)
    config = load_config(settings_in(given), given["config"], file, working_folder())
    report.show_config_notices(config, given["quiet"])
    enforce_deny_rules(program, config, ())
    with progress_display(given["quiet"]) as emit:
        ending = asyncio.run(until_stopped(_compile(program, status, config, given, emit)))
    if isinstance(ending, MentalsError):
        raise ending
    text, search = ending
    is_written = text != (status.stored or HEADER) and bool(search.codes or status.stored)
    if is_written:
        status.store(text)
    show_compilation(status, search, text, _shown(status.path) if is_written else None)
    if given["examples"] and search.best is None:
        report.warn("no flow is new, so the examples were not tried; `mentals eval` scores them")
    return 0


def _check(status: FlowsStatus, program: Program) -> int:
    hint = f"run: mentals compile {program.file}"
    if status.stored is None:
        hint += "; an agent that all stays prose has no such file, and needs no --check"
        raise AgentFailed(f"there is no {_shown(status.path)}", hint)
    if names := [f"`{name}`" for name, entry in status.outdated.items() if entry.code]:
        raise AgentFailed(f"out of date in {_shown(status.path)}: {', '.join(names)}", hint)
    return 0


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


async def _compile(
    program: Program, status: FlowsStatus, config: Config, given: dict[str, Any], emit: Emit
) -> tuple[str, Search]:
    """Return the new text of the flows. Raises AgentFailed if no candidate passes."""

    def say(text: str) -> None:
        emit(Notice(config.secrets.hide(text), warning=False))

    def new_author(task: str) -> Author:
        model = runner.model_named(given["compiler"])
        return Author(task, model, given["compiler"], config.secrets.hide, emit)

    cases, grader = _cases(program, config, given, say)
    to_do = [it for it in status.instructions if function_name(it) not in status.current]
    obstacles = {it.key: reason for it in to_do if (reason := obstacle_in_source(it, program))}
    to_do = [it for it in to_do if it.key not in obstacles]
    async with aclosing(ModelPool(config, keeps_prompts=True)) as models:
        runner = TrialRunner(
            config=replace(config, limits=config.limits._replace(max_tokens=None, max_cost=None)),
            caps=config.limits,
            models=models,
            consent=Consent(given["allow_mcp"], given["no_sandbox"]),
            grader=grader,
            jobs=jobs_for(given, config),
            mcp_tools=await list_mcp_tools(program, config) if to_do else {},
        )
        await runner.prepare(cases if to_do else ())
        text = status.stored or HEADER
        builder = CandidateBuilder(program, text, runner.mcp_tools, config.secrets.hide)
        minimum = 1 if given["minimum"] is None else given["minimum"]
        search = Search(
            builder, cases, minimum, given["attempts"], new_author, runner.run_trials, say
        )
        search.reasons |= obstacles
        try:
            if not await search.run(to_do):
                raise _no_flow(search, has_examples=grader is not None)
        finally:
            show_spending(runner.spent, say)
    return _new_text(status, search), search


def _cases(
    program: Program, config: Config, given: dict[str, Any], say: Callable[[str], None]
) -> tuple[list[TrialCase], Grader | None]:
    cases = cases_from_tests(Path(program.file))
    if given["examples"] is None:
        if any(given[name] not in (None, ()) for name in _FOR_EXAMPLES):
            raise UsageError("an option for a table is given, but no --examples")
        return cases, None
    if not (expectations := [Expectation.parse(each) for each in given["expect"]]):
        raise UsageError("--examples needs --expect", "name the column with the right answers")
    grader = Grader(program, expectations, given["extract"], config.secrets.hide)
    selection = selection_in(given, tuple(each.column for each in expectations))
    plan = BatchPlan(program, dict(map(assignment, given["pairs"])), "", config, selection)
    return cases + cases_from_table(Path(given["examples"]), plan, say), grader


def _no_flow(search: Search, has_examples: bool) -> AgentFailed:
    best = f"the best {search.best.summary()}" if search.best else "none came as far as a trial"
    hint = "word the steps more exactly, or try more --attempts or a stronger --compiler"
    if has_examples and search.best:
        hint += "; if some labels are wrong, lower --min"
    lines = [f"no flow passes, so nothing is written; {best}", f"last fault: {search.last_fault}"]
    return AgentFailed("\n".join(lines), hint)


def _new_text(status: FlowsStatus, search: Search) -> str:
    builder = search.builder
    changes: dict[str, str | None] = dict.fromkeys(status.outdated)
    for key, reason in search.lasting_reasons().items():
        it = builder.program.instructions[key]
        name = function_name(it)
        changes[name] = reason_text(name, builder.digest_of(it), reason)
    for key in search.codes:
        changes.pop(function_name(builder.program.instructions[key]), None)
    return with_entries(builder.text_with(search.codes), changes)

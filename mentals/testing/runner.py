"""This module runs one test: on its recording, on a model, or on a model in order to record it."""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from boltons.fileutils import atomic_save

from mentals.base.errors import EndpointError, Question, StoreError, UsageError
from mentals.base.text import timestamp
from mentals.config.load import Config
from mentals.config.tables import NO_EMBEDDER, Vdb
from mentals.core.events import Emit, Event
from mentals.core.ports import Journal, NoJournal
from mentals.core.turns import Usage
from mentals.journal.entries import VERSION, Header
from mentals.journal.file import load_journal
from mentals.journal.recorder import Recorder
from mentals.journal.runs import JournalLocation
from mentals.lang.flow import ASK
from mentals.lang.instruction import Flow, Prose
from mentals.lang.link import program_from
from mentals.lang.names import fold
from mentals.run.session import Models, Session
from mentals.run.spec import RunSpec
from mentals.testing.cases import check_names
from mentals.testing.differences import Problem, agent_changes
from mentals.testing.discovery import Test
from mentals.testing.doubles import ChangedResult, NoModels, StaleRecording, StandIns, TestReplay
from mentals.testing.expectations import Observed, unmet_expectations
from mentals.testing.scratch import scratch_folder


class TestResult(NamedTuple):
    """This is the outcome of one run of a test. It has passed if it has no problems."""

    test: Test
    problems: list[Problem]
    usage: Usage = Usage()
    seconds: float = 0.0
    is_stale: bool = False  # the recording is missing, or no longer fits


async def run_replayed(test: Test, config: Config, emit: Emit) -> TestResult:
    if not test.program.models() or not (test.recording.exists() or _may_ask_a_model(test)):
        return await run_live(test, config, NoModels(), emit)
    if not test.recording.exists():
        return TestResult(test, [Problem("it has no recording")], is_stale=True)
    recorded = load_journal(test.recording, str(test.recording))
    config = _isolated(test, config)
    input = test.case.input if test.case.input.strip() else ""
    clean = cache(config.secrets.clean)  # every file has the same input
    values = {
        file: {name: clean(text) for name, text in own.items()}
        for file, own in test.program.values(test.variables, input).items()
    }
    if stale := list(agent_changes(recorded, test.program, values, config.secrets.hide)):
        return TestResult(test, stale, is_stale=True)
    config = replace(config, limits=recorded.limits(config.limits))
    replay = TestReplay(recorded, test.case, config)
    with scratch_folder(test, config) as (folder, config):
        return await _run(test, config, NoModels(), emit, folder, replay)


def _may_ask_a_model(test: Test) -> bool:
    stood_in = test.case.results_by_name()
    bodies = (each.body for each in test.program.reachable() if fold(each.name) not in stood_in)
    return any(
        isinstance(body, Prose) or (isinstance(body, Flow) and body.asks and ASK not in stood_in)
        for body in bodies
    )


async def run_live(test: Test, config: Config, models: Models, emit: Emit) -> TestResult:
    with scratch_folder(test, _isolated(test, config)) as (folder, config):
        return await _run(test, config, models, emit, folder, NoJournal())


async def run_and_record(test: Test, config: Config, models: Models, emit: Emit) -> TestResult:
    """Run the test on a model, and store its journal as the recording.

    A run that fails is stored too, so that an expectation can be fixed at no cost. But it does
    not replace a recording that passes.
    """
    if not test.program.models():
        return await run_live(test, config, models, emit)
    # A recording is committed, so it names no folder of this machine.
    agent = Path(test.program.file).name
    program = program_from(agent, test.program.folder, test.program.sources, ())
    portable = test._replace(program=program.starting_at(test.case.instruction))
    with scratch_folder(test, replace(_isolated(test, config), file=None)) as (folder, own):
        location = JournalLocation(folder.with_name("journal"), test.name, is_own=False)
        recorder = Recorder(location, Header(VERSION, timestamp(), agent, ""))
        recorder.is_for_sharing = True
        result = await _run(portable, own, models, emit, folder, recorder)
        journal = location.path.read_bytes()
    if result.problems and await _passes(test, config):
        result.problems.append(Problem("the earlier recording passes, and stays"))
        return result
    try:
        test.recording.parent.mkdir(exist_ok=True)
        with atomic_save(str(test.recording), overwrite_part=True) as file:
            file.write(journal)
    except OSError as error:
        raise StoreError(f"cannot write {test.recording}: {error.strerror}") from None
    return result


async def _passes(test: Test, config: Config) -> bool:
    try:
        return not (await run_replayed(test, config, lambda event: None)).problems
    except UsageError:
        return False


def _isolated(test: Test, config: Config) -> Config:
    """Return the configuration of a test, whose memory is its own and needs no model.

    Its calls take turns, so that stand-ins and expected calls have an order.
    """
    steps = test.case.max_steps or config.limits.max_steps
    limits = config.limits._replace(max_steps=steps, concurrency=1)
    return replace(config, limits=limits, vdb=Vdb(embedder=NO_EMBEDDER))


async def _run(
    test: Test, config: Config, models: Models, emit: Emit, folder: Path, journal: Journal
) -> TestResult:
    """Run the test and check its expectations. Errors that are not the agent's are raised."""
    observed = Observed()
    answers = iter(test.case.answers)
    start = time.monotonic()

    def observe(event: Event) -> None:
        observed.add(event)
        emit(event)

    async def answer(question: Question) -> str | None:
        return next(answers, None)

    spec = RunSpec(test.program, config, folder, journal if isinstance(journal, Recorder) else None)
    stand_ins = StandIns(test.case, str(folder), journal)
    session = Session(spec, models, observe, answer, journal=stand_ins)
    ending = await session.run_and_finish(test.case.input, test.variables)
    if isinstance(ending, UsageError | EndpointError):
        raise ending
    seconds = time.monotonic() - start
    if isinstance(ending, StaleRecording):
        problem = Problem(str(ending), is_diff=isinstance(ending, ChangedResult))
        return TestResult(test, [problem], session.usage, seconds, is_stale=True)
    if test.program.servers():
        check_names(test.case, test.program, session.tool_names())
    hide, is_typed = config.secrets.hide, test.program.root.output is not None
    ending = session.with_masked_answer(ending, gives_input_back=False)
    found = unmet_expectations(test.case.expect, observed, ending, folder, hide, is_typed)
    return TestResult(test, config.secrets.mask(found), session.usage, seconds)

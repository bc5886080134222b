"""One run of one test: on its recording, on a model, or on a model in order to record it."""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from boltons.fileutils import atomic_save

from mentals.base.errors import EndpointError, Question, StoreError, UsageError
from mentals.base.text import timestamp
from mentals.config.load import Config
from mentals.config.tables import WORDS_ALONE, Vdb
from mentals.core.events import Emit, Event
from mentals.core.ports import Journal, NoJournal
from mentals.core.turns import Usage
from mentals.journal.entries import VERSION, Header
from mentals.journal.file import load_journal
from mentals.journal.recorder import Recorder
from mentals.journal.runs import JournalLocation
from mentals.lang.link import program_from
from mentals.run.session import Models, Session
from mentals.run.spec import RunSpec
from mentals.testing.cases import check_names
from mentals.testing.differences import changes
from mentals.testing.judging import Observed, unmet
from mentals.testing.policies import NoModels, Stale, StandIns, TestReplay
from mentals.testing.scratch import scratch_folder
from mentals.testing.suites import Test


class Verdict(NamedTuple):
    test: Test
    faults: list[str]  # each a line, with any lines of detail under it
    usage: Usage = Usage()
    seconds: float = 0.0
    is_stale: bool = False  # the recording is missing, or no longer fits


async def replayed(test: Test, config: Config, emit: Emit) -> Verdict:
    if not test.program.models():
        return await live(test, config, NoModels(), emit)
    if not test.recording.exists():
        return Verdict(test, ["it has no recording"], is_stale=True)
    recorded, config = load_journal(test.recording, str(test.recording)), _own(test, config)
    input = test.case.input if test.case.input.strip() else ""
    clean = cache(config.secrets.clean)  # every file has the same input
    values = {
        file: {name: clean(text) for name, text in own.items()}
        for file, own in test.program.values(test.variables, input).items()
    }
    if stale := list(changes(recorded, test.program, values, config.secrets.hide)):
        return Verdict(test, stale, is_stale=True)
    config = replace(config, limits=recorded.limits(config.limits))
    rehearsal = TestReplay(recorded, test.case, config)
    with scratch_folder(test, config) as (folder, config):
        return await _run(test, config, NoModels(), emit, folder, rehearsal)


async def live(test: Test, config: Config, models: Models, emit: Emit) -> Verdict:
    config = _own(test, config)
    with scratch_folder(test, config) as (folder, config):
        return await _run(test, config, models, emit, folder, NoJournal())


async def recorded(test: Test, config: Config, models: Models, emit: Emit) -> Verdict:
    """A run that fails is kept too, so that an expectation can be mended at no cost.

    It does not replace a recording that passes.
    """
    if not test.program.models():
        return await live(test, config, models, emit)
    # A recording is committed, so it names no folder of this machine.
    own, agent = replace(_own(test, config), file=None), Path(test.program.file).name
    program = program_from(agent, test.program.folder, test.program.sources, ())
    portable = test._replace(program=program.starting_at(test.case.instruction))
    with scratch_folder(test, own) as (folder, own):
        place = JournalLocation(folder.with_name("journal"), test.name, is_own=False)
        recorder = Recorder(place, Header(VERSION, timestamp(), agent, ""))
        recorder.is_for_sharing = True
        verdict = await _run(portable, own, models, emit, folder, recorder)
        journal = place.path.read_bytes()
    if verdict.faults and await _passes(test, config):
        return verdict._replace(faults=[*verdict.faults, "the earlier recording passes, and stays"])
    try:
        test.recording.parent.mkdir(exist_ok=True)
        with atomic_save(str(test.recording), overwrite_part=True) as file:
            file.write(journal)
    except OSError as error:
        raise StoreError(f"cannot write {test.recording}: {error.strerror}") from None
    return verdict


async def _passes(test: Test, config: Config) -> bool:
    try:
        return not (await replayed(test, config, lambda event: None)).faults
    except UsageError:
        return False


def _own(test: Test, config: Config) -> Config:
    """A test never reaches the user's memory, and its own needs no model.

    Its calls take turns, so that stand-ins and expected calls have an order.
    """
    steps = test.case.max_steps or config.limits.max_steps
    limits = config.limits._replace(max_steps=steps, concurrency=1)
    return replace(config, limits=limits, vdb=Vdb(embedder=WORDS_ALONE))


async def _run(
    test: Test, config: Config, models: Models, emit: Emit, folder: Path, journal: Journal
) -> Verdict:
    """Raises the errors that say nothing about the agent."""
    seen, answers, start = Observed(), iter(test.case.answers), time.monotonic()

    def observe(event: Event) -> None:
        seen.see(event)
        emit(event)

    async def answer(question: Question) -> str | None:
        return next(answers, None)

    spec = RunSpec(test.program, config, folder, journal if isinstance(journal, Recorder) else None)
    session = Session(
        spec, models, observe, answer, journal=StandIns(test.case, str(folder), journal)
    )
    ending = await session.run_and_finish(test.case.input, test.variables)
    if isinstance(ending, UsageError | EndpointError):
        raise ending
    seconds = time.monotonic() - start
    if isinstance(ending, Stale):
        return Verdict(test, [str(ending)], session.usage, seconds, is_stale=True)
    if test.program.servers():
        check_names(test.case, test.program, session.tool_names())
    hide, is_typed = config.secrets.hide, test.program.root.output is not None
    ending = hide(ending) if isinstance(ending, str) else ending
    found = unmet(test.case.expect, seen, ending, folder, hide, is_typed)
    return Verdict(test, config.secrets.mask(found), session.usage, seconds)

"""This module resumes a stopped run: it picks the settings, and writes the command for it."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mentals.base.documents import LEGACY_REMARK, read_document
from mentals.base.errors import LimitReached, MentalsError, UsageError
from mentals.base.text import timestamp
from mentals.config.load import Config, load_config
from mentals.config.rules import ALLOWANCES, GUARDS, merge_flags, rules_for_journal
from mentals.config.secrets import Secrets
from mentals.config.tables import RESUMED_FLAGS, ApiName, flag_of, is_local
from mentals.journal.entries import Attempt
from mentals.journal.recorded_run import RecordedRun
from mentals.journal.recorder import Recorder
from mentals.journal.runs import JournalLocation
from mentals.lang.program import Program
from mentals.models.defaults import settings_for
from mentals.run.destinations import destinations, has_chosen_destination, keep_to_destination
from mentals.run.loader import AGENT_MEGABYTES
from mentals.run.spec import Answer, RunSpec
from mentals.tools.functions import Function


def resume_spec(
    recorder: Recorder,
    flags: Mapping[str, object],
    config_file: Path | None,
    current_folder: Path,
    *,
    answer: Answer | None = None,
    functions: Sequence[Function] = (),
) -> RunSpec:
    """Take up a run for a user, with the flags and the --config that are given now."""
    location, recorded = recorder.location, recorder.recorded
    assert recorded is not None
    program = recorded.program()
    config, folder = earlier_settings(
        location, recorded, flags, config_file, current_folder, program
    )
    return RunSpec.resumed(recorder, config, folder, answer=answer, functions=functions)


def earlier_settings(
    location: JournalLocation,
    recorded: RecordedRun,
    flags: Mapping[str, object],
    config_file: Path | None,
    current_folder: Path,
    program: Program,
) -> tuple[Config, Path]:
    """Return the configuration and the working folder in which a recorded run's work goes on.

    A journal under MENTALS_HOME is trusted to name its folder, its configuration file and what
    the sandbox allowed. Any other file is not, and can only tighten the rules.
    """
    last = recorded.attempts[-1]
    given = {key: value for key, value in flags.items() if value is not None}
    has_chosen = has_chosen_destination(given, config_file, last.model)
    trusted_rules = (*GUARDS, *ALLOWANCES) if location.is_own else GUARDS
    given = merge_flags(
        {key: rule for key, rule in last.rules.items() if key in trusted_rules}, given
    )
    earlier = {
        key: value
        for attempt in recorded.attempts
        for key, value in attempt.flags.items()
        if key in RESUMED_FLAGS
    }
    if location.is_own:
        folder = Path(recorded.header.folder)
        if not os.path.isdir(folder):
            raise UsageError(
                f"the folder of {location} is gone: {folder}",
                f"to go on in the current folder: mentals resume {shlex.quote(str(location.path))}",
            )
        config_file = config_file or (Path(last.config) if last.config else None)
        config = load_config(earlier | given, config_file, Path(recorded.header.agent), folder)
    else:
        folder = current_folder.absolute()
        config = load_config(given, config_file, None, current_folder, earlier)
    if not has_chosen:
        keep_to_destination(recorded, config, program.models())
    return config, folder


def attempt_for(config: Config, models: Sequence[str | None]) -> Attempt:
    """Describe the settings of this attempt, for the journal."""
    protocols = {}
    apis: dict[str, ApiName] = {}
    names = [*(name or config.llm.model for name in models), *config.llm.fallbacks()]
    for name in (each for each in names if each and config.providers.of(each)):
        protocol = settings_for(name, config).protocol
        if protocol and protocol != config.llm.protocol:
            protocols[name] = protocol
        if (api := config.providers.api_of(name)) != "chat":
            apis[name] = api
    return Attempt(
        time=timestamp(),
        model=config.llm.model,
        protocol=config.llm.protocol,
        flags=kept_flags(config),
        config=str(config.file.absolute()) if config.file else None,
        protocols=protocols,
        apis=apis,
        rules=rules_for_journal(config.sandbox, config.flags),
        destinations=destinations(config, models),
    )


def kept_flags(config: Config) -> dict[str, Any]:
    """Return the flags that hold for a run wherever it goes on."""
    flags = {key: value for key, value in config.flags.items() if key in RESUMED_FLAGS}
    model = flags.get("model", "")
    if "endpoint" in config.flags:  # the name would send the run to another server
        flags.pop("model", None)
    elif is_local(model) and os.path.isfile(model):
        flags["model"] = os.path.abspath(model)
    return flags


def changed_files(program: Program, secrets: Secrets) -> Iterator[str]:
    """Yield each file of a recorded program that has another text on the disk by now."""
    for path, recorded_text in zip(program.files(), program.sources.texts.values(), strict=True):
        with suppress(UsageError):
            if os.path.isfile(path):
                text = read_document(Path(path), AGENT_MEGABYTES).text
                original = recorded_text.removesuffix(f"\n\n{LEGACY_REMARK}")
                if secrets.hide(text) != secrets.hide(original):
                    yield path


def resume_command(recorder: Recorder, config: Config, error: MentalsError) -> str:
    """Write the command, with the options that the journal lacks and those that the error needs."""
    location = recorder.location
    words = ["mentals", "resume", location.name]
    brought_back = kept_flags(config) if location.is_own else {}
    options = {
        key: value
        for key, value in config.flags.items()
        if key in (*RESUMED_FLAGS, "endpoint") and key not in brought_back
    }
    if "endpoint" in options and config.secrets.hide(options["endpoint"]) != options["endpoint"]:
        options["endpoint"] = "URL"
    if not location.is_own:
        words += _allowance_flags(config)
        if config.file:
            options["config"] = config.file
    if isinstance(error, LimitReached):
        options[error.limit] = f"{error.suggested_value:.15g}"
    elif recorder.question and recorder.has_ended:
        options |= {"answer": "TEXT", "question": recorder.question.number}
    for key, value in options.items():
        words += [flag_of(key), str(value)]
    return shlex.join(words)


def _allowance_flags(config: Config) -> Iterator[str]:
    for key in ALLOWANCES:
        value = config.flags.get(key) or []
        if value is True:
            yield flag_of(key)
        else:
            for each in [value] if isinstance(value, str) else value:
                yield from (flag_of(key), each)

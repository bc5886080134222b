"""What a resumed run takes over from its journal, and the command that resumes a run."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mentals.config.load import Config, load_config
from mentals.config.providers import without_secrets
from mentals.config.rules import ALLOWANCES, GUARDS, joined, kept
from mentals.config.secrets import Secrets
from mentals.config.sources import flag_of
from mentals.config.tables import is_local
from mentals.documents import read_document
from mentals.errors import MentalsError, UsageError
from mentals.journal.entries import Sitting
from mentals.journal.past import Past
from mentals.journal.runs import Place
from mentals.lang.program import Program
from mentals.lang.skills import LEGACY_REMARK
from mentals.loader import AGENT_MEGABYTES
from mentals.text import NO, YES, timestamp
from mentals.tools.user import AskPerson, Question

# The only settings that a journal holds, or is believed about. An endpoint is not among them.
FLAGS = (
    "model",
    "protocol",
    "max_steps",
    "max_tokens",
    "max_cost",
    "max_depth",
    "timeout",
    "concurrency",
)
_THIS_MACHINE = "a local model"


def sitting_for(config: Config, models: Sequence[str | None]) -> Sitting:
    file = str(config.file.absolute()) if config.file else None
    llm, names = config.llm, filter(None, (name or config.llm.model for name in models))
    own = {n: p for n in names if (p := config.llm_for(n).protocol) and p != llm.protocol}
    return Sitting(
        timestamp(),
        llm.model,
        llm.protocol,
        kept_flags(config),
        file,
        own,
        kept(config.sandbox, config.flags),
        _destinations(config, models),
    )


def _destinations(config: Config, models: Sequence[str | None]) -> list[str]:
    """Name each place that is sent the context of a run with these models."""

    def destination(model: str) -> str:
        if is_local(model):
            return _THIS_MACHINE
        return config.secrets.hide(without_secrets(config.providers.remote(model).url)).rstrip("/")

    return sorted({destination(config.model_for(each)) for each in models})


def _refuse_another_destination(
    place: Place, past: Past, config: Config, models: Sequence[str | None]
) -> None:
    """Raise UsageError if a resume would send the run's context where it has not been before."""
    last = past.sittings[-1]
    if last.destinations:
        before, now = last.destinations, _destinations(config, models)
    elif last.model and None in models:  # before version 3, a journal has only the model's name
        before, now = [f"`{last.model}`"], [f"`{config.model_for(None)}`"]
    else:
        return
    if new := [each for each in now if each not in before]:
        same = ["--model", last.model] if last.model else []
        urls = [each for each in before if "://" in each]
        if not is_local(last.model or ""):
            same += ["--endpoint", urls[0] if len(urls) == 1 else "URL"]
        raise UsageError(
            f"{place} went to {' and '.join(before)}, "
            f"and resuming it would send its context to {' and '.join(new)}",
            f"choose where it goes on, with --endpoint, --model or --config; "
            f"for the same place, add: {shlex.join(same)}",
        )


def changed_files(program: Program, secrets: Secrets) -> Iterator[str]:
    """Yield each file of a recorded program whose text on the disk is another by now."""
    for path, recorded in zip(program.files(), program.sources.texts.values(), strict=True):
        with suppress(UsageError):
            if os.path.isfile(path):
                text = read_document(Path(path), AGENT_MEGABYTES).text
                if secrets.hide(text) != secrets.hide(recorded.removesuffix(LEGACY_REMARK)):
                    yield path


def kept_flags(config: Config) -> dict[str, Any]:
    flags = {key: value for key, value in config.flags.items() if key in FLAGS}
    model = flags.get("model", "")
    if "endpoint" in config.flags:  # the name would send the run to another server
        flags.pop("model", None)
    elif is_local(model) and os.path.isfile(model):
        flags["model"] = os.path.abspath(model)
    return flags


def circumstances(
    place: Place, past: Past, flags: Mapping[str, object], file: Path | None, here: Path
) -> tuple[Program, Config, Path]:
    """The program, configuration and working folder. `flags` and `file` are those given now."""
    earlier = {k: v for each in past.sittings for k, v in each.flags.items() if k in FLAGS}
    given = {key: value for key, value in flags.items() if value is not None}
    has_chosen = bool(file) or "endpoint" in given or _is_new_model(given.get("model"), past)
    believed = (*GUARDS, *ALLOWANCES) if place.is_own else GUARDS  # a file only tightens
    given = joined({k: v for k, v in past.sittings[-1].rules.items() if k in believed}, given)
    if place.is_own:
        folder, recorded_file = Path(past.header.folder), past.sittings[-1].config
        if not os.path.isdir(folder):
            raise UsageError(
                f"the folder of {place} is gone: {folder}",
                f"to go on in the current folder: mentals resume {shlex.quote(str(place.path))}",
            )
        file = file or (Path(recorded_file) if recorded_file else None)
        config = load_config(earlier | given, file, Path(past.header.agent), folder)
    else:
        folder, config = here.absolute(), load_config(given, file, None, here, earlier)
    past.reveal(config.secrets)
    program = replace(past.program(str(folder)), is_local=place.is_own)
    if not has_chosen:
        _refuse_another_destination(place, past, config, program.models())
    return program, config, folder


def _is_new_model(model: object, past: Past) -> bool:
    """The run's own model again, without its endpoint, is a slip and no choice of a place."""
    return model is not None and model != past.sittings[-1].model


class Answer:
    """To the question that a run is waiting on, and to no other."""

    def __init__(self, past: Past, text: str, number: int | None) -> None:
        if (shown := past.question) is None:
            hint = "it has finished" if past.is_finished else "resume it without an answer"
            raise UsageError(f"{past.name} is not waiting for an answer", hint)
        if number not in (None, shown.number):
            raise UsageError(
                f"the answer is to question {number}, but {past.name} is waiting "
                f"on question {shown.number}: {shown.text}"
            )
        word = "".join(re.findall(r"^\w*", text.strip().lower()))
        if shown.is_approval and not (text.strip().lower() in YES or word in NO):
            raise UsageError(
                f"{past.name} waits for an approval", "answer yes, no, or `no, REASON`"
            )
        self._unused = {Question(shown.text, bool(shown.is_approval)): text}

    def before(self, ask: AskPerson | None = None) -> AskPerson:
        async def answer(question: Question) -> str | None:
            text, self._unused = self._unused.get(question), {}
            return await ask(question) if ask and text is None else text

        return answer


def resume_command(place: Place, config: Config, error: MentalsError) -> str:
    """With the options that the journal would not bring back, and those that the error needs."""
    brought = kept_flags(config) if place.is_own else {}
    options = {
        k: v for k, v in config.flags.items() if k in (*FLAGS, "endpoint") and k not in brought
    }
    if "endpoint" in options and config.secrets.hide(options["endpoint"]) != options["endpoint"]:
        options["endpoint"] = "URL"
    if config.file and not place.is_own:
        options["config"] = config.file
    words = ["mentals", "resume", place.name]
    for key in () if place.is_own else ALLOWANCES:
        value = config.flags.get(key) or []
        for each in [value] if isinstance(value, str | bool) else value:
            words += [flag_of(key)] if each is True else [flag_of(key), str(each)]
    for key, value in (options | error.remedy).items():
        words += [flag_of(key), str(value)]
    return shlex.join(words)

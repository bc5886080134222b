"""What a resumed run takes over from its journal, and the command that resumes a run."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mentals.config.load import Config, load_config
from mentals.config.rules import ALLOWANCES, GUARDS, joined, kept
from mentals.config.sources import flag_of
from mentals.config.tables import is_local
from mentals.errors import MentalsError, UsageError
from mentals.journal.entries import Sitting
from mentals.journal.past import Past
from mentals.journal.runs import Place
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


def sitting_for(config: Config, models: Iterable[str | None]) -> Sitting:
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
    )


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
) -> tuple[Config, Path]:
    """The configuration and the working folder. `flags` and `file` are those given now."""
    earlier = {k: v for each in past.sittings for k, v in each.flags.items() if k in FLAGS}
    given = {key: value for key, value in flags.items() if value is not None}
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
    return config, folder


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

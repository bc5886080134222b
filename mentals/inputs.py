"""What a run is given: its input, its values, its attachments and its rules."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mentals.attachments import attach
from mentals.config.load import Config
from mentals.core.ports import Briefing
from mentals.documents import INPUT_MEGABYTES, LEGACY_REMARK, MEGABYTE, read_document, stored_path
from mentals.errors import UsageError
from mentals.lang.program import Program, Values

RULES_MEGABYTES = 1


def input_too_large() -> UsageError:
    return UsageError(
        f"the input is larger than the limit of {INPUT_MEGABYTES} MB",
        "save it as a file, and let the agent read the parts that it needs",
    )


def checked_input(input: str, program: Program, briefing: Briefing) -> str:
    """A blank one is none. Raises UsageError."""
    if len(input.encode()) > INPUT_MEGABYTES * MEGABYTE:
        raise input_too_large()
    if briefing.attachments and not program.root.asks_a_model:
        raise UsageError("root is code, and so has no model to show an attachment to")
    if input.strip():
        return input
    if program.needs_input() and not briefing.attachments:
        raise UsageError(
            f"{program.file} needs an input, and got none",
            "give it after the file's name, or pipe it in",
        )
    return ""


def briefing_from(attachments: Iterable[Path], rules: Iterable[Path], config: Config) -> Briefing:
    """The files of --attach and of --instructions. Raises UsageError."""
    hide, texts, warnings = config.secrets.hide, [], []
    for path in rules:
        document = read_document(path, RULES_MEGABYTES)
        texts.append(document.text.strip())
        if document.is_legacy:
            texts.append(LEGACY_REMARK)
            warnings.append(f"{stored_path(path)} is not UTF-8, and was read as Windows-1252")
    files = tuple(attach(path, hide) for path in attachments)
    return Briefing(files, hide("\n\n".join(filter(None, texts))), tuple(warnings))


def hidden_in(values: Values, config: Config) -> Values:
    """As a run has them: well formed, and without keys."""
    hide = cache(config.secrets.clean)  # each file has the input
    return {file: {name: hide(text) for name, text in own.items()} for file, own in values.items()}

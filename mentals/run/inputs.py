"""What a run is given: its input, its values, its attachments and its rules."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mentals.base.attachments import attach
from mentals.base.documents import (
    INPUT_MEGABYTES,
    LEGACY_REMARK,
    MEGABYTE,
    read_document,
    stored_path,
)
from mentals.base.errors import UsageError
from mentals.config.load import Config
from mentals.core.ports import ExtraInputs
from mentals.lang.program import Program, Prose, Values

RULES_MEGABYTES = 1


def input_too_large() -> UsageError:
    return UsageError(
        f"the input is larger than the limit of {INPUT_MEGABYTES} MB",
        "save it as a file, and let the agent read the parts that it needs",
    )


def checked_input(input: str, program: Program, extras: ExtraInputs) -> str:
    """A blank one is none. Raises UsageError."""
    if len(input.encode()) > INPUT_MEGABYTES * MEGABYTE:
        raise input_too_large()
    if extras.attachments and not isinstance(program.root.body, Prose):
        raise UsageError("root is code, and so has no model to show an attachment to")
    if input.strip():
        return input
    if program.needs_input() and not extras.attachments:
        raise UsageError(
            f"{program.file} needs an input, and got none",
            "give it after the file's name, or pipe it in",
        )
    return ""


def read_extra_inputs(
    attachments: Iterable[Path], rules: Iterable[Path], config: Config
) -> ExtraInputs:
    """The files of --attach and of --instructions. Raises UsageError."""
    hide, texts, warnings = config.secrets.hide, [], []
    for path in rules:
        document = read_document(path, RULES_MEGABYTES)
        texts.append(document.text.strip())
        if document.is_legacy:
            texts.append(LEGACY_REMARK)
            warnings.append(f"{stored_path(path)} is not UTF-8, and was read as Windows-1252")
    files = tuple(attach(path, hide) for path in attachments)
    return ExtraInputs(files, hide("\n\n".join(filter(None, texts))), tuple(warnings))


def hidden_in(values: Values, config: Config) -> Values:
    """As a run has them: well formed, and without keys."""
    hide = cache(config.secrets.clean)  # each file has the input
    return {file: {name: hide(text) for name, text in own.items()} for file, own in values.items()}

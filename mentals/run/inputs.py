"""This module reads and checks what a run is given: its input, its attachments and its rules."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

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
from mentals.lang.instruction import Prose
from mentals.lang.program import Program

T = TypeVar("T")
RULES_MEGABYTES = 1


def input_too_large() -> UsageError:
    return UsageError(
        f"the input is larger than the limit of {INPUT_MEGABYTES} MB",
        "save it as a file, and let the agent read the parts that it needs",
    )


def checked_input(input: str, program: Program, extras: ExtraInputs) -> str:
    """Return the input, or "" for a blank one. Raises UsageError if the run cannot take it."""
    if len(input.encode()) > INPUT_MEGABYTES * MEGABYTE:
        raise input_too_large()
    if extras.attachments and not isinstance(program.root.body, Prose):
        hint = "pass --interpret" if program.root.is_compiled else ""
        raise UsageError("root is code, and so has no model to show an attachment to", hint)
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
    """Read the files of --attach and of --instructions. Raises UsageError."""
    hide = config.secrets.hide
    texts, warnings = [], []
    for path in rules:
        document = read_document(path, RULES_MEGABYTES)
        texts.append(document.text.strip())
        if document.is_legacy:
            texts.append(LEGACY_REMARK)
            warnings.append(f"{stored_path(path)} is not UTF-8, and was read as Windows-1252")
    files = tuple(attach(path, hide) for path in attachments)
    return ExtraInputs(files, hide("\n\n".join(filter(None, texts))), tuple(warnings))


def reveal_secrets(value: T, fingerprints: Sequence[str], program: Program, config: Config) -> T:
    """Put the secrets back in what a batch or a task has stored, just before it is run.

    Raises UsageError if one is not known here, and the program's code would run on its mask.
    """
    if program.computes() and not config.secrets.can_reveal(fingerprints):
        raise UsageError(
            "it was given a secret that is not set where it runs, and its code needs the real "
            "text: set the same key or environment variable there"
        )
    return config.secrets.reveal(value, fingerprints)

"""Tools put these remarks beside a text, and a model must not copy them into a file."""

import re
from enum import StrEnum

from msgspec.structs import replace

from mentals.base.documents import LEGACY_REMARK, legacy_warning
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError, is_for_flow


class Remark(StrEnum):
    """A remark, in which each `{}` stands for a number."""

    EMPTY_FILE = "[the file is empty]"
    NO_SUCH_LINE = "[the file has no line {}]"
    GOES_ON = "[the file goes on after line {}]"
    MORE_LINES = "[cut short after line {}: pass offset {} to read on]"
    HUGE_LINE = "[to read line {} in pieces, pass offset {} and column 1]"
    MORE_COLUMNS = "[the line goes on: pass column {} to read on]"
    NO_SUCH_COLUMN = "[line {} has no column {}]"
    MORE_CHARACTERS = "[it has {} characters; pass offset {} to read on]"
    MORE_MATCHES = "[there are more; narrow it down]"
    TOO_DEEP = "[parts of it are nested too deeply to be read]"
    BAD_BYTES = "[some bytes are not in its encoding, and are shown as \ufffd]"
    CUT = "[... {} characters cut ...]"  # as `text.shorten` writes it
    LEGACY = LEGACY_REMARK


_ANY_REMARK = re.compile("|".join(re.escape(each).replace(r"\{\}", "[0-9,]+") for each in Remark))


def refuse_new_remarks(new: str, existing: str) -> None:
    """Raise ToolError if a model has copied a remark into text for a file that lacks it."""
    if is_for_flow():  # which is never given one
        return
    for remark in _ANY_REMARK.findall(new):
        if remark not in existing:
            raise ToolError(
                f"nothing was written: {remark} is a tool's remark, and no part of the text. "
                "Leave it out, and first read any text that it stands for."
            )


def with_legacy_remark(outcome: Outcome, name: str, is_legacy: bool) -> Outcome:
    """Tell both the model and the user if a file was taken for Windows-1252."""
    if not is_legacy:
        return outcome
    warnings = (*outcome.warnings, legacy_warning(name))
    if is_for_flow():
        return replace(outcome, warnings=warnings)
    text = outcome.text.removesuffix("\n")
    return replace(outcome, text=f"{text}\n{LEGACY_REMARK}", warnings=warnings)

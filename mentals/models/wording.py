"""Put the parts of a prompt into words, in the same way for all protocols."""

import re
from collections.abc import Mapping

from mentals.base.attachments import Attachment
from mentals.base.text import as_text, one_line
from mentals.core.turns import (
    Body,
    Flaw,
    Input,
    Keywords,
    Note,
    Omitted,
    Part,
    Prompt,
    Restarted,
    Result,
)

_FIELD = re.compile(r"\{(\w+)\}")
_ARGUMENTS_WIDTH = 160
NOTHING = "(nothing)"  # servers refuse an empty turn


def filled(template: str, fields: Mapping[str, str]) -> str:
    return _FIELD.sub(lambda match: fields.get(match[1], match[0]), template)


def result_text(result: Result) -> str:
    if result.again:
        return "The instruction starts again."
    if result.flaw:
        return f"Not run: {result.flaw}."
    return f"Failed: {result.text}" if result.failed else result.text or NOTHING


def part_text(part: Part, prompt: Prompt) -> str:
    match part:
        case Result():
            return f"Result of {_call_text(part, prompt)}:\n{result_text(part)}"
        case Body():
            return part.text
        case Input():
            first = isinstance(prompt.parts[0], Body)
            files = map(_attachment_text, part.attachments)
            return joined(_recalled_text(part.recalled), *files, _input_text(part, first))
        case Keywords():
            names = ", ".join(f"`{keyword}`" for keyword in part.keywords)
            return f"Other notes, which `memory` fetches if given a keyword alone: {names}"
        case Note():
            return f"Note `{part.keyword}`{_in_brackets(part.description)}:\n{part.content}"
        case Omitted(summary) if summary:
            return f"[Your earlier turns no longer fit. This is your summary of them:]\n{summary}"
        case Omitted():
            return "[Your earlier calls and their results no longer fit, and are left out here.]"
        case Restarted() if part.tool != "execute_python_script":
            return f"The run was stopped and resumed, so the server of {part.tool} may be new."
        case Restarted():
            return (
                "The run was stopped and resumed, so the kernel is new: "
                f"the variables of earlier {part.tool} calls are gone."
            )
        case Flaw(kind="invalid" | "rejected"):
            return f"Not accepted: {part}\nMend that first, and then give the whole answer."
        case Flaw(kind="early"):
            return f"Not accepted: you have not {part.detail} yet. Take that step now."
        case Flaw():
            shorter = " Write less, or split the work." if part.kind == "cut_off" else ""
            return f"Nothing was done: {part}.{shorter}"


def _call_text(result: Result, prompt: Prompt) -> str:
    """Among several results, each names its call's place and its arguments."""
    results = [part for part in prompt.parts if isinstance(part, Result)]
    if len(results) == 1:
        return result.call.name
    number = next(at for at, each in enumerate(results, 1) if each is result)
    arguments = one_line(as_text(result.call.arguments), _ARGUMENTS_WIDTH)
    return f"{result.call.name}, call {number} of {len(results)}, with {arguments}"


def _attachment_text(file: Attachment) -> str:
    if file.is_image:
        return f"Attached: the image {file.name}"
    return joined(f"Attached {file.name}:\n{file.data}", file.remark)


def _recalled_text(recalled: tuple[str, ...] | None) -> str:
    if recalled is None:
        return ""
    lead = "Recalled from what was stored earlier in long-term memory:"
    return "\n".join([lead, *(recalled or ["nothing"])])


def _input_text(input: Input, first: bool) -> str:
    if input.text is None:
        return "" if first else "Carry out the instruction again."
    lead = "Input" if first else "Carry out the instruction again. New input"
    return f"{lead}{_in_brackets(input.about)}:\n{input.text}"


def _in_brackets(text: str) -> str:
    return f" ({text})" if text else ""


def joined(*texts: str) -> str:
    """Join the texts that are not blank, as paragraphs."""
    return "\n\n".join(text for text in texts if text.strip())


def prompt_text(prompt: Prompt) -> str:
    return joined(*(part_text(part, prompt) for part in prompt.parts))


def needs_reminder(prompt: Prompt) -> bool:
    """Tell whether the prompt follows a reasoning step, or a reply that could not be used."""
    parts = [part for part in prompt.parts if not isinstance(part, Note | Keywords | Restarted)]
    has_flawed_call = any(isinstance(part, Result) and part.flaw for part in parts)
    return not parts or has_flawed_call or any(isinstance(part, Flaw) for part in parts)

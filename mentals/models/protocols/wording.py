"""The words that all protocols share: system prompts, and the parts of a user's turn."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from mentals.base.attachments import Attachment
from mentals.base.text import strip_answer
from mentals.core.ports import Request
from mentals.core.turns import (
    Body,
    Flaw,
    Input,
    Keywords,
    Note,
    Omitted,
    Part,
    Prompt,
    Reply,
    Restarted,
    Result,
)
from mentals.models.completion import Json
from mentals.models.protocols.calls import as_object
from mentals.models.protocols.markers import CALL

_PROMPTS = Path(__file__).parents[2] / "prompts"
_FIELD = re.compile(r"\{(\w+)\}")
NOTHING = "(nothing)"  # servers refuse an empty turn


@cache
def _template(name: str) -> str:
    return (_PROMPTS / f"{name}_system.prompt").read_text("utf-8").strip()


def system_message(name: str, request: Request, callables: str = "") -> Json:
    fields = {
        "instruction": request.instruction,
        "callables": callables,
        "date": request.environment.date,
        "platform": request.environment.platform,
    }
    form = request.output and f"The answer is JSON alone, which {request.output.text}"
    rules = request.rules and f"Follow these rules of the project too:\n{request.rules}"
    return {"role": "system", "content": joined(filled(_template(name), fields), rules, form or "")}


def user_message(text: str, prompt: Prompt) -> Json:
    images = [
        {"type": "image_url", "image_url": {"url": f"data:{each.media_type};base64,{each.data}"}}
        for part in prompt.parts
        if isinstance(part, Input | Result)
        for each in part.images
    ]
    text = text or NOTHING
    return {
        "role": "user",
        "content": [{"type": "text", "text": text}, *images] if images else text,
    }


def filled(template: str, fields: Mapping[str, str]) -> str:
    return _FIELD.sub(lambda match: fields.get(match[1], match[0]), template)


def alternating(request: Request, word: Callable[[Prompt], str]) -> list[Json]:
    return [
        {"role": "assistant", "content": _reply_text(turn) or NOTHING}
        if isinstance(turn, Reply)
        else user_message(word(turn), turn)
        for turn in request.turns
    ]


def _reply_text(reply: Reply) -> str:
    """Calls that were made in the `tools` protocol stand in no text, so they are written out."""
    native = [] if reply.text.endswith(CALL) else [call for call in reply.calls if call.opaque]
    return joined(reply.text, *(as_object(c.name, c.arguments, nested=True) for c in native))


def result_text(result: Result) -> str:
    if result.again:
        return "The instruction starts again."
    if result.flaw:
        return f"Not run: {result.flaw}."
    return f"Failed: {result.text}" if result.failed else result.text or NOTHING


def part_text(part: Part, prompt: Prompt) -> str:
    match part:
        case Result():
            return f"Result of {part.call.name}:\n{result_text(part)}"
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
        case Flaw():
            shorter = " Write less, or split the work." if part.kind == "cut_off" else ""
            return f"Nothing was done: {part}.{shorter}"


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
    return "\n\n".join(text for text in texts if text.strip())


def prompt_text(prompt: Prompt) -> str:
    return joined(*(part_text(part, prompt) for part in prompt.parts))


def needs_reminder(prompt: Prompt) -> bool:
    """After a reasoning step, or after a reply that could not be used."""
    parts = [part for part in prompt.parts if not isinstance(part, Note | Keywords | Restarted)]
    return not parts or any(
        isinstance(p, Flaw) or (isinstance(p, Result) and p.flaw) for p in parts
    )


def plain_reply(text: str) -> Reply:
    """Return a reply whose whole text is the answer, unless it is empty."""
    answer = strip_answer(text)
    return Reply(text, answer=answer) if answer else Reply(text, flaw=Flaw("empty"))

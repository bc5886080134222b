"""An approval shows a person exactly what a call would do, and asks whether it may run."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from mentals.base.errors import Question, WaitingForPerson
from mentals.base.signatures import Signature
from mentals.base.text import YES, as_text, one_line
from mentals.config.load import Config
from mentals.core.ports import Approved, Denied
from mentals.lang.instruction import Code, Instruction
from mentals.lang.sources import parse_mcp_name
from mentals.tools.calling import ToolError
from mentals.tools.questions import AskPerson, answer_to

REPEAT, SKIP = "repeat", "skip"
_TRIES = 3  # to give one of these two answers
Preview = Callable[[Mapping[str, str]], str]  # describes a native tool's call from its arguments


class Approvals:
    """Asks for the approvals of one run, one at a time."""

    def __init__(
        self, ask: AskPerson | None, config: Config, previews: Mapping[str, Preview]
    ) -> None:
        self._ask = ask
        self._config = config
        self._previews = previews
        self._one_at_a_time = asyncio.Lock()

    async def approve(
        self, callee: Instruction | Signature, arguments: Mapping[str, Any]
    ) -> Approved | Denied:
        """Ask a person to approve the call, and return their decision."""
        async with self._one_at_a_time:
            approved = None
            while approved != (preview := self._preview(callee, arguments)):  # a file may change
                text = (
                    f"The agent wants to call {callee.name}:{_quoted(preview)}\nAllow it? (yes/no)"
                )
                clean = self._config.secrets.clean
                question = Question(clean(text), True, callee.name, clean(preview))
                answer = await answer_to(question, self._ask)
                if answer.strip().lower() not in YES:
                    said = one_line(self._config.secrets.hide(answer), 2000) or "no"
                    return Denied(f"Not run: the user refused, and said: {said}")
                approved = preview
        return Approved()

    async def should_repeat(
        self, callee: Instruction | Signature, arguments: Mapping[str, Any]
    ) -> bool:
        """Ask a person whether to make a call again whose outcome is unknown."""
        if isinstance(callee, Instruction):
            shown = self._preview(callee, arguments)
        else:  # a preview would show the files as they are now, and not as the call found them
            shown = json.dumps(arguments, ensure_ascii=False, indent=2)
        text = (
            f"The run was stopped during this call of {callee.name}, so it may have taken effect "
            f"in full, in part or not at all:{_quoted(shown)}\nMake it again? (repeat/skip)"
        )
        question = Question(self._config.secrets.clean(text), choices=(REPEAT, SKIP))
        async with self._one_at_a_time:
            for _ in range(_TRIES):
                answer = (await answer_to(question, self._ask)).strip().lower()
                if answer in question.choices:
                    return answer == REPEAT
        raise WaitingForPerson(question)

    def _preview(self, callee: Instruction | Signature, arguments: Mapping[str, Any]) -> str:
        texts = {key: as_text(value) for key, value in arguments.items() if value is not None}
        if isinstance(callee, Instruction):
            return self._preview_instruction(callee, texts)
        as_json = json.dumps(arguments, ensure_ascii=False, indent=2)
        if callee.origin:
            server, tool = parse_mcp_name(callee.origin)
            program = self._config.checkout_program(server)
            return with_program(as_json, program) if tool else f"[start] {program}"
        if preview := self._previews.get(callee.name):
            with suppress(ToolError, OSError, ValueError):
                return preview(texts)
        return as_json

    def _preview_instruction(self, callee: Instruction, texts: Mapping[str, str]) -> str:
        sections = [f"[{key}]\n{text}" for key, text in texts.items()]
        if not isinstance(callee.body, Code):
            return "\n".join(sections)
        program = self._config.checkout_program(None) if callee.body.language == "python" else ""
        return with_program("\n".join([callee.body.text.rstrip("\n"), *sections]), program)


def _quoted(preview: str) -> str:
    """Put a bar before each line, so that no line of a call can pass for one of ours."""
    return "".join(f"\n> {line}" for line in preview.split("\n"))


def with_program(preview: str, program: str) -> str:
    """Add to a preview the program that would run the call, if a checkout has chosen one."""
    return f"{preview}\n[run by] {program}" if program else preview

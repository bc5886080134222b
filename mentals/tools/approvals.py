"""An approval shows a person exactly what a call would do, and asks whether it may run."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from mentals.base.errors import Question
from mentals.base.signatures import Signature
from mentals.base.text import YES, as_text, one_line
from mentals.config.load import Config
from mentals.core.ports import Approved, Denied
from mentals.lang.program import Code, Instruction
from mentals.lang.sources import parse_mcp_name
from mentals.tools.calling import ToolError
from mentals.tools.questions import AskPerson, answer_to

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
                # The bar keeps a line of the call from passing for one of ours.
                shown = "".join(f"\n> {line}" for line in preview.split("\n"))
                text = f"The agent wants to call {callee.name}:{shown}\nAllow it? (yes/no)"
                clean = self._config.secrets.clean
                question = Question(clean(text), True, callee.name, clean(preview))
                answer = await answer_to(question, self._ask)
                if answer.strip().lower() not in YES:
                    said = one_line(self._config.secrets.hide(answer), 2000) or "no"
                    return Denied(f"Not run: the user refused, and said: {said}")
                approved = preview
        return Approved()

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


def with_program(preview: str, program: str) -> str:
    """Add to a preview the program that would run the call, if a checkout has chosen one."""
    return f"{preview}\n[run by] {program}" if program else preview

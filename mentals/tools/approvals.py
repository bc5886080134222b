"""Asking a person before a call, showing exactly what it would do."""

import asyncio
import difflib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mentals.base.documents import decode, unix_line_ends
from mentals.base.errors import Question
from mentals.base.signatures import Signature, native_signatures
from mentals.base.text import YES, as_text, one_line
from mentals.config.load import Config
from mentals.core.ports import Approved, Denied
from mentals.lang.program import Code, Instruction
from mentals.lang.sources import parse_mcp_name
from mentals.tools.builtin.user import AskPerson, answer_to
from mentals.tools.calling import ToolError
from mentals.tools.filesystem.disk import Disk

_LONGEST_DIFFED = 200_000  # bytes; the time of a diff grows faster than its files
_TEXT_OF = {"execute_bash_command": "command", "execute_python_script": "script"}


class Approvals:
    def __init__(self, ask: AskPerson | None, disk: Disk, config: Config) -> None:
        self._ask, self._disk, self._config, self._secrets = ask, disk, config, config.secrets
        self._one_at_a_time = asyncio.Lock()

    async def approve(
        self, what: Instruction | Signature, arguments: Mapping[str, Any]
    ) -> Approved | Denied:
        """Ask a person to approve the call, and return their decision."""
        async with self._one_at_a_time:
            approved = None
            while approved != (preview := self._preview(what, arguments)):  # a file may change
                # The bar keeps a line of the call from passing for one of ours.
                shown = "".join(f"\n> {line}" for line in preview.split("\n"))
                text = f"The agent wants to call {what.name}:{shown}\nAllow it? (yes/no)"
                question = Question(self._secrets.clean(text), is_approval=True)
                answer = await answer_to(question, self._ask)
                if answer.strip().lower() not in YES:
                    said = one_line(self._secrets.hide(answer), 2000) or "no"
                    return Denied(f"Not run: the user refused, and said: {said}")
                approved = preview
        return Approved()

    def _preview(self, what: Instruction | Signature, arguments: Mapping[str, Any]) -> str:
        """Show the call, and any program of a checkout's choosing that it would start."""
        program = self._checkout_program(what)
        if isinstance(what, Signature) and what.origin == what.name:  # a server as a whole
            return f"[start] {program}"
        return self._call(what, arguments) + (f"\n[run by] {program}" if program else "")

    def _checkout_program(self, what: Instruction | Signature) -> str:
        if isinstance(what, Instruction):
            is_python = isinstance(what.body, Code) and what.body.language == "python"
        elif what.origin:
            return self._config.checkout_program(parse_mcp_name(what.origin)[0])
        else:
            is_python = what.name == "execute_python_script"
        return self._config.checkout_program(None) if is_python else ""

    def _call(self, what: Instruction | Signature, arguments: Mapping[str, Any]) -> str:
        texts = {key: as_text(value) for key, value in arguments.items() if value is not None}
        if isinstance(what, Instruction):
            code = [what.body.text.rstrip("\n")] if isinstance(what.body, Code) else []
            return "\n".join([*code, *(f"[{key}]\n{text}" for key, text in texts.items())])
        if what is native_signatures().get(what.name):  # and not a namesake
            if key := _TEXT_OF.get(what.name):
                more = texts.get("dependencies")
                return texts[key] + (f"\n[dependencies]\n{more}" if more else "")
            if what.name in ("write_file", "append_file", "edit_file"):
                with suppress(ToolError, OSError, ValueError):
                    return self._diff(what.name, texts)
        return json.dumps(arguments, ensure_ascii=False, indent=2)

    def _diff(self, tool: str, texts: Mapping[str, str]) -> str:
        """Raises ValueError where only the arguments can tell what would happen."""
        name = texts["file_path"]
        path, old = self._disk.file(name), ""
        if path.exists():
            with self._disk.open(path) as file:
                document = decode(data := file.read(_LONGEST_DIFFED + 1))
            if document is None or len(data) > _LONGEST_DIFFED:
                raise ValueError
            old = unix_line_ends(document.text)
        if tool == "edit_file":
            before, after = old.split(unix_line_ends(texts["old"]))
            new = before + unix_line_ends(texts["new"]) + after
        else:
            kept = old.removesuffix("\n") + "\n" if tool == "append_file" and old else ""
            new = kept + texts["content"]
        target = str(path).removeprefix(f"{self._disk.folder}/")
        was, will = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
        source = target if path.exists() else "(new)"
        diff = "\n".join(difflib.unified_diff(was, will, source, target, lineterm=""))
        return diff or f"(no line of {target} changes, but perhaps its last line end)"

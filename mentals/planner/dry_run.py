"""This module tries a plan on the real files, while all else is only pretended.

Nothing is written, sent, run or asked. A crash therefore shows before the plan has any effect.
"""

import itertools
from collections import Counter
from contextlib import suppress
from typing import Any

from mentals.base.errors import LimitReached
from mentals.base.text import count
from mentals.core.plans import PlanningAids
from mentals.flows.commands import BASH
from mentals.flows.interpreter import FlowError, HostCall, Raise, Unhandled
from mentals.flows.values import as_json
from mentals.lang.flow import ASK
from mentals.lang.instruction import INPUT
from mentals.lang.output import validate_answer
from mentals.planner.assembly import AssembledFlow
from mentals.planner.checks import Fault
from mentals.planner.procedure import APPEND, QUESTION, WRITE, Procedure
from mentals.planner.sources import LIST, READ, Look

_MOST_CALLS = 300
# These cannot be due to a pretended result.
_CERTAIN = ("NameError", "UnboundLocalError", "AttributeError", "SyntaxError")
_SAMPLES = {"boolean": True, "integer": 3, "number": 3, "string": "3", "array": [], "null": None}


class _Enough(Exception):
    """The dry run has gone as far as it can tell anything."""


async def fault_in_dry_run(
    flow: AssembledFlow, procedure: Procedure, input: str, aids: PlanningAids
) -> Fault | None:
    """Run the flow with every answer yes, with every other one no, and with all of them no."""
    functions = [*procedure.tools, *procedure.helpers, ASK]
    for answers, text in (([True], "1000"), ([False, True], "3"), ([False], "3")):
        host = _Pretence(procedure, aids.look, answers, text)
        try:
            with suppress(_Enough):
                answer = await aids.interpreter.run(flow.text, {INPUT: input}, functions, host)
                if procedure.output and not host.has_made_up_a_text:
                    validate_answer(as_json(answer), procedure.output)
        except FlowError as error:
            if error.kind in _CERTAIN or not host.may_have_caused(error):
                called_at = [flow.script_lines[it] for it in error.lines if it in flow.script_lines]
                return Fault(f"{error.kind}: {error.message}", called_at[0] if called_at else 0)
        except ValueError as error:
            return Fault(f"its answer has the wrong type: {error}")
        except LimitReached:
            return Fault("it never ends")
        tries = max(host.commands.values(), default=None)
        if (
            answers == [False]
            and procedure.most_tries
            and tries not in (None, procedure.most_tries)
        ):
            return Fault(f"it runs a failing command {count(tries or 0, 'time')}")
        if host.fault:
            return Fault(host.fault)
    return None


class _Pretence:
    """Serves a flow's calls. It reads real files, and keeps what is written in memory."""

    def __init__(self, procedure: Procedure, look: Look, answers: list[bool], text: str) -> None:
        """`text` is what a person, a helper or a command is pretended to say."""
        self._procedure, self._look, self._text = procedure, look, text
        self._answers = itertools.cycle(answers)
        self._files: dict[str, str] = {}
        self._unread: set[str] = set()  # files whose written text nothing has read
        self._calls = 0
        self._has_said_no = self._has_run = self.has_made_up_a_text = False
        self.fault = ""
        self.commands = Counter[str]()

    def may_have_caused(self, error: FlowError) -> bool:
        """Tell whether an error may be due to what was pretended, or to a file that is missing."""
        is_of_a_tool = error.kind == "RuntimeError"
        is_of_no_items = error.kind in ("ValueError", "ZeroDivisionError", "IndexError")
        if self.has_made_up_a_text and error.kind != "TypeError":
            return True
        return (is_of_no_items and self._has_said_no) or (is_of_a_tool and self._has_run)

    def count_call(self) -> None:
        pass

    def show(self, printed: str) -> None:
        pass

    async def serve(self, call: HostCall) -> Any:
        self._calls += 1
        if call.is_system:
            raise Unhandled
        if self._calls > _MOST_CALLS or call.name == "fail":
            raise _Enough
        first = call.args[0] if call.args else ""
        if helper := self._procedure.helpers.get(call.name):
            self._has_run = self.has_made_up_a_text = True
            return _sample(helper.output.schema) if helper.output else self._text
        if call.name in (READ, LIST):
            return await self._read(call.name, first)
        if call.name in (WRITE, APPEND):
            await self._write(call.name, first, call.args[1])
        elif call.name == ASK:
            return self._judgement(*call.args[2:])
        elif call.name == QUESTION:
            self.has_made_up_a_text = True
            return self._text
        elif call.name == BASH:
            self._has_run = self.has_made_up_a_text = True
            self.commands[first] += 1
            if not self._next_answer():
                raise Raise("RuntimeError", f"`{BASH}` failed: 3\n[exit status 1]")
            return self._text
        elif call.name not in self._procedure.tools:
            raise Raise("NameError", f"name '{call.name}' is not defined")
        return ""

    def _next_answer(self) -> bool:
        answer = next(self._answers)
        self._has_said_no |= not answer
        return answer

    def _judgement(self, kind: object = None) -> Any:
        if isinstance(kind, list) and kind:
            self._has_said_no = True
            return kind[0 if self._next_answer() else -1]
        self.has_made_up_a_text |= kind is None
        return self._text if kind is None else self._next_answer()

    async def _read(self, tool: str, path: str) -> str:
        if tool not in self._procedure.tools:
            raise Raise("NameError", f"name '{tool}' is not defined")
        self._unread.discard(path)
        text = self._files[path] if path in self._files else await self._look(tool, path)
        if text is None:
            raise Raise("RuntimeError", f"No such file: {path}")
        return text

    async def _write(self, tool: str, path: str, text: str) -> None:
        if tool == APPEND:
            old = self._files[path] if path in self._files else await self._look(READ, path)
            text = (old or "") + text
        is_fresh = path in self._unread and path in self._procedure.modes
        if is_fresh and not text.startswith(self._files[path]):
            self.fault = f"it overwrites what it has just written to {path}"
        self._files[path] = text
        self._unread.add(path)


def _sample(schema: Any) -> Any:
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"properties": dict(fields)}:
            return {key: _sample(each) for key, each in fields.items()}
        case {"type": str(kind)}:
            return _SAMPLES.get(kind, {})
    return "3"

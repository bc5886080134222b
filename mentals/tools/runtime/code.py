"""This module runs code instructions.

Values reach the code on stdin and in environment variables. They are never pasted into its text.
"""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from mentals.base.documents import INPUT_MEGABYTES, MEGABYTE
from mentals.base.text import as_text, well_formed
from mentals.config.load import Config
from mentals.config.secrets import map_strings
from mentals.core.ports import Outcome
from mentals.lang.instruction import Code, Instruction, variable_in_code
from mentals.lang.program import Program
from mentals.tools.calling import ToolError, masked, outcome_of
from mentals.tools.runtime import packages
from mentals.tools.runtime.processes import Processes, describe_exit

LONGEST_VALUE = 100_000  # bytes; Linux takes 128 KiB for one variable
_ROOM_FOR_UNNAMED = 200_000  # bytes for all the variables that the code does not mention
_OVERHEAD = 100  # bytes that each variable counts for beyond its text
_VARIABLE = "VAR_"
_FIELD = "ARG_"
_SUFFIXES = {"bash": "sh", "python": "py"}
_VERSION = "import sys; print(*sys.version_info[:3], sep='.')"


class CodeRunner:
    """Runs each code instruction as a script, in a process of its own."""

    def __init__(self, processes: Processes, config: Config, program: Program) -> None:
        self._processes = processes
        self._config = config
        self._program = program
        if any(code.language == "python" for code in program.code()):
            self._interpreter = packages.find_interpreter(config.python.interpreter)
        self._seconds = config.limits.tool_timeout

    async def run(
        self, instruction: Instruction, input: str | None, values: Mapping[str, str], whole: bool
    ) -> Outcome:
        """Run the code. With `whole`, the output of a success is neither cut nor masked.

        Any other output is masked here, while a secret that a cut has split can still be
        recognised.
        """
        secrets = self._config.secrets
        outcome = await outcome_of(self._run(instruction, input or "", values, whole), None)
        if whole and not outcome.failed:
            return replace(outcome, stderr=secrets.clean(outcome.stderr))
        return masked(outcome, secrets)

    async def _run(
        self, instruction: Instruction, input: str, values: Mapping[str, str], whole: bool
    ) -> Outcome:
        code = instruction.body
        assert isinstance(code, Code)
        variables = _environment(code, input, values)
        variables["AGENT_DIR"] = self._program.folder_of(instruction)
        program = "bash" if code.language == "bash" else await self._python(code, variables)
        with (
            tempfile.TemporaryDirectory(dir=self._processes.scratch()) as private,
            tempfile.TemporaryFile(dir=private) as stdin,
        ):
            # No module has a dash in its name, so the script hides none.
            script = Path(private, f"the-code.{_SUFFIXES[code.language]}")
            script.write_bytes(code.text.encode())
            stdin.write(input.encode())
            stdin.seek(0)
            most = INPUT_MEGABYTES * MEGABYTE if whole else None
            child = await self._processes.spawn([program, str(script)], stdin, variables, most)
            status = await self._processes.wait(child, self._seconds)
        if status == 0:
            outcome = child.output.take_apart()
        else:
            printed = child.output.take()
            text = "\n".join([*printed.sections, describe_exit(status, self._seconds)])
            outcome = printed.outcome(text, failed=True)
        if child.output.stdout.has_overflowed:
            raise ToolError(f"it printed more than the limit of {INPUT_MEGABYTES} MB")
        return map_strings(outcome, lambda text: text.replace(str(script), instruction.name))

    async def _python(self, code: Code, variables: dict[str, str | None]) -> str:
        """Return the interpreter, and add the script's dependencies to its path in `variables`."""
        interpreter = self._interpreter
        if code.python:
            from packaging.specifiers import SpecifierSet

            status, output = await self._processes.run([interpreter, "-c", _VERSION], self._seconds)
            if status != 0 or output.stdout not in SpecifierSet(code.python):
                raise ToolError(
                    f"it needs Python {code.python}, and this is {' '.join(output.sections)}; "
                    "name another with `interpreter` under [python]"
                )
        variables["PYTHONUTF8"], variables["PYTHONIOENCODING"] = "1", "utf-8"
        if names := packages.requirements(code.dependencies):
            folder = await packages.install(names, interpreter, self._processes, self._seconds)
            variables["PYTHONPATH"] = self._processes.python_path(folder)
        return interpreter


def _environment(code: Code, input: str, values: Mapping[str, str]) -> dict[str, str | None]:
    """Return the code's environment variables. Those of an outer run are None, so unset."""
    variables: dict[str, str | None] = {
        name: None for name in os.environ if name.startswith((_VARIABLE, _FIELD))
    }
    named = set(re.findall(r"[\w\x80-\U0010ffff]+", code.text))
    offered = {
        variable_in_code(key, prefix): given[key]
        for prefix, given in ((_VARIABLE, values), (_FIELD, _fields(input)))
        for key in sorted(given, key=lambda key: variable_in_code(key, "") == key)  # it wins a tie
    }
    room = _ROOM_FOR_UNNAMED
    for name, value in offered.items():
        size = len(f"{name}={value}".encode()) + _OVERHEAD
        if "\0" in value or size > LONGEST_VALUE + _OVERHEAD:
            if name in named:
                raise ToolError(
                    f"{name} cannot hold a NUL character or more than {LONGEST_VALUE:,} bytes; "
                    "such a value must come on stdin, or in a file"
                )
        elif name in named or (room := room - size) >= 0:
            variables[os.fsdecode(name.encode())] = os.fsdecode(value.encode())  # in any locale
    return variables


def _fields(input: str) -> dict[str, str]:
    """Return the fields of an input that is a JSON object."""
    with suppress(ValueError, RecursionError):
        if input.lstrip().startswith("{"):
            fields = json.loads(input, strict=False).items()
            return {well_formed(k): well_formed(as_text(v)) for k, v in fields if v is not None}
    return {}

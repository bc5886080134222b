"""This tool runs Python in a kernel, whose variables last from one call to the next."""

import asyncio
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mentals.base.text import EXIT_STATUS
from mentals.base.waiting import ProcessDied
from mentals.core.ports import Outcome
from mentals.tools.approvals import with_program
from mentals.tools.calling import ToolError, is_for_flow
from mentals.tools.family import Family
from mentals.tools.runtime import packages

if TYPE_CHECKING:
    from mentals.tools.runtime.kernel import Cell, Kernel

INTERRUPT_SECONDS = 3
_RESTART = "it is restarted, and its variables are gone"
_HAS_KERNEL = "import importlib.util as u, sys; sys.exit(not u.find_spec('ipykernel'))"


class Python(Family):
    """Starts the kernel at the first script, and replaces it when it dies or hangs."""

    has_timeout = False  # the script is interrupted instead, so that the variables are kept

    def __post_init__(self) -> None:
        self._seconds = self.config.limits.tool_timeout
        self._interpreter = packages.find_interpreter(self.config.python.interpreter)
        self._kernel: Kernel | None = None
        self._installed: list[Path] = []

    def preview_execute_python_script(self, arguments: Mapping[str, str]) -> str:
        preview = arguments["script"]
        if dependencies := arguments.get("dependencies"):
            preview += f"\n[dependencies]\n{dependencies}"
        return with_program(preview, self.config.checkout_program(None))

    async def execute_python_script(
        self, script: str, dependencies: str | list[str] = ""
    ) -> Outcome:
        if names := packages.requirements(dependencies):
            folder = await self._install(names)
            self._installed = [folder, *(each for each in self._installed if each != folder)]
        remarks = []
        if self._kernel and self._kernel.child.process.returncode is not None:
            await self.close()
            remarks.append(f"[the kernel died after the last script; {_RESTART}]")
        kernel = self._kernel or await self._start()
        if self._installed:
            kernel.send(_first_on_path(self._installed), silent=True)
        kernel.child.output.stdout.set_limit(self.output_limit)
        cell = kernel.send(script)
        problem = await self._wait(kernel, cell)
        errors, ending = ("", f"[{problem}]") if problem else _errors(cell)
        if is_for_flow() and not (errors or ending):
            return kernel.child.output.take_apart(cell.value)
        output = kernel.child.output.take(cell.value, errors)
        text = "\n".join(filter(None, [*remarks, *output.sections, ending]))
        return output.outcome(text or "[it printed nothing]", failed=bool(errors or ending))

    async def _wait(self, kernel: "Kernel", cell: "Cell") -> str:
        """Wait for the cell. Return what went wrong with the kernel, or an empty string."""
        timed_out = f"timed out after {self._seconds:g} s"
        try:
            try:
                await asyncio.wait_for(kernel.finish(cell), self._seconds)
                return ""
            except TimeoutError:
                kernel.child.interrupt()
                await asyncio.wait_for(kernel.finish(cell), INTERRUPT_SECONDS)
                return f"{timed_out}, and was interrupted; variables are kept"
        except TimeoutError:
            problem = f"{timed_out}, and the kernel is stuck"
        except (ProcessDied, ProcessLookupError):
            problem = f"the kernel died with status {kernel.child.process.returncode}"
        await self.close()
        return f"{problem}; {_RESTART}"

    async def _start(self) -> "Kernel":
        from mentals.tools.runtime.kernel import Kernel

        variables = {}
        if self._interpreter != sys.executable:
            probe = [self._interpreter, "-c", _HAS_KERNEL]
            if (await self.processes.run(probe, self._seconds))[0] != 0:
                folder = await self._install(["ipykernel"])
                variables["PYTHONPATH"] = self.processes.python_path(folder)
        self._kernel = kernel = await Kernel.launch(self._interpreter, variables, self.processes)
        try:
            await kernel.set_up()
        except (ProcessDied, TimeoutError):
            await self.close()
            printed = kernel.child.output.take().sections
            raise ToolError("\n".join(["the Python kernel did not start", *printed])) from None
        return kernel

    async def _install(self, names: list[str]) -> Path:
        return await packages.install(names, self._interpreter, self.processes, self._seconds)

    async def close(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel is not None:
            await kernel.close()


def _first_on_path(folders: list[Path]) -> str:
    """Return code that puts the folders first on `sys.path`, and defines no variable."""
    paths = [str(folder) for folder in folders]
    code = f"import sys; sys.path[:] = {paths!r} + [p for p in sys.path if p not in {paths!r}]"
    return f"exec({code!r}, {{}})"


def _errors(cell: "Cell") -> tuple[str, str]:
    """Return what a script would have written to stderr, and a closing remark."""
    if cell.error == "SystemExit":
        if cell.error_value in ("", "0", "None", "False"):
            return "", ""
        numeric = cell.error_value.lstrip("-").isdigit()
        return ("", EXIT_STATUS.format(cell.error_value)) if numeric else (cell.error_value, "")
    remarks = {
        "ModuleNotFoundError": "[name the packages that it needs in `dependencies`]",
        "StdinNotImplementedError": "[a script has no stdin to read]",
    }
    return cell.traceback, remarks.get(cell.error, "")

"""Running Python in a kernel that lasts for the run, and is replaced when it dies or sticks."""

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from mentals.base.text import EXIT_STATUS
from mentals.base.waiting import ProcessDied
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError
from mentals.tools.runtime import packages
from mentals.tools.runtime.processes import Processes

if TYPE_CHECKING:
    from mentals.tools.runtime.kernel import Cell, Kernel

INTERRUPT_SECONDS = 3
_RESTART = "it is restarted, and its variables are gone"
_HAS_KERNEL = "import importlib.util as u, sys; sys.exit(not u.find_spec('ipykernel'))"


class Python:
    def __init__(self, processes: Processes, interpreter: str | None, seconds: float) -> None:
        self._processes = processes
        self._seconds = seconds
        self._interpreter = packages.located(interpreter)
        self._kernel: Kernel | None = None
        self._installed: list[Path] = []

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
        cell = kernel.send(script)
        trouble = await self._wait(kernel, cell)
        errors, ending = ("", f"[{trouble}]") if trouble else _errors(cell)
        output = kernel.child.output.take(cell.value, errors)
        text = (
            "\n".join(filter(None, [*remarks, *output.sections, ending])) or "[it printed nothing]"
        )
        return output.outcome(text, failed=bool(errors or ending))

    async def _wait(self, kernel: "Kernel", cell: "Cell") -> str:
        """What went wrong with the kernel, if anything."""
        late = f"timed out after {self._seconds:g} s"
        try:
            try:
                await asyncio.wait_for(kernel.finish(cell), self._seconds)
                return ""
            except TimeoutError:
                kernel.child.interrupt()
                await asyncio.wait_for(kernel.finish(cell), INTERRUPT_SECONDS)
                return f"{late}, and was interrupted; variables are kept"
        except TimeoutError:
            trouble = f"{late}, and the kernel is stuck"
        except (ProcessDied, ProcessLookupError):
            trouble = f"the kernel died with status {kernel.child.process.returncode}"
        await self.close()
        return f"{trouble}; {_RESTART}"

    async def _start(self) -> "Kernel":
        from mentals.tools.runtime.kernel import Kernel

        variables = {}
        if self._interpreter != sys.executable:
            probe = [self._interpreter, "-c", _HAS_KERNEL]
            if (await self._processes.run(probe, self._seconds))[0] != 0:
                folder = await self._install(["ipykernel"])
                variables["PYTHONPATH"] = self._processes.python_path(folder)
        self._kernel = kernel = await Kernel.launch(self._interpreter, variables, self._processes)
        try:
            await kernel.set_up()
        except (ProcessDied, TimeoutError):
            await self.close()
            output = kernel.child.output.take()
            raise ToolError(
                "\n".join(["the Python kernel did not start", *output.sections])
            ) from None
        return kernel

    async def _install(self, names: list[str]) -> Path:
        return await packages.install(names, self._interpreter, self._processes, self._seconds)

    async def close(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel is not None:
            await kernel.close()


def _first_on_path(folders: list[Path]) -> str:
    paths = [str(folder) for folder in folders]
    code = f"import sys; sys.path[:] = {paths!r} + [p for p in sys.path if p not in {paths!r}]"
    return f"exec({code!r}, {{}})"


def _errors(cell: "Cell") -> tuple[str, str]:
    """What a script would have written to stderr, and a closing remark."""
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

"""Running a command in bash."""

import tempfile

from msgspec.structs import replace

from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError
from mentals.tools.runtime.processes import Processes, ending_of

# The command comes on stdin, since an argument holds only 128 KiB, and then stdin is closed.
_RUN_STDIN = 'IFS= read -r -d "" _command; exec </dev/null; eval "unset _command; $_command"'


class Shell:
    def __init__(self, processes: Processes, seconds: float) -> None:
        self._processes = processes
        self._seconds = seconds

    async def execute_bash_command(self, command: str) -> Outcome:
        if "\0" in command:
            raise ToolError("a command cannot hold a NUL character")
        with tempfile.TemporaryFile(dir=self._processes.scratch()) as script:
            script.write(command.encode())
            script.seek(0)
            bash = ["bash", "-c", _RUN_STDIN]
            status, output = await self._processes.run(bash, self._seconds, script)
        text = "\n".join([*output.sections, ending_of(status, self._seconds)])
        return replace(output.outcome(text, failed=status != 0), exit_status=status)

"""This tool runs a command in bash."""

import tempfile
from collections.abc import Mapping

from msgspec.structs import replace

from mentals.config.sources import strongest
from mentals.core.ports import Outcome
from mentals.tools.calling import ToolError, is_for_flow
from mentals.tools.family import Family
from mentals.tools.runtime.processes import describe_exit

_LONGEST = 3600  # seconds
# The command comes on stdin, since an argument holds only 128 KiB, and then stdin is closed.
_RUN_STDIN = 'IFS= read -r -d "" _command; exec </dev/null; eval "unset _command; $_command"'


class Shell(Family):
    """Runs each command in a new shell."""

    has_timeout = False  # the command is killed instead, so that its output is kept

    def preview_execute_bash_command(self, arguments: Mapping[str, str]) -> str:
        return arguments["command"]

    async def execute_bash_command(self, command: str, timeout: float | None = None) -> Outcome:
        if "\0" in command:
            raise ToolError("a command cannot hold a NUL character")
        seconds = self._seconds(timeout)
        with tempfile.TemporaryFile(dir=self.processes.scratch()) as script:
            script.write(command.encode())
            script.seek(0)
            whole_up_to = self.output_limit if is_for_flow() else None
            child = await self.processes.spawn(
                ["bash", "-c", _RUN_STDIN], script, None, whole_up_to
            )
            status = await self.processes.wait(child, seconds)
        if is_for_flow() and (status == 0 or child.output.stdout.has_overflowed):
            return child.output.take_apart()
        output = child.output.take()
        text = "\n".join([*output.sections, describe_exit(status, seconds)])
        return replace(output.outcome(text, failed=status != 0), exit_status=status)

    def _seconds(self, wanted: float | None) -> float:
        """A call may ask for more than the default, and never for more than the user has set."""
        usual = self.config.limits.tool_timeout
        if wanted is None or not wanted > 0:
            return usual
        return min(wanted, usual if strongest(self.config.sources, "tool_timeout") else _LONGEST)

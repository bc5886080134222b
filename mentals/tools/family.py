"""A family is a class whose methods are native tools, such as those for files or for the web.

A tool is a table in native_tools.toml, and a method of the same name in the family that the table
names. With `name = "count_lines"` and `family = "lines.Lines"`, builtin/lines.py would hold:

    class Lines(Family):
        async def count_lines(self, file_path: str) -> Outcome:
            with self.disk.open(self.disk.file(file_path)) as file:
                return Outcome(str(len(file.readlines())))

A model's arguments are converted to the annotated types. A tool fails by raising ToolError.
A flow needs the bare result, so leave out any words for a model where `is_for_flow()` is true.

A person who must approve a call is shown its arguments as JSON. To show something else, add a
method `preview_count_lines`, which gets a mapping of the arguments as text and returns a string.
If that raises ToolError, OSError or ValueError, the JSON is shown after all.
"""

from dataclasses import dataclass
from typing import ClassVar

from mentals.config.load import Config
from mentals.core.reads import ReadLog
from mentals.memory.service import MemoryService
from mentals.tools.calling import result_limit
from mentals.tools.filesystem.disk import Disk
from mentals.tools.questions import AskPerson
from mentals.tools.runtime.processes import Processes


@dataclass
class Family:
    """The base of every family. A run imports and creates only those that its agent can call."""

    config: Config
    model_limit: int  # characters in one result for a model
    disk: Disk  # files and processes are reached through these two, so that a sandbox holds
    processes: Processes
    memory_service: MemoryService
    reads: ReadLog
    ask: AskPerson | None

    has_timeout: ClassVar[bool] = True  # a call is cancelled after `tool_timeout` seconds

    @property
    def output_limit(self) -> int:
        """Return how many characters the result of the present call may have."""
        return result_limit(self.model_limit)

    def __post_init__(self) -> None:
        """Set up the family's own state. Raise UsageError if its tools cannot work here."""

    async def close(self) -> None:
        """Release what the family holds, at the end of the run."""

"""This module creates a family of file tools outside a run."""

from pathlib import Path

from mentals.core.reads import ReadLog
from mentals.tools.filesystem.disk import Disk


def file_tools(family, output_limit=30_000):
    unused = dict.fromkeys(["config", "processes", "memory_service", "ask"])
    return family(disk=Disk(Path()), model_limit=output_limit, reads=ReadLog(), **unused)

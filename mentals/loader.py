"""Read an agent's file and hand its text to the language."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from mentals.documents import LEGACY_ENCODING, read_document
from mentals.lang.diagnostics import Position, Report
from mentals.lang.parse import parse
from mentals.lang.program import Program
from mentals.lang.resolve import resolve
from mentals.signatures import native_signatures

AGENT_MEGABYTES = 5


def load_program(
    path: Path, extra_tools: Iterable[str] = (), taken_flags: Container[str] = ()
) -> Program:
    """Raises SourceError with every fault of the file, or UsageError if it cannot be read."""
    document = read_document(path, AGENT_MEGABYTES)
    report = Report(str(path), document.text)
    if document.encoding == LEGACY_ENCODING:
        report.warn(
            Position(report.file, 1, 1),
            "the file is not UTF-8, and was read as Windows-1252",
            "save it as UTF-8",
        )
    return _program(report, extra_tools, taken_flags)


def program_from(file: str, sources: Mapping[str, str], extra_tools: Iterable[str]) -> Program:
    """From the `sources` of an earlier program. No file is read."""
    return _program(Report(file, sources[file]), extra_tools, ())


def _program(report: Report, extra_tools: Iterable[str], taken_flags: Container[str]) -> Program:
    tools = [*native_signatures(), *extra_tools]
    syntax = parse(report.text, tools, report)
    for name, _, position in syntax.variables.values():
        if (flag := "--" + name.replace("_", "-")) in taken_flags:
            message = f"the variable `{name}` clashes with the built-in option {flag}"
            report.warn(position, message, f"rename it, or set it with --var {name}=VALUE")
    return resolve(syntax, tools, report)

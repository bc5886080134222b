"""`mentals check` shows what is wrong with an agent's source, and what the agent can reach."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from mentals.base.errors import UsageError
from mentals.cli.agent import load_agent
from mentals.cli.options import PATH, command, json_option
from mentals.cli.render.report import show_diagnostics, show_error
from mentals.cli.terminal.streams import write_stdout
from mentals.lang.diagnostics import Diagnostic, SourceError
from mentals.lang.graph import mermaid


@command(json_option("With --permissions: one JSON object for each file."))
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...")
@click.option("--graph", is_flag=True, help="Print the call graph as Mermaid.")
@click.option("--permissions", is_flag=True, help="List what the agent can reach, and why.")
@click.option("--libraries", is_flag=True, help="Accept a file that has no root.")
@click.option("--strict", is_flag=True, help="Exit 2 on a warning too.")
@click.option("--format", type=click.Choice(["github"]), help="Also print annotations.")
def check(
    files: Sequence[str],
    graph: bool,
    permissions: bool,
    libraries: bool,
    strict: bool,
    format: str | None,
    as_json: bool,
) -> int:
    """Show source errors and warnings. No model is asked."""
    if as_json and (graph or format or not permissions):
        raise UsageError("--json goes with --permissions alone")
    if libraries and permissions:
        raise UsageError("--permissions starts from root, and so does not go with --libraries")
    status = 0
    for file in files:
        try:
            program = load_agent(Path(file), needs_root=not libraries, is_library=libraries)
        except UsageError as error:
            show_error(error)
            status = error.exit_code
            if as_json:
                write_stdout(json.dumps({"file": file, "error": str(error)}))
            elif format and isinstance(error, SourceError):
                _annotate(error.diagnostics)
            elif format:
                write_stdout(f"::error::{_escaped(error.message)}")
            continue
        show_diagnostics(program.warnings)
        if strict and program.warnings:
            status = UsageError.exit_code
        if format:
            _annotate(program.warnings)
        if graph:
            write_stdout(mermaid(program))
        if permissions:
            from mentals.cli.render.permissions import show_permissions

            show_permissions(program, as_json)
    return status


def _annotate(diagnostics: Iterable[Diagnostic]) -> None:
    """Print diagnostics as workflow commands of GitHub Actions."""
    for each in diagnostics:
        at = each.position
        file = _escaped(at.file).replace(":", "%3A").replace(",", "%2C")
        text = _escaped("\n".join(filter(None, [each.message, each.hint])))
        write_stdout(f"::{each.severity} file={file},line={at.line},col={at.column}::{text}")


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

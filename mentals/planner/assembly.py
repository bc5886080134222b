"""This module turns a script into a flow that stands alone, with the library before it."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from mentals.flows.commands import BASH, with_quoted_commands
from mentals.lang.flow import calls_of, names_in, parse_python
from mentals.lang.instruction import INPUT
from mentals.planner.edits import always_replaced, edited_files, replaced_everywhere
from mentals.planner.procedure import EDIT, Procedure
from mentals.planner.rewriting import rewritten

# The modules of the library, each after those that it needs.
_MODULES = (
    *("units", "dates", "numbers", "texts", "comparisons"),
    *("tables", "parsing", "formats", "files", "editing", "actions"),
)
# A script has no imports, and the model counts on these names.
_IMPORTS = {
    "math": "import math",
    "Counter": "from collections import Counter",
    "defaultdict": "from collections import defaultdict",
}


@cache
def _library() -> dict[str, ast.stmt]:
    """Return the statement that defines each name of the library."""
    statements = {name: ast.parse(line).body[0] for name, line in _IMPORTS.items()}
    for module in _MODULES:
        for each in ast.parse((Path(__file__).parent / f"library/{module}.py").read_bytes()).body:
            match each:
                case (
                    ast.FunctionDef(name)
                    | ast.ClassDef(name)
                    | ast.Assign([ast.Name(name)])
                    | ast.AnnAssign(ast.Name(name))
                    | ast.Import([ast.alias(name)])
                ):
                    statements[name] = each
    return statements


def _library_for(code: str) -> str:
    """Return only the definitions that the code needs, since the journal holds each flow."""
    library = _library()
    needed: set[str] = set()
    unread: list[ast.AST] = [parse_python(code)]
    while unread:
        names = names_in(unread.pop())
        unread += [library[name] for name in names & library.keys() - needed]
        needed |= names
    definitions = [each for name, each in library.items() if name in needed]
    return f"from typing import Any\n{ast.unparse(ast.Module(definitions, []))}"


def assemble(script: str, procedure: Procedure) -> str:
    """Return the code of the flow. Raises SyntaxError or UnsafeCommand."""
    if "run" not in procedure.helpers:
        script = re.sub(r"(?<![\w.\"'])run\((?=f?[\"'])", f"{BASH}(", script)
    tree = parse_python(with_quoted_commands(script, ""))
    edited = edited_files(procedure) if any(calls_of(tree, EDIT)) else []
    body = ast.unparse(rewritten(tree, procedure))
    settings = "".join(f"{line}\n" for line in _settings(procedure, edited))
    end = f"plan_finish(None, {always_replaced(procedure)!r})"
    head = _library_for(f"{settings}{body}\n{end}") + f"\n{settings}"
    return f"{head}{body}\n{end}"


def _settings(procedure: Procedure, edited: list[str]) -> Iterator[str]:
    for it in procedure.sources:
        if it.suffix is not None:
            yield f"plan_folders[{it.path!r}] = {it.suffix!r}"
        if it.path:
            yield f"plan_layouts[{it.path!r}] = {tuple(it.layout)!r}"
        else:
            yield f"{INPUT} = plan_parse({INPUT}, *{tuple(it.layout)!r})"
        # The file that the input names may lead to others like it in its folder.
        if it.expression == f"load({INPUT})" and it.layout.kind == "pairs":
            siblings = str(PurePosixPath(it.path).with_stem("NAME"))
            yield f"plan_layouts[{siblings!r}] = {tuple(it.layout)!r}"
    yield f"plan_tools.extend({sorted(procedure.tools)!r})"
    if EDIT in procedure.tools:
        yield f"plan_replaced_everywhere.extend({replaced_everywhere(procedure)!r})"
    yield f"plan_headers.update({procedure.headers!r})"
    yield f"plan_to_replace.extend({[it for it in procedure.replaced if it not in edited]!r})"

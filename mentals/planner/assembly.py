"""This module turns a script into a flow that stands alone, with the library before it."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mentals.flows.commands import BASH, with_quoted_commands
from mentals.lang.flow import parse_python
from mentals.lang.instruction import INPUT
from mentals.planner.procedure import Procedure
from mentals.planner.rewriting import rewritten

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
    for module in ("units", "values", "parsing", "actions"):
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
        names = {node.id for node in ast.walk(unread.pop()) if isinstance(node, ast.Name)}
        unread += [library[name] for name in names & library.keys() - needed]
        needed |= names
    definitions = [each for name, each in library.items() if name in needed]
    return f"from typing import Any\n{ast.unparse(ast.Module(definitions, []))}"


def assemble(script: str, procedure: Procedure) -> str:
    """Return the code of the flow. Raises SyntaxError or UnsafeCommand."""
    if "run" not in procedure.helpers:
        script = re.sub(r"(?<![\w.\"'])run\((?=f?[\"'])", f"{BASH}(", script)
    tree = parse_python(with_quoted_commands(script, ""))
    body = ast.unparse(rewritten(tree, procedure))
    settings = "".join(f"{line}\n" for line in _settings(procedure))
    end = f"plan_finish(None, {procedure.always_replaced!r})"
    head = _library_for(f"{settings}{body}\n{end}") + f"\n{settings}"
    return f"{head}{body}\n{end}"


def _settings(procedure: Procedure) -> Iterator[str]:
    for it in procedure.sources:
        if it.suffix is not None:
            yield f"plan_folders[{it.path!r}] = {it.suffix!r}"
        if it.path:
            yield f"plan_layouts[{it.path!r}] = {tuple(it.layout)!r}"
        else:
            yield f"{INPUT} = plan_parse({INPUT}, *{tuple(it.layout)!r})"
    yield f"plan_headers.update({procedure.headers!r})"
    yield f"plan_to_replace.extend({procedure.replaced!r})"

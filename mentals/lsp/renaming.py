"""Find every place that must change when an instruction or a variable is renamed."""

import ast
import os
import re
from collections.abc import Iterable, Iterator

from mentals.base.errors import UsageError
from mentals.lang.diagnostics import Position
from mentals.lang.flow import BUILT_IN_NAMES, VARIABLES, bound_names, parse_python, python_name
from mentals.lang.instruction import INPUT, ROOT, Flow, variable_in_code
from mentals.lang.names import fold, is_name
from mentals.lang.program import Variable
from mentals.lang.sources import MAIN, as_import
from mentals.lsp.documents import Document
from mentals.lsp.symbols import Named, Symbol

Edits = dict[Position, str]


def rename(
    document: Document, symbol: Symbol | None, new: str, others: Iterable[Document]
) -> Edits:
    """`others` are the files that may import this one. Raises UsageError."""
    if not is_name(new):
        raise UsageError("a name is one word of letters, digits, `_` and `-`")
    _require_no_errors(document)
    if isinstance(symbol, Variable):
        if _is_a_slot(document, new) or fold(new) in document.scope.code:
            raise UsageError(f"`{{{{{new}}}}}` means something else in {document.path} already")
        return dict(_variable_edits(document, symbol, new))
    if not isinstance(symbol, Named):
        raise UsageError("only an instruction or a variable can be renamed")
    if symbol.key.file != MAIN:
        raise UsageError("rename it in the file that defines it, or import it `as` another name")
    if ROOT in (symbol.key.name, fold(new)):
        raise UsageError("a run starts at `root`, so that name must stay")
    edits = dict(_name_edits(document, symbol.name, new))
    edits[document.scope.sections[symbol.key.name].position] = new
    for other in others:
        edits |= dict(_import_edits(other, document.path, symbol.name, new))
    return edits


def _is_a_slot(document: Document, name: str) -> bool:
    assert document.analysis.program is not None
    return name == INPUT or name in document.analysis.program.variables_by_file[MAIN]


def _require_no_errors(document: Document) -> None:
    if document.analysis.program is None:
        raise UsageError(f"{document.path} has errors, so not every use can be found")


def _import_edits(other: Document, path: str, old: str, new: str) -> Iterator[tuple[Position, str]]:
    for word, position in other.scope.references():
        wanted, use = as_import(word), other.scope.imported(word)
        if not (wanted and use and use.target and use.target.name == fold(old)):
            continue
        if os.path.realpath(other.path_of(use.target.file)) == os.path.realpath(path):
            column = position.column + len(wanted.path) + 1
            yield position._replace(column=column, width=len(wanted.instruction)), new
            if not wanted.alias:
                _require_no_errors(other)
                yield from _name_edits(other, old, new)


def _name_edits(document: Document, old: str, new: str) -> Iterator[tuple[Position, str]]:
    """In prose, a name counts only in backticks or as an insertion, since it may be any word."""
    scope = document.scope
    is_taken = scope.has(new) or fold(new) in scope.tools or _is_a_slot(document, new)
    if fold(new) != fold(old) and is_taken:
        raise UsageError(f"`{new}` means something else in {document.path} already")
    confirms = (each for section in scope.syntax.sections for each in section.confirms)
    for word, position in (*scope.references(), *confirms):
        if fold(word) == fold(old):
            yield position, new
    name = f"(?i:{re.escape(old)})"
    is_inserted = fold(old) in scope.code and old not in scope.syntax.variables
    yield from _matches(document, rf"(?<=`){name}(?=`)", new, in_code=False)
    if is_inserted:
        yield from _matches(document, rf"(?<=\{{\{{){name}(?=\}}\}})", new)
    for flow, tree in _flows(document, calling=old):
        taken = {*bound_names(tree), *flow.names, *BUILT_IN_NAMES} - {python_name(old)}
        if python_name(new) in taken:
            raise UsageError(f"a flow in {document.path} has its own `{python_name(new)}`")
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id == python_name(old):
                yield _position(document, flow, node, len(node.id)), python_name(new)


def _variable_edits(
    document: Document, variable: Variable, new: str
) -> Iterator[tuple[Position, str]]:
    old, at = re.escape(variable.name), variable.position
    declaration = document.lines[at.line - 1][at.column - 1 :]
    if not declaration.startswith("{{"):
        if not declaration.lstrip("-").startswith(variable.name):
            raise UsageError("rename this variable in the front matter, by hand")
        yield (
            at._replace(
                column=at.column + declaration.index(variable.name), width=len(variable.name)
            ),
            new,
        )
    yield from _matches(document, rf"(?:(?<=\{{\{{)|(?<=\{{\{{/)){old}(?=\}}\}})", new)
    in_script = rf"\b{re.escape(variable_in_code(variable.name))}\b"
    yield from _matches(document, in_script, variable_in_code(new), in_code=True)
    for flow, tree in _flows(document):
        for node in ast.walk(tree):
            match node:
                case ast.Subscript(ast.Name(name), key) | ast.Call(
                    ast.Attribute(ast.Name(name), "get"), [key, *_]
                ):
                    if (
                        name == VARIABLES
                        and isinstance(key, ast.Constant)
                        and key.value == variable.name
                    ):
                        quoted = _position(document, flow, key, len(variable.name))
                        yield quoted._replace(column=quoted.column + 1), new


def _matches(
    document: Document, pattern: str, new: str, in_code: bool | None = None
) -> Iterator[tuple[Position, str]]:
    fenced = {line.number for line in document.scope.syntax.lines if line.fence}
    for number, text in enumerate(document.lines, 1):
        if in_code in (None, number in fenced):
            for match in re.finditer(pattern, text):
                yield Position(document.path, number, match.start() + 1, len(match[0])), new


def _flows(document: Document, calling: str = "") -> Iterator[tuple[Flow, ast.Module]]:
    assert document.analysis.program is not None
    for key, it in document.analysis.program.instructions.items():
        is_caller = not calling or any(fold(use.name) == fold(calling) for use in it.uses)
        if key.file == MAIN and isinstance(it.body, Flow) and not it.is_compiled and is_caller:
            yield it.body, parse_python(it.body.text)


def _position(document: Document, flow: Flow, node: ast.expr, width: int) -> Position:
    """Python counts a column in bytes."""
    before = flow.text.split("\n")[node.lineno - 1].encode()[: node.col_offset].decode()
    return flow.position(document.path, node.lineno, len(before) + 1, width)

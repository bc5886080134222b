"""Find what the word under the cursor stands for, and describe it."""

import re
from typing import NamedTuple

from mentals.base.signatures import native_signatures
from mentals.base.text import shorten
from mentals.lang.diagnostics import Position
from mentals.lang.directives import DIRECTIVES
from mentals.lang.flow import python_name
from mentals.lang.instruction import Key
from mentals.lang.names import fold
from mentals.lang.program import Variable
from mentals.lsp.documents import Document

_WORD = re.compile(r"[\w-]+")
_PYTHON_WORD = re.compile(r"\w+")
_SHOWN_WIDTH = 600


class Named(NamedTuple):
    """An instruction or a skill, under the name that one file has for it."""

    name: str
    key: Key


class Tool(NamedTuple):
    """A native tool."""

    name: str


class DirectiveKey(NamedTuple):
    """The key of a directive."""

    name: str


Symbol = Named | Variable | Tool | DirectiveKey


def symbol_at(document: Document, line: int, offset: int) -> Symbol | None:
    """`line` counts from 1, and `offset` counts that line's characters from 0."""
    scope, text = document.scope, document.lines[line - 1]
    for word, position in scope.references():  # a path is more than one word
        if position.line == line and 0 <= offset - position.column + 1 <= position.width:
            use = scope.imported(word)
            if use and use.target:
                return Named(use.name, use.target)
    is_code = any(each.number == line and each.fence for each in scope.syntax.lines)
    words = (_PYTHON_WORD if is_code else _WORD).finditer(text)
    if (
        match := next((each for each in words if each.start() <= offset <= each.end()), None)
    ) is None:
        return None
    word, before = match[0].lstrip("-"), text[: match.start()]
    if before.strip() == "##" and text[match.end() :].startswith(":") and word in DIRECTIVES:
        return DirectiveKey(word)
    variable = scope.syntax.variables.get(word.removeprefix("VAR_"))
    is_variable = before.endswith(("{{", "{{/", '["', "['")) or word.startswith("VAR_")
    if variable and (is_variable or variable.position.line == line):
        return variable
    for use in scope.names():
        if use.target and (fold(use.name) == fold(word) or python_name(use.name) == word):
            return Named(use.name, use.target)
    return Tool(word) if word in native_signatures() else None


def definition_of(document: Document, symbol: Symbol | None) -> Position | None:
    """The position's file is a path."""
    if isinstance(symbol, Variable):
        return symbol.position
    if not isinstance(symbol, Named):
        return None
    scope, path = document.analysis.scopes.get(symbol.key.file), document.path_of(symbol.key.file)
    if scope is None:  # a skill
        return Position(path, 1, 1, 0)
    return scope.sections[symbol.key.name].position._replace(file=path)


def description_of(document: Document, symbol: Symbol) -> str:
    """Return plain text, so that no editor loads an image that a file names."""
    match symbol:
        case Tool(name):
            tool = native_signatures()[name]
            names = ", ".join(each.name + "?" * (not each.required) for each in tool.parameters)
            return f"{name}({names})\n\n{tool.description}"
        case DirectiveKey(name):
            return f"## {name}: {DIRECTIVES[name].expected}"
        case Variable():
            kind = " | ".join(symbol.choices) or symbol.type
            default = "required" if symbol.is_required else f"default: {symbol.default}"
            return shorten(f"{symbol.name}: {kind}, {default}", _SHOWN_WIDTH)
    scope = document.analysis.scopes.get(symbol.key.file)
    if scope is None:
        return f"the skill {symbol.name}"
    section = scope.sections[symbol.key.name]
    lines = [f"## {key}: {each.written.text}" for key, each in section.directives.items()]
    lines += [f"## use: {', '.join(word for word, _ in section.uses)}"] if section.uses else []
    body = "\n".join(line.text for line in section.body)
    return shorten("\n".join([f"# {symbol.name}", *lines, "", body]), _SHOWN_WIDTH)

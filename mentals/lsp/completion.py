"""Offer the words that can stand at the cursor."""

import re

from mentals.base.signatures import native_signatures
from mentals.config.tables import EFFORTS
from mentals.lang.directives import DIRECTIVES
from mentals.lang.flow import BUILT_IN_NAMES, python_name
from mentals.lang.instruction import INPUT, ROOT
from mentals.lang.names import fold
from mentals.lang.success import KEY
from mentals.lsp.documents import Document

_DIRECTIVE = re.compile(r" {0,3}##\s*(?P<key>\w*)(?P<colon>:)?")
_OPEN_SLOT = re.compile(r"\{\{/?[\w-]*$")
_OPEN_KEY = re.compile(r"""variables(\[|\.get\()["'][\w-]*$""")
_SWITCH = ("true", "false")
_VALUES = {
    "run": ("flow", "bash", "python"),
    "reasoning": EFFORTS,
    "keep_context": _SWITCH,
    "parallel": _SWITCH,
}


def completions(document: Document, line: int, offset: int) -> dict[str, str]:
    """Return each word with a short remark about it."""
    scope, before = document.scope, document.lines[line - 1][:offset]
    section = document.section_at(line)
    variables = dict.fromkeys(scope.syntax.variables, "variable")
    if _OPEN_KEY.search(before):
        return variables
    if _OPEN_SLOT.search(before):
        scripts = (use.name for use in scope.names() if fold(use.name) in scope.code - {ROOT})
        return variables | {INPUT: "the run's input"} | dict.fromkeys(scripts, "insertion")
    if any(each.number == line and each.fence for each in scope.syntax.lines):
        run = section and section.directives.get("run")
        if not (section and run and run.value == "flow"):
            return {}
        names = (use.name if (use := scope.imported(word)) else word for word, _ in section.uses)
        callees = {python_name(name): "callee" for name in names if not name.startswith("mcp:")}
        return callees | dict.fromkeys(BUILT_IN_NAMES, "built into flows")
    directive = _DIRECTIVE.match(before)
    if directive and directive["colon"]:
        return _values(document, directive["key"])
    if directive and directive.end() == len(before):
        keys = {f"{key}: ": row.expected for key, row in DIRECTIVES.items()}
        return keys | {f"{KEY}: ": "a condition on root's answer"}
    return {}


def _values(document: Document, key: str) -> dict[str, str]:
    instructions = dict.fromkeys((use.name for use in document.scope.names()), "instruction")
    if key in ("use", "confirm"):
        return {name: tool.description for name, tool in native_signatures().items()} | instructions
    return instructions if key == "verify" else dict.fromkeys(_VALUES.get(key, ()), "")

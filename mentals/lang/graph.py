"""This module draws the call graph as a Mermaid flowchart."""

import re
from collections import defaultdict

from mentals.lang.instruction import Code, Flow, Instruction, Key, Prose
from mentals.lang.program import Program
from mentals.lang.sources import MAIN


def mermaid(program: Program) -> str:
    """Draw instructions as boxes, code with double sides, tools rounded, and imports in frames.

    The ids are made up, since a name such as `end` is a Mermaid keyword.
    """
    ids: dict[Key | str, str] = {key: f"i{index}" for index, key in enumerate(program.instructions)}
    nodes: dict[str, list[str]] = defaultdict(list)  # by file
    for key, it in program.instructions.items():
        remarks = remarks_on(it)
        box = f'["{it.name} ({remarks})"]' if remarks else f'["{it.name}"]'
        nodes[key.file].append(ids[key] + (f"[{box}]" if isinstance(it.body, Code | Flow) else box))
    edges = []
    for it in program.instructions.values():
        for kind, use in it.named_edges():
            arrow = "-->" if kind == "use" else f"-. {kind} .->"
            target = use.target or use.name
            if target not in ids:
                ids[target] = f"t{len(ids) - len(program.instructions)}"
                nodes[MAIN].append(f'{ids[target]}(["{_escaped(use.name)}"])')
            edges.append(f"{ids[it.key]} {arrow} {ids[target]}")
    lines = nodes.pop(MAIN)
    for index, (file, inner) in enumerate(nodes.items()):
        lines.append(f'subgraph f{index}["{_escaped(file)}"]')
        lines += [f"    {each}" for each in inner]
        lines.append("end")
    return "\n    ".join(["flowchart TD", *lines, *edges])


def remarks_on(it: Instruction) -> str:
    """Return the words that mark an instruction in a graph, such as `bash, typed`."""
    remarks = []
    if isinstance(it.body, Code):
        remarks.append(it.body.language)
    elif it.is_compiled:
        remarks.append("compiled")
    elif not isinstance(it.body, Prose):
        remarks.append("flow" if isinstance(it.body, Flow) else "skill")
    if it.output:
        remarks.append("typed")
    if it.parallel:
        remarks.append("parallel")
    return ", ".join(remarks)


def _escaped(text: str) -> str:
    return re.sub(r"[^\w .:/-]", lambda match: f"#{ord(match[0])};", text)

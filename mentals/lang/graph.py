"""The call graph as a Mermaid flowchart."""

from mentals.lang.program import Key, Program


def mermaid(program: Program) -> str:
    """Instructions are boxes and tools are rounded. Ids are made up: `end` is a Mermaid keyword."""
    ids: dict[Key | str, str] = {key: f"i{index}" for index, key in enumerate(program.instructions)}
    nodes = [f'{ids[key]}["{each.name}"]' for key, each in program.instructions.items()]
    edges = []
    for instruction in program.instructions.values():
        for use in instruction.uses:
            target = use.target or use.name
            if target not in ids:
                ids[target] = f"t{len(ids) - len(program.instructions)}"
                nodes.append(f'{ids[target]}(["{use.name}"])')
            edges.append(f"{ids[instruction.key]} --> {ids[target]}")
    return "\n    ".join(["flowchart TD", *nodes, *edges])

"""This module prints the report of `mentals check --permissions`."""

import json
from collections.abc import Iterator, Sequence

from mentals.cli.render.report import warn
from mentals.cli.terminal.streams import Line, write_report, write_stdout
from mentals.lang.permissions import KINDS, Grant, Link, grants
from mentals.lang.program import Program


def show_permissions(program: Program, as_json: bool) -> None:
    found = list(grants(program))
    by_kind = {kind: [g for g in found if kind in g.kinds + g.implied] for kind in KINDS}
    warnings = []
    if by_kind["read"] and by_kind["network"]:
        reader, sender = by_kind["read"][0].name, by_kind["network"][0].name
        warnings.append(
            f"{program.file} can read private files (`{reader}`) and reach the network "
            f"(`{sender}`), so text that it reads can make it send them away; see --sandbox"
        )
    if as_json:
        kinds = {kind: [_as_json(g, kind) for g in each] for kind, each in by_kind.items() if each}
        write_stdout(json.dumps({"file": program.file, "permissions": kinds, "warnings": warnings}))
    else:
        lines = [line for kind, each in by_kind.items() if each for line in _lines(kind, each)]
        lines = lines or [[("  reaches nothing but its model", "")]]
        write_report([(program.file, "bold")], *lines)
    for warning in warnings:
        warn(warning)


def _lines(kind: str, found: Sequence[Grant]) -> Iterator[Line]:
    yield [(f"  {kind}", "cyan"), (f": {KINDS[kind]}", "")]
    for grant in (each for each in found if kind in each.kinds):
        yield [(f"    {grant.name}", "bold")]
        for link in grant.chain:
            place = f"  {link.position.file}:{link.position.line}"
            yield [(f"      {link.instruction}: {link.edge} {link.name}", ""), (place, "dim")]
    if programs := dict.fromkeys(g.name.partition("/")[0] for g in found if kind not in g.kinds):
        yield [(f"    as any program can: {', '.join(programs)}", "")]


def _as_json(grant: Grant, kind: str) -> dict[str, object]:
    def link(it: Link) -> dict[str, object]:
        place = {"file": it.position.file, "line": it.position.line}
        return {"instruction": it.instruction, "edge": it.edge, "name": it.name, **place}

    chain = list(map(link, grant.chain))
    return {"name": grant.name, "implied": kind not in grant.kinds, "chain": chain}

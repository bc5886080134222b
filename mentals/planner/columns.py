"""This module has the model name the columns of data that has no header.

A small model mixes up the positions in a row, and seldom the names of its fields.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from mentals.core.plans import PlanningAids
from mentals.planner.procedure import Procedure
from mentals.planner.samples import sample_of
from mentals.planner.source import Source
from mentals.planner.writer import continue_script

_MOST_COLUMNS = 6
_NAME_RULE = 'name ::= word (" " word){0,3}\nword ::= [a-z]{2,14}'
_AFTER_THE_NAME = re.compile(r"( (and|or|of|for|in|on|the|that|this|is)\b.*)")


async def name_columns(procedure: Procedure, aids: PlanningAids) -> list[list[str]]:
    """Return the names for each source, which are none unless it has rows without a header."""
    return [await _names_for(each, procedure, aids) for each in procedure.sources]


def with_columns(procedure: Procedure, columns: Sequence[Sequence[str]]) -> Procedure:
    pairs = zip(procedure.sources, columns, strict=True)
    return replace(procedure, sources=[source.with_columns(names) for source, names in pairs])


async def _names_for(source: Source, procedure: Procedure, aids: PlanningAids) -> list[str]:
    """The model gets each value before it gives the name, since it otherwise only guesses."""
    row = source.fullest_row
    if not row or len(row) > _MOST_COLUMNS:
        return []
    start = f"# {source.path or source.variable} has rows like {sample_of(row)}\n"
    leads = [f"{sample_of(cell)} is the " for cell in row]
    phrases = ' ", " '.join(f"{json.dumps(lead, ensure_ascii=False)} name" for lead in leads)
    grammar = f'root ::= "# In this row, " {phrases} "."\n{_NAME_RULE}'
    reply = await continue_script(procedure, aids, (), start, grammar, seed=0)
    said = re.search(", ".join(rf"{re.escape(it)}([a-z ]+)" for it in leads), reply or "")
    names = [_AFTER_THE_NAME.sub("", it).replace(" ", "_") for it in said.groups()] if said else []
    if names and (kinds := source.columns_of_kinds(procedure.text)):
        names[kinds[0]] = "kind"  # the model tends to name it after one of the kinds
    return names if len(set(names)) == len(row) else []

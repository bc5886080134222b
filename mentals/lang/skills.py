"""This module reads an Agent Skill: a SKILL.md file, with a name and a description on top."""

import os
import re

from mentals.base.errors import UsageError
from mentals.base.text import one_line
from mentals.lang.diagnostics import Position
from mentals.lang.front_matter import read_front_matter
from mentals.lang.instruction import Instruction, Key, Skill
from mentals.lang.names import as_name, fold
from mentals.lang.sources import Source

_BLANK_LINES = re.compile(r"\A\s*\n")
_FIRST_PARAGRAPH = re.compile(r"^[^#\s].*(\n.+)*", re.MULTILINE)
_SUMMARY_WIDTH = 300


def read_skill(source: Source) -> Instruction:
    """Turn a skill into an instruction that returns its text, or raise UsageError.

    Its folder stands in for a missing name, and its first paragraph for a missing description.
    """
    fields, end = read_front_matter(source.text)
    texts = {key: field.text for key, field in fields.items()}
    body = _BLANK_LINES.sub("", source.text[end:]).rstrip()
    folder = os.path.basename(os.path.dirname(source.id))
    if not (name := as_name(texts.get("name", "")) or as_name(folder)):
        raise UsageError(
            f"the skill in {source.name} has no name",
            "start it with `name: …`, between two lines of ---",
        )
    paragraph = _FIRST_PARAGRAPH.search(body)
    description = texts.get("description") or one_line(
        paragraph[0] if paragraph else body, _SUMMARY_WIDTH
    )
    if not description:
        raise UsageError(f"the skill in {source.name} is empty")
    return Instruction(
        Key(source.id, fold(name)),
        name,
        Position(source.name, 1, 1),
        body=Skill(body),
        description=(description,),
        described=True,
        input=(),
    )

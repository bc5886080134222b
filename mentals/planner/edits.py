"""This module reads from the prose what a script may change in files that exist."""

import re

from mentals.lang.demands import WRITING, Sentence
from mentals.lang.sentences import FILE, PLACEHOLDER, QUOTATION, outside_quotations, quoted_text
from mentals.planner.paths import LEAVING_ALONE, LEAVING_OUT
from mentals.planner.procedure import EDIT, Procedure

_EDITING = re.compile(r"(?i)\b(replac|chang|edit|renam|updat|swap|correct|set\b)")
_SOME_PLACES = re.compile(
    r"(?i)\b(lines?|rows?|entr(y|ies))( (of|in) \S+)? "
    r"(that|which|where|whose|starting|beginning|ending|containing)\b"
    r"|\b(first|last) (one|time|occurrence|line)|\bonly the (first|last)\b"
)
_END_OF_A_CLAUSE = re.compile(r"[,;(]|\bbut\b(?! not)|(?=\bexcept\b)")


def editing_sentences(procedure: Procedure) -> list[Sentence]:
    """Return the sentences that may be about changing a piece of a file."""
    sentences = procedure.sentences if EDIT in procedure.tools else []
    return [each for each in sentences if _EDITING.search(outside_quotations(each.text))]


def edited_files(procedure: Procedure) -> list[str]:
    return [file for each in editing_sentences(procedure) for file in FILE.findall(each.text)]


def always_replaced(procedure: Procedure) -> list[str]:
    """Return the files that lose their old text even if there is nothing to write."""
    certain = (each for each in procedure.sentences if not each.has_condition)
    files = (demand.target for each in certain for demand in each.demands_to(*WRITING))
    replaced = set(procedure.replaced).difference(edited_files(procedure))
    return [file for file in files if file in replaced and not PLACEHOLDER.search(file)]


def replaced_everywhere(procedure: Procedure) -> list[str]:
    """Return the texts that one edit may replace in several places of a file."""
    if any(_SOME_PLACES.search(each.text) for each in editing_sentences(procedure)):
        return []
    return [quoted_text(each) for each in QUOTATION.finditer(procedure.text)]


def may_edit(path: str, procedure: Procedure) -> bool:
    """Tell whether the prose names a file or its top folder, and spares nothing on the way."""
    *folders, name = path.split("/")
    texts = [each.text for each in procedure.sentences]
    for text in texts:
        mention = _mention(name, text)
        if mention and (LEAVING_ALONE.search(text) or LEAVING_OUT.search(text[: mention.start()])):
            return False
    clauses = [clause for text in texts for clause in _END_OF_A_CLAUSE.split(text)]
    sparing = [it for it in clauses if LEAVING_ALONE.search(it) or LEAVING_OUT.search(it)]
    if any(_mention(folder, clause) for folder in folders[1:] for clause in sparing):
        return False
    others = [it for it in clauses if it not in sparing]
    return any(_mention(each, clause) for each in (name, *folders[:1]) for clause in others)


def _mention(name: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text)

"""This module decides, with no model, whether an instruction is worth planning."""

import re
from collections.abc import Sequence

from mentals.core.plans import PlanTask
from mentals.flows.commands import BASH
from mentals.lang.demands import Sentence, commands_in, read_demands
from mentals.lang.instruction import Skill
from mentals.lang.sentences import FENCED_BLOCK, FILE, outside_quotations
from mentals.planner.paths import SPEAKS_OF_AN_INPUT, paths_read

# The library has functions for these. The result of any other tool has no known layout.
_TOOLS = {
    *("read_file", "list_files", "write_file", "append_file", "send_message", "user_input"),
    *(BASH, "fail"),
}
_FOLDER_TOOLS = {"list_files", "read_file"}
_LONGEST_PROSE, _MOST_SENTENCES = 2000, 20
_MANY_STEPS = 5
# A model that goes step by step loses count in a loop, and gets sums wrong.
_LOOP_OR_SUM = re.compile(
    r"(?i)\b(each|every\w*|any(one|body)|per|until|repeat\w*|retr(y|ies)|times|whenever"
    r"|all (of )?(the|their|its)|(for|to|in) all|loop\w*|iterat\w+|line by line"
    r"|add (them|these|those|the numbers)|multipl(y|ied)|subtract|divide|tally|comes? to"
    r"|maximum|minimum|median|(top|bottom|first|last) \d+|unique|distinct|missing from"
    r"|(go|look|work) through|one by one|in (order|turn)"
    r"|totals?|sums?|add (up|together)|count\w*|average|mean|percent\w*|compare"
    r"|sort\w*|alphabetical\w*|duplicates?|go back|stop (at|after|once|when)|how many|\d+ ?%"
    r"|(high|low|larg|small|cheap|long|short|old|new|lat|earli|bigg|heavi|fast|slow)est"
    r"|the \w{3,}est|skip|apiece"
    r"|least|most|those|the (ones|others|rest)|rows|lines|entries|files|them all|number of"
    r"|tries|goes|attempts|(go|ask) again|at a time|ties|(less|more|fewer|greater) than \d+)\b"
)
_THRESHOLD = re.compile(
    r"(?i)\b((less|more|fewer|greater|higher|lower|larger|smaller|older|longer) than|exceeds?"
    r"|(above|below|under|over) (the|its|their|\W?\d+)|\d or (more|less|fewer|better))\b"
)
_FILTER = re.compile(  # as in "the values above 10"
    r"(?i)\bthe [a-z]{2,}s (in \S+ )?((that|which|who) are )?(above|below|under|over) \W?\d"
)
_COUNT = re.compile(r"\b([KMN]|COUNT|TOTAL|SUM)\b")  # a placeholder, as in "N rows"
_TABLE = re.compile(r"\w\.(csv|tsv|jsonl)\b")
_PATTERN = re.compile(r"(?i)\b(regular expression|regex\w*|pattern)")
_ROLE = re.compile(r"(?i)\byou are (an?|the|my|our)\b")
_LOOKING_BACK = re.compile(
    r"(?i)\b(earlier|previous\w*|so far|remember|last time|before|already|running total|again)\b"
)
# Most of these words are nouns too, as in "each talk", so they count only where a verb stands.
_OPEN_ENDED = re.compile(
    r"(?i)(^|[.,;:!?] |\b(and|then|or|to|please|must|should|you|me|first|now|always) )"
    r"(fix|debug|investigate|research|explore|improve|refactor|implement|discuss|chat|talk"
    r"|brainstorm)\b(?! ?=|[/.-]\w|[,:]| (is|are|must|should|mode|flag|on|off|folder|budget)\b)"
    r"|\b((have|hold|start|continue) (an?|the) conversation|as needed"
    r"|step by step)\b"
)


def is_worth_planning(task: PlanTask) -> bool:
    has_skill = any(isinstance(each.body, Skill) for each in task.helpers.values())
    # An input that the prose does not speak of may be a further instruction.
    is_input_foreseen = task.instruction.input or SPEAKS_OF_AN_INPUT.search(task.text)
    # A plan reads the files that it searches or edits, and its searches are for plain text.
    may_use_others = "read_file" in task.tools and not _PATTERN.search(task.text)
    known = _TOOLS | {"search_files", "edit_file"} if may_use_others else _TOOLS
    if has_skill or not task.tools <= known or (task.input and not is_input_foreseen):
        return False
    if task.has_context and _LOOKING_BACK.search(task.text):
        return False
    return _is_a_procedure(task)


def _is_a_procedure(task: PlanTask) -> bool:
    """Tell whether the prose has fixed steps, and enough of them for a plan to do better."""
    text, tools = FENCED_BLOCK.sub("", task.text), task.tools
    if len(task.text) > _LONGEST_PROSE or "```" in text:
        return False
    sentences = read_demands(text, [use.name for use in task.instruction.uses if use.target])
    if len(sentences) > _MOST_SENTENCES:
        return False
    plain = " ".join(outside_quotations(each.text) for each in sentences)
    plays_a_part = _ROLE.search(plain) and ("user_input" in tools or "read_file" not in tools)
    if _OPEN_ENDED.search(plain) or plays_a_part or (BASH in tools and not commands_in(text)):
        return False
    if not (task.helpers or tools - {"fail"}):  # a tariff or a scale, which turns on a number
        has_number = bool(re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", task.input or ""))
        has_answer = any(each.demands_to("answer", "tell") for each in sentences)
        return has_number and has_answer and len(re.findall(r"\d+", plain)) > 1
    demands = sum(len(each.demands) for each in sentences)
    works_on_a_table = demands > 1 and _TABLE.search(text)
    has_a_loop = works_on_a_table or _LOOP_OR_SUM.search(plain) or _COUNT.search(text)
    is_a_filter = _FILTER.search(plain) and FILE.search(text)
    if (has_a_loop or is_a_filter) and (demands or FILE.search(text) or tools >= _FOLDER_TOOLS):
        return True
    return _has_many_steps(sentences, tools)


def _has_many_steps(sentences: Sequence[Sentence], tools: frozenset[str]) -> bool:
    """Reading counts only beside other steps, since one judgement may rest on several files."""
    demands = [demand for each in sentences for demand in each.demands]
    reads = paths_read(sentences, helpers_have_effects=False)
    files = sum(bool(FILE.fullmatch(each.path)) for each in reads)
    is_exact = any(each.target or each.texts for each in demands)
    conditions = " ".join(outside_quotations(it.text) for it in sentences if it.has_condition)
    if len(demands) > 1 and is_exact and (tools >= _FOLDER_TOOLS or _THRESHOLD.search(conditions)):
        return True
    return len(demands) + (files if len(demands) > 2 else 0) >= _MANY_STEPS

"""A procedure is an instruction as the planner sees it: sentences, functions and data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mentals.core.plans import Look, PlanTask
from mentals.flows.commands import BASH
from mentals.lang.demands import (
    WRITING,
    Action,
    Demand,
    Sentence,
    commands_in,
    may_keep,
    permitted_commands,
    read_demands,
)
from mentals.lang.instruction import INPUT, Instruction, fill
from mentals.lang.output import Output
from mentals.lang.sentences import (
    AN_EXAMPLE,
    FENCED_BLOCK,
    FILE,
    PLACEHOLDER,
    QUOTATION,
    outside_quotations,
)
from mentals.planner.paths import LEAVING_ALONE, LEAVING_OUT
from mentals.planner.source import Source
from mentals.planner.source_finder import find_sources

WRITE, APPEND, SEND, QUESTION = "write_file", "append_file", "send_message", "user_input"
SEARCH, EDIT = "search_files", "edit_file"
_TOOL_FOR: dict[Action, str] = {"send": SEND, "ask": QUESTION, "run": BASH, "fail": "fail"}
_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBERS = {"once": 1, "twice": 2} | {word: number for number, word in enumerate(_WORDS, 1)}
_TRIES = re.compile(
    r"(?i)(?P<retry>\bretry(?:ing)?\b[^.,;]{0,30}?|\bagain,? (?:up to |at most )?)?\b"
    rf"(?:(?P<count>\d{{1,2}}|{'|'.join(_WORDS)})"
    r"(?= (?:more |further )?(?:times?|tr(?:y|ies)|attempts?|runs|go(?:es)?)\b"
    r"| (?P<retries>retries))"
    r"|(?P<alone>once|twice)\b(?! (?:it|the|you|they|all|one)\b))"
    r"(?P<more> more| further| again)?(?P<in_all>[\w ]{0,12} (?:in all|in total|altogether))?"
)
_HEADER = r"(?i:header|heading|title|first line)(?: line| row)?(?: is| of)?:? [\"`“']"
_READING = re.compile(
    r"(?i)\b(read\w*|look|check|open|from|exists?|missing|may|might|has|holds|lists|contains"
    r"|says|example|and so on|etc)\b"
)
_NOT_WRITING = (_READING, AN_EXAMPLE, LEAVING_ALONE)
_RETRYING = re.compile(r"(?i)\b(fail|succe|work|retr|pass)")
_POLLING = re.compile(
    r"(?i)\buntil (it (prints|says|shows|reports)|(it|the \w+) (is|reaches|drops|falls)\b[^.,]*\d)"
)
_ALPHABETICAL = re.compile(r"(?i)\b(alphabetical\w*|A (to|-) ?Z)\b")
_RANKED = re.compile(
    r"(?i)\b((a|de)scending|(sort(ed)?|ordered|ranked)( \w+){0,2} by (?!(file )?name)"
    r"|(?!(manif|requ|inter|gu|t|cont|harv|dig|sugg)est)"
    r"(\w{2,}est|most|least|best|worst)( [\w-]+){0,2} (first|last|at the top)\b|from \w+est to)"
)
_CHOICES = re.compile(r"\bwhether to (\w+(?:, \w+)*,? or (?!not\b)\w+)(?![^.]*\byes\b)")
_ANY_CASE = re.compile(
    r"(?i)\bcase.insensitive|\b(ignor\w+|regardless of|whatever|(sloppy|careless) (about|with))"
    r"( the| their)?( letter| upper (and|or) lower)? (case|capitals|capitali[sz]ation)\b"
    r"|\b(letter case|capitals|capitali[sz]ation) (does ?n.t|do ?n.t|makes? no|varies)"
)
_SUPERLATIVE = re.compile(r"(?i)\b(\w+est|most|least|worst)\b")
_COLUMNS = re.compile(r"(?i)\bheader(?: line| row)?:? (\w+(?:,\w+)+)")


@dataclass(frozen=True)
class Procedure:
    """Holds all that a script is written from."""

    text: str
    sentences: Sequence[Sentence]
    tools: frozenset[str]
    helpers: Mapping[str, Instruction]  # by the names that Python can spell
    output: Output | None
    sources: Sequence[Source] = ()

    def demands_to(self, *actions: Action) -> list[Demand]:
        return [each for sentence in self.sentences for each in sentence.demands_to(*actions)]

    def can(self, action: Action) -> bool:
        """Tell whether the instruction has a tool for the action."""
        if action in WRITING:
            return bool({WRITE, APPEND} & self.tools)
        return action not in _TOOL_FOR or _TOOL_FOR[action] in self.tools

    @cached_property
    def commands(self) -> list[str]:
        quoted = [text for each in self.demands_to("run") for text in each.texts]
        return list(dict.fromkeys([*quoted, *permitted_commands(FENCED_BLOCK.sub("", self.text))]))

    @cached_property
    def modes(self) -> dict[str, Action]:
        """Return for each file that is written whether it is replaced, appended to, or either."""
        modes: dict[str, Action] = {}
        for each in (each for each in self.demands_to(*WRITING) if each.target):
            mode = each.action
            if WRITE not in self.tools:
                mode = "append"
            elif mode == "save" and APPEND not in self.tools:
                is_kept = may_keep(each.target, (it.text for it in self.sentences))
                mode = "save" if is_kept else "replace"
            modes.setdefault(each.target, mode)
        return modes

    def may_write(self, path: str, is_input: bool, has_text: bool) -> bool:
        """Tell whether the prose lets a script write a file, which it may have read before."""
        if any(_fits(path, target) for target in self.modes):
            return True
        has_unnamed_file = any(not each.target for each in self.demands_to(*WRITING))
        if is_input:
            has_a_bare_name = "." not in path and re.search(rf"\bto `?{re.escape(path)}", self.text)
            return has_unnamed_file and bool(has_a_bare_name or not self.modes)
        folder = path.rpartition("/")[0]
        destination = rf"\b(in)?to (the )?((folder|directory) )?\W?{re.escape(folder)}\b(?!\.\w)"
        is_in_a_destination = bool(folder and re.search(destination, self.text))
        is_harmless = not has_text and (is_in_a_destination or not self.modes)
        return has_unnamed_file or path in self.text or is_harmless

    @cached_property
    def choices(self) -> set[str]:
        """Return the replies to a question such as "whether to keep or sell it"."""
        asking = " ".join(each.text for each in self.sentences if each.demands_to("ask"))
        return set(re.findall(r"\w+", " ".join(_CHOICES.findall(asking)))) - {"or"}

    @cached_property
    def ignores_case(self) -> bool:
        return bool(_ANY_CASE.search(self.text))

    @property
    def has_text_to_judge(self) -> bool:
        return any(it.has_free_text or it.layout.kind == "lines" for it in self.sources)

    @cached_property
    def has_open_wording(self) -> bool:
        """Tell whether the prose leaves the words of some message, line or answer to the model."""
        giving = self.demands_to(*WRITING, "send", "answer", "tell")
        return not self.output and not (giving and all(each.texts for each in giving))

    @property
    def replaced(self) -> list[str]:
        return [file for file, mode in self.modes.items() if mode == "replace"]

    @cached_property
    def headers(self) -> dict[str, str]:
        """Return the fixed first line of each file that is replaced, if the prose gives one."""
        unquoted = {
            demand.target: columns[1]
            for sentence in self.sentences
            for demand in sentence.demands_to("replace")
            if (columns := _COLUMNS.search(sentence.text))
        }
        return unquoted | {
            demand.target: text
            for sentence in self.sentences
            for demand in sentence.demands_to("replace")
            for text in demand.texts
            if re.search(rf"{_HEADER}{re.escape(text)}", sentence.text)
            if not PLACEHOLDER.search(text)
        }

    @cached_property
    def fields(self) -> list[str]:
        """Return the names of the fields in the data, and in typed answers."""
        outputs = [self.output, *(each.output for each in self.helpers.values())]
        typed = [key for each in outputs if each for key in re.findall(r'"(\w+)":', each.form)]
        return list(dict.fromkeys([*(key for each in self.sources for key in each.keys), *typed]))

    @cached_property
    def most_tries(self) -> int:
        """Return how often a failing command is run, or 0 unless the prose says so plainly."""
        if not self.can("run") or not _RETRYING.search(self.text) or _POLLING.search(self.text):
            return 0
        found = set()
        for each in _TRIES.finditer(outside_quotations(self.text)):
            word = (each["count"] or each["alone"]).lower()
            number = int(word) if word.isdigit() else _NUMBERS[word]
            is_further = each["retry"] or each["retries"] or each["more"]
            if word not in ("once", "one") or is_further:
                found.add(number + bool(is_further and not each["in_all"]))
        return found.pop() if len(found) == 1 else 0

    def sorts(self, sentence: Sentence) -> bool:
        """Tell whether a sentence wants an order that its data does not have by itself."""
        plain = outside_quotations(sentence.text)
        is_by_file_name = all("stem" in each.keys for each in self.sources if each.path)
        is_alphabetical = _ALPHABETICAL.search(plain) and not (self.sources and is_by_file_name)
        return bool(is_alphabetical or _RANKED.search(plain))

    @cached_property
    def sorts_by_amount(self) -> bool:
        """Tell whether every order that the prose wants is like "highest first"."""
        plain = outside_quotations(self.text)
        orders = [each[0] for each in _RANKED.finditer(plain)]
        is_by_name = _ALPHABETICAL.search(plain) or re.search(r"(?i)\b(ties?|name order)\b", plain)
        return bool(orders) and all(map(_SUPERLATIVE.search, orders)) and not is_by_name

    @cached_property
    def sorts_by_name(self) -> bool:
        plain = outside_quotations(self.text)
        return bool(_ALPHABETICAL.search(plain)) and not _RANKED.search(plain)

    def values_to_test(self, sentence: Sentence) -> list[str]:
        """Return the values of the data by which a sentence leaves some rows out."""
        start = LEAVING_OUT.search(sentence.text)
        clause = re.split("[.;]", sentence.text[start.end() :])[0] if start else ""
        words = re.findall(r"\w{3,}", clause)
        return [word for word in words if any(word in each.cells for each in self.sources)]


async def read_procedure(task: PlanTask, look: Look) -> Procedure:
    """Read the prose, and look at the data that it names."""
    instruction = task.instruction
    text = _with_input_named(task.text)
    prose = FENCED_BLOCK.sub("", text).replace(f"`{INPUT}`", f"the {INPUT}")  # it is no wording
    sentences = read_demands(prose, [use.name for use in instruction.uses if use.target])
    about_input = fill(instruction.input or (), {})
    found = await find_sources(sentences, task.input, about_input, task.helpers, look)
    sentences = [_with_outputs(each, sentences, found) for each in sentences]
    return Procedure(text, sentences, task.tools, task.helpers, instruction.output, found)


def _with_input_named(text: str) -> str:
    """Write `{{input}}` as a placeholder within a quotation or a path, and elsewhere as a name."""
    slot, placeholder = "{{" + INPUT + "}}", "{" + INPUT + "}"
    for pattern in (QUOTATION, FILE):
        text = pattern.sub(lambda it: it[0].replace(slot, placeholder), text)
    return text.replace(slot, f"`{INPUT}`")


def _with_outputs(
    sentence: Sentence, sentences: Sequence[Sentence], sources: Sequence[Source]
) -> Sentence:
    """Take a file that is not there for an output, unless the sentence seems to read it."""
    text = sentence.text
    commands = " ".join(command for each in sentences for command in commands_in(each.text))
    files = [file for file in FILE.findall(text) if file not in commands]
    read = {each.path for each in sources}
    patterns = {PLACEHOLDER.sub("NAME", file) for file in files}
    plain = outside_quotations(text)
    if read & {*files, *patterns} or any(it.search(plain) for it in _NOT_WRITING):
        return sentence
    written = {each.target for it in sentences for each in it.demands}
    added = [Demand("save", file) for file in dict.fromkeys(files) if file not in written]
    return sentence._replace(demands=(*sentence.demands, *added))


def _fits(path: str, pattern: str) -> bool:
    """Tell whether a path is the one that the prose names, such as out/NAME.txt."""
    parts = (re.escape(part).replace(r"\*", ".*") for part in PLACEHOLDER.split(pattern))
    return bool(re.fullmatch(rf"(.*/)?{'.+'.join(parts)}", path))

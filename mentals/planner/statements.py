"""This module says which statements a sentence allows, and which it requires, as GBNF.

A quoted text is fixed but for its placeholders, a file is written in the way that the prose says,
and an action can stand only under a sentence that speaks of it.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mentals.lang.demands import WRITING, Action, Demand, Sentence
from mentals.lang.flow import python_name
from mentals.lang.sentences import PLACEHOLDER, QUOTATION, outside_quotations
from mentals.planner.procedure import SEND, Procedure
from mentals.planner.sources import READ
from mentals.planner.templates import gives, literal, one_of, template

GIVING: tuple[Action, ...] = ("send", "answer", "tell", "append")  # each in its own statement
_ANY_WORDS = "(any-text | value)"
_JUDGE = '"judge(" any-text ", " value ")"'
_CHOOSE = '"choose(" any-text ", " value ", " (variable | options) ")"'
_ASKING = '("user_input(" | "confirm(") (any-text | variable "[" value "]") ")"'
_HAS_ALTERNATIVE = re.compile(r"(?i)\b(or|otherwise|else|unless|followed by|and then|plus)\b")
_A_LINE = re.compile(r"(?i)\b(append|add) (a|one) (\w+ )?(line|row)\b")
_SEVERAL_LINES = re.compile(r"(?i)\b(two|three|four|five|[2-5]) lines\b")
_AGAIN = re.compile(r"(?i)\b(again|(once|one|two|three|\d) more|twice|repeat\w*|retr\w+)\b")
_JUDGEMENT = re.compile(
    r"(?i)\b(decide|judge|classify|categori[sz]e"
    r"|(work out|determine|assess)( (from|for)( \w+){1,3})? (whether|if|wh\w+))\b"
)
_CHOICE = re.compile(
    r"(?i)\b(decide which|classify|categori[sz]e|is either|whether .*(, .* or| or (for|an?)))\b"
)
_EXACT_TEST = re.compile(r"(?i)\b(than|above|below|at (least|most)|exceeds?|exists?)\b")
_MAKING = re.compile(r"(?i)\b(summar\w+|translat\w+|describ\w+|draft|compose|extract|re?phrase"
    r"|rewrite|invent|suggest|think of|come up|own words|polite|friendly|short|brief|one-line"
    r"|find|pick out|pull out|mention\w*)\b")  # fmt: skip


class Requirement(NamedTuple):
    """A sentence is not done until its code holds one of the `signs`."""

    signs: tuple[str, ...]
    statement: str  # which takes the action, as GBNF
    header: str = ""  # a line that takes it and opens a block
    is_outermost: bool = False  # if it has to be forced, then after all loops


_SORTING = Requirement(
    ("sorted(", ".sort("),
    '(variable ".sort(" | first-name " = sorted(") arguments ")"',
    '"for " names " in sorted(" arguments "):"',
    is_outermost=True,
)


def without_comments(script: str) -> str:
    lines = (line for line in script.split("\n") if not line.lstrip().startswith("#"))
    return "\n".join(line.partition("  # ")[0] for line in lines)


class Statements:
    """Holds the rules for the code under one sentence."""

    def __init__(self, procedure: Procedure, index: int, script: str) -> None:
        self._code = without_comments(script)
        self._procedure, self._index = procedure, index
        self._sentence: Sentence = procedure.sentences[index]
        self._plain = outside_quotations(self._sentence.text)
        self._is_ahead = f"# {self._sentence.text}\n" not in f"{script}\n"
        has_template = any(
            PLACEHOLDER.search(it[0]) for it in QUOTATION.finditer(self._sentence.text)
        )
        # Such a sentence speaks of an action in words that `read_demands` does not know.
        self._is_unclear = not self._sentence.demands and has_template and not procedure.commands

    def actions(self) -> Iterator[str]:
        """Yield each statement with an effect that may stand here, apart from `return`."""
        procedure = self._procedure
        for each in self._open_demands():
            requirement = self._requirement(each)
            if requirement and not requirement.statement.startswith('"return'):
                yield requirement.statement
        if procedure.can("save"):
            yield from self._other_writes()
        is_unclaimed = not procedure.demands_to("send", "tell", "answer")
        if procedure.can("send") and (self._is_unclear or is_unclaimed):
            yield f'"send_message(" {_ANY_WORDS} ")"'
        is_worded = any(each.texts for each in self._sentence.demands_to("fail"))
        if procedure.can("fail") and re.search(r"(?i)\bfail", self._plain) and not is_worded:
            yield '"fail(" any-text ")"'

    def returns(self, is_final: bool) -> str | None:
        """Return the `return` statements that may stand here. A final one ends the script."""
        if self.has_yet_to_sort():
            return None
        if is_final and any(not it.statement.startswith('"return') for it in self.requirements()):
            return None
        if demands := self._sentence.demands_to("answer", "tell"):
            return one_of(self._return(each) for each in demands)
        is_last = self._index == len(self._procedure.sentences) - 1
        if is_last and (self._procedure.output or self._is_unclear):
            return self._return(Demand("answer"))
        return None

    def calls(self) -> Iterator[str]:
        """Yield each call with a result that may stand here, apart from Python's own."""
        procedure, sentence = self._procedure, self._sentence
        is_asking = re.search(r"(?i)\b(ask\w*|questions?|from me|from the user)\b", self._plain)
        if READ in procedure.tools and procedure.has_unloaded_files:
            yield '("load(" | "read_file(" | "exists(") (any-text | value) ")"'
        if procedure.can("ask") and (
            is_asking or self._repeats("ask") or not procedure.demands_to("ask")
        ):
            yield _ASKING
        if procedure.can("run") and self._repeats("run") and (commands := self._open_commands()):
            yield self._run(commands)
        called = {python_name(each.target) for each in procedure.demands_to("call")}
        here = {python_name(each.target) for each in sentence.demands_to("call")}
        for name in procedure.helpers:
            if name in here or name not in called or _AGAIN.search(self._plain):
                yield f'"{name}(" arguments ")"'
        if self._may_judge():
            yield from self._judging()
        if _MAKING.search(self._plain):
            yield '"generate(" any-text (", " value)? ")"'

    def judgement(self) -> Requirement | None:
        """Return the question for a model that the sentence calls for, unless it has been put."""
        is_called_for = _JUDGEMENT.search(self._plain) and not _EXACT_TEST.search(self._plain)
        is_called_for = is_called_for or self._index == self._procedure.judged_sentence
        is_put = re.search(r"\b(judge|choose)\(", self._code)
        is_delegated = self._sentence.demands_to("call", "ask", "run")
        if not is_called_for or is_put or is_delegated or not self._may_judge():
            return None
        # After `if not`, the model would still ask the question that the prose gives.
        return _with_result(("judge(", "choose("), one_of(self._judging()), may_negate=False)

    def _judging(self) -> tuple[str, ...]:
        """A yes would not say which of several alternatives holds."""
        return (_CHOOSE,) if _CHOICE.search(self._plain) else (_JUDGE, _CHOOSE)

    def has_yet_to_sort(self) -> bool:
        lines = self._code.split("\n")
        # Until this sentence, a loop may still be gathering what it sorts.
        if self._is_ahead and self._procedure.writes_sorted(self._sentence):
            lines = [line for line in lines if not line.startswith(" ")]
        is_sorted = any(sign in line for sign in _SORTING.signs for line in lines)
        return self._procedure.sorts(self._sentence) and not is_sorted

    def _open_commands(self) -> list[str]:
        """A command stands in one place of the script, unless the prose has it run again."""
        own = [text for each in self._sentence.demands_to("run") for text in each.texts]
        is_repeated = _AGAIN.search(self._plain)
        return [
            command
            for command in own or self._procedure.commands
            if is_repeated or not self._is_met(Demand("run", texts=(command,)))
        ]

    def requirements(self) -> Iterator[Requirement]:
        procedure = self._procedure
        if judgement := self.judgement():
            yield judgement
        for demand in self._open_demands():
            if demand.action in (*WRITING, *GIVING) and self.has_yet_to_sort():
                yield _SORTING
            if requirement := self._requirement(demand):
                yield requirement
        if self.has_yet_to_sort():
            yield _SORTING
        is_last = self._index == len(procedure.sentences) - 1
        if is_last and procedure.output and "return " not in self._code:
            yield Requirement(("return ",), self._return(Demand("answer")))

    def _open_demands(self) -> list[Demand]:
        """Return the sentence's demands, apart from those that earlier code has met."""
        return [each for each in self._sentence.demands if not self._is_met(each)]

    def _is_met(self, demand: Demand) -> bool:
        if not (requirement := self._requirement(demand)):
            return False
        earlier = [each for it in self._procedure.sentences[: self._index] for each in it.demands]
        same_action = [each for each in earlier if each.action == demand.action]
        if demand.action == "run":
            alike = same_action.count(demand)
        else:
            alike = sum(demand.target in ("", each.target) for each in same_action)
        times = sum(self._code.count(sign) for sign in requirement.signs)
        has_texts = demand.action not in GIVING or gives(self._code, demand.texts)
        return times > alike and has_texts

    def _repeats(self, action: str) -> bool:
        """Tell whether this sentence takes the action, or has an earlier one taken again."""
        earlier = [
            each.action for it in self._procedure.sentences[: self._index] for each in it.demands
        ]
        is_here = any(each.action == action for each in self._sentence.demands)
        return is_here or (action in earlier and bool(_AGAIN.search(self._plain)))

    def _may_judge(self) -> bool:
        procedure = self._procedure
        has_text = any(
            each.has_free_text or each.layout.kind == "lines" for each in procedure.sources
        )
        return has_text or not procedure.sources or procedure.can("ask") or procedure.can("run")

    def _requirement(self, demand: Demand) -> Requirement | None:
        if not self._procedure.can(demand.action):
            return None
        match demand.action:
            case "send":
                return Requirement(("send_message(",), self._send(demand))
            case "answer":
                return Requirement(("return ",), self._return(demand))
            case "tell":
                sends = [self._send(demand)] if SEND in self._procedure.tools else []
                if self._procedure.output or not sends:
                    return Requirement(("return ",), self._return(demand))
                return Requirement(("return ", "send_message("), one_of(sends))
            case "ask":
                return _with_result(("user_input(", "confirm("), _ASKING)
            case "run":
                starts = (literal(PLACEHOLDER.split(text)[0])[:-1] for text in demand.texts)
                signs = tuple(f"run({mark}{start}" for start in starts for mark in ("", "f"))
                return _with_result(signs, self._run(demand.texts)) if demand.texts else None
            case "call":
                name = python_name(demand.target)
                return _with_result((f"{name}(",), f'"{name}(" arguments ")"')
            case "fail":
                reason = self._wording(demand) if demand.texts else "any-text"
                return Requirement(("fail(",), f'"fail(" {reason} ")"')
        if not demand.target:
            return self._further_write(demand)
        signs = (f"_file({literal(demand.target)}",)
        if PLACEHOLDER.search(demand.target):
            signs += (f'_file(f"{PLACEHOLDER.split(demand.target)[0]}',)
        return Requirement(signs, self._write(demand))

    def _further_write(self, demand: Demand) -> Requirement | None:
        """A line that is appended to no file in particular goes to the one that was last named."""
        sentences = self._procedure.sentences[: self._index]
        earlier = [
            each.target for it in sentences for each in it.demands_to(*WRITING) if each.target
        ]
        is_a_line = demand.texts or _A_LINE.search(self._plain)
        if not (earlier and demand.action == "append" and is_a_line):
            return None
        return self._requirement(demand._replace(target=earlier[-1]))

    def _wording(self, demand: Demand) -> str:
        if not demand.texts:
            return _ANY_WORDS
        if ready := self._variable_holding(demand.texts):
            return literal(ready)
        quoted = one_of(template(text, self._procedure) for text in demand.texts)
        either = f'{quoted} (" if " value " else " {quoted})?' if demand.texts[1:] else quoted
        if _HAS_ALTERNATIVE.search(self._plain) and not demand.texts[1:]:
            return one_of([either, "value"])
        return f"({either})"

    def _variable_holding(self, texts: tuple[str, ...]) -> str:
        """A text that the script has filled in already must not be filled in a second time."""
        assigned = re.fullmatch(r'\s*(\w+) = (f".*")', self._code.rstrip().rpartition("\n")[2])
        has_words = any(re.search(r"\w", PLACEHOLDER.sub("", text)) for text in texts)
        return assigned[1] if assigned and has_words and gives(assigned[2], texts) else ""

    def _send(self, demand: Demand) -> str:
        return f'"send_message(" {self._wording(demand)} ")"'

    def _return(self, demand: Demand) -> str:
        output = self._procedure.output
        if output and (keys := list(output.schema.get("properties", ()))):
            fields = ' ", " '.join(f"{literal(literal(key) + ': ')} value" for key in keys)
            return f'"return {{" {fields} "}}"'
        if not demand.texts and re.search(r"(?i)\b(just|only|nothing else|alone)\b", self._plain):
            return '"return " value'
        return f'"return " {"value" if output else self._wording(demand)}'

    def _write(self, demand: Demand) -> str:
        procedure = self._procedure
        file, mode = template(demand.target, procedure), procedure.modes[demand.target]
        is_one_of_many = bool(PLACEHOLDER.search(demand.target))
        is_formatted = any(map(PLACEHOLDER.search, demand.texts))
        has_other_lines = len(demand.texts) == 1 and _SEVERAL_LINES.search(self._plain)
        is_fixed = (is_formatted or mode == "append" or is_one_of_many) and not has_other_lines
        line = self._wording(demand) if demand.texts and is_fixed else "value"
        append = f'"append_file(" {file} ", " {line} ")"'
        write = f'"write_file(" {file} ", " ({line} | gathered) ")"'
        if mode == "append":
            return append
        return write if is_one_of_many and mode == "replace" else one_of([write, append])

    def _other_writes(self) -> Iterator[str]:
        """Yield the writes of a sentence that does not say plainly which file it writes."""
        procedure, sentence = self._procedure, self._sentence
        is_vague = any(not each.target for each in sentence.demands_to(*WRITING))
        for vague in (each for each in sentence.demands_to(*WRITING) if not each.target):
            yield from (self._write(vague._replace(target=file)) for file in procedure.modes)
        if self._is_unclear:
            yield from (self._write(Demand("save", file)) for file in procedure.modes)
        if is_vague and not procedure.modes:
            yield '("write_file(" | "append_file(") (any-text | value) ", " value ")"'

    def _run(self, commands: Iterable[str]) -> str:
        choices = []
        for command in commands:
            choices.append(template(command, self._procedure))
            if not PLACEHOLDER.search(command):  # as in: run `sh check.sh` on each name
                choices.append(template(f"{command} <argument>", self._procedure))
        return f'"run(" {one_of(choices)} ")"'


def _with_result(signs: tuple[str, ...], call: str, may_negate: bool = True) -> Requirement:
    negation = '"not "?' if may_negate else ""
    converted = f'first-name (" = " | " += ") ("int(" | "float(" | "number(") {call} ")"'
    statement = one_of([f'(first-name (" = " | " += "))? {call}', converted])
    return Requirement(signs, statement, f'"if " {negation} {call} (".ok" | operator value)? ":"')

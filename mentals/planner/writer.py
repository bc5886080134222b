"""This module has the model write a script, one sentence at a time.

Each sentence is put down as a comment, and the model continues from there under a grammar. So no
sentence is passed over, and the words that the model needs stand right before its code.
"""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import tomli

from mentals.core.plans import Continuation
from mentals.core.turns import Body, Prompt, Reply, Turn
from mentals.lang.demands import WRITING, Sentence
from mentals.planner.draft import Draft, Line
from mentals.planner.grammar import LineForm, line_grammar, start_grammar
from mentals.planner.procedure import Procedure
from mentals.planner.statements import Statements

_FENCE = "```python\n"
_KEEP_TRACK = "Keep track of what this needs:"
_AGGREGATE = re.compile(
    r"(?i:\b(totals?|sum|how many|number of|counts?|average|altogether|together|score)\b"
    r"|<(n|number)>)"
    r"|(?<!attempt )(?<!try )\b[KMN]\b"
)
_CLOSING = re.compile(
    r"(?i)(finally|lastly|finish|(at|in) the end|(when|once) (you|I)\b[^,]* (done|finished))\b"
)
_TALLY = re.compile(r"([A-Za-z]+)[ :=]+(?:(?P<count>[KMN]|COUNT)|TOTAL|SUM)")
_REMARK = re.compile(r"(?i)(there (must|should) be no|do not|don['’]t|no need|thanks?)\b")
_MOST_COUNTERS, _MOST_LINES, _MOST_DEFERRALS = 4, 16, 4
# This sends the turns, and gives what the model adds, or None if that was cut off.
Continue = Callable[[tuple[Turn, ...], Continuation, float], Awaitable[str | None]]


class Unfinished(Exception):
    """The model has not come to an end of the code for one sentence."""

    def __init__(self, sentence: int) -> None:
        self.sentence = sentence


@cache
def lessons() -> tuple[str, tuple[Turn, ...]]:
    """Return the system prompt, and the examples as turns."""
    prompt = tomli.loads((Path(__file__).parents[1] / "prompts/plan.toml").read_text("utf-8"))
    turns: list[Turn] = []
    for example in prompt["examples"]:
        turns += [Prompt((Body(example["task"]),)), Reply(f"{_FENCE}{example['script']}\n```")]
    return prompt["guide"], tuple(turns)


class ScriptWriter:
    """Writes the drafts for one procedure. A new draft can keep the start of the last."""

    def __init__(self, procedure: Procedure, continue_: Continue) -> None:
        self._procedure, self._continue = procedure, continue_
        self._stages: list[Draft] = []  # as the script was before each sentence
        self._temperature = 0.0

    async def write(self, temperature: float, kept_sentences: int = 0) -> str:
        """Return a whole script. Raises Unfinished."""
        self._temperature = temperature
        if kept_sentences:
            draft = self._stages[kept_sentences]
        else:
            draft = await self._start_counters(Draft(self._procedure.opening()))
        del self._stages[kept_sentences:]
        depth = max(draft.depths())
        for index in range(kept_sentences, len(self._procedure.sentences)):
            self._stages.append(draft)
            is_closing = _comes_after_loops(self._procedure, index) and draft.is_whole
            draft += Line(0 if is_closing else depth, f"# {self._procedure.sentences[index].text}")
            form = LineForm(depth=0 if is_closing else None)
            try:
                draft, depth = await self._code_sentence(index, draft, form)
            except Unfinished:
                if not _may_go_without_code(self._procedure.sentences[index]):
                    raise
        return str(draft).rstrip()

    def require_judgement(self, sentence: int) -> None:
        self._procedure = replace(self._procedure, judged_sentence=sentence)

    async def _start_counters(self, draft: Draft) -> Draft:
        """Show the model what the end will need, since by then its loop has been written."""
        if not (needs := later_needs(self._procedure)):
            return draft
        draft += Line(0, f"# {_KEEP_TRACK} {needs}")
        tallies = _tallies(self._procedure)
        for name in tallies:
            draft += Line(0, f"{name} = 0")
        for number in range(len(tallies), _MOST_COUNTERS):
            line = Line.read(await self._ask(draft, start_grammar(draft, may_end=number > 0)))
            if line.is_comment or line.is_a_loop or line.names_set() <= draft.names():
                break
            draft += line
        return draft

    async def _code_sentence(self, index: int, draft: Draft, form: LineForm) -> tuple[Draft, int]:
        """Return the draft with the sentence's code, and the depth of the next comment."""
        forced = 0
        for _ in range(_MOST_LINES):
            if draft.has_returned:
                return draft, 0
            line = await self._next_line(index, draft, form)
            is_end = line.is_comment or line.text == "```" or line in draft.lines[-1:]
            draft = draft if is_end else draft + line
            owed = next(Statements(self._procedure, index, str(draft)).requirements(), None)
            if is_end and not owed:
                return draft, line.depth
            if is_end and owed and owed.is_outermost and draft.is_whole:
                form = LineForm(owed, may_defer=False, depth=0)
            elif is_end or (form.required and line.opens_a_block and owed == form.required):
                forced += 1
                form = LineForm(owed, forced % _MOST_DEFERRALS > 0, form.depth if is_end else None)
            else:
                form = LineForm()
        raise Unfinished(index)

    async def _next_line(self, index: int, draft: Draft, form: LineForm) -> Line:
        """A line that reads a variable which is not there is written again, with fewer names."""
        for _ in range(2):
            line = Line.read(
                await self._ask(draft, line_grammar(self._procedure, index, draft, form))
            )
            with suppress(SyntaxError):
                if line.text == "```" or line.names_needed() <= draft.names(line.depth):
                    return line
            form = form._replace(depth=line.depth, may_end=False)
        raise Unfinished(index)

    async def _ask(self, draft: Draft, grammar: str) -> str:
        guide, examples = lessons()
        turns = (*examples, Prompt((Body(self._procedure.text),)))
        continuation = Continuation(guide, f"{_FENCE}{draft}", grammar)
        if (line := await self._continue(turns, continuation, self._temperature)) is None:
            raise Unfinished(max(0, len(self._stages) - 1))
        return line


def _may_go_without_code(sentence: Sentence) -> bool:
    return (
        not sentence.demands and not sentence.has_condition and bool(_REMARK.match(sentence.text))
    )


def _tallies(procedure: Procedure) -> list[str]:
    """Return a counter's name for each of several lines such as "yes: N" and "no: N"."""
    for demand in procedure.demands_to(*WRITING):
        found = [each for each in map(_TALLY.fullmatch, demand.texts) if each]
        if len(found) > 1:
            return [f"{it[1].lower()}_{'count' if it['count'] else 'total'}" for it in found]
    return []


def _comes_after_loops(procedure: Procedure, index: int) -> bool:
    sentence = procedure.sentences[index]
    is_plain_answer = sentence.demands_to("answer") and not sentence.has_condition
    is_last = index == len(procedure.sentences) - 1
    only_answers = is_last and is_plain_answer and len(sentence.demands) == 1
    return bool(_CLOSING.match(sentence.text) or only_answers or procedure.writes_sorted(sentence))


def later_needs(procedure: Procedure) -> str:
    """Return the sentences after the first that give a total, a count or a sorted list."""
    giving = (
        it for it in procedure.sentences[1:] if it.demands_to(*WRITING, "answer", "tell", "send")
    )
    closing = list(giving)[-2:]
    return " ".join(
        each.text for each in closing if _AGGREGATE.search(each.text) or procedure.sorts(each)
    )

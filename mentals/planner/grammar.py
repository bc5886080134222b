"""This module writes the GBNF grammar of a draft.

The grammar leaves expressions free. It rules out the statements that a script cannot have, such as
`print` or a call of an invented function, and holds each action to the wordings of the prose.
Free text may end at any point, since a model that is denied the end of its line runs on and on.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_lowercase, digits

from mentals.lang.demands import WRITING, Action
from mentals.lang.sentences import FILE, QUOTATION, quoted_text
from mentals.planner.procedure import SEND, Procedure
from mentals.planner.wordings import Slot, parts_of

FENCE = "```"
# A model that is denied such a statement would otherwise make a variable's name of it.
_NO_NAMES = ("print", "import", "with", "def", "return", "send", "write", "append", "plan_")
_ABOUT_THE_DATA = re.compile(
    r"(?i)\b((start|begin)\w* with|contain\w*|has|have|looks? like|is|says|I (say|type))\b[^,;]*$"
)
_FIXED_RULES = r"""
line ::= "    "* statement remark? "\n" | "    "+ return
statement ::= block | action | assignment | method
block ::= ("for " | "if " | "elif " | "while ") rest | "else:" | "try:" | "except ValueError:"
assignment ::= name (", " name)* index* " " ("=" | "+=" | "-=" | "*=" | "/=") " " rest
method ::= name index* "." [a-z]{3,10} "(" rest
index ::= "[" ([^\n\[\]] | index)+ "]"
rest ::= [^\n`]{1,200}
remark ::= "  #" rest
slot ::= "{" [^{}"\n]{1,160} "}"
argument ::= [^,\n]{1,100}
computed ::= name ([\[.()] rest?)?
"""


def draft_grammar(procedure: Procedure) -> str:
    """An answer outside any block ends the script. One that the prose demands must be there."""
    answer = "rest" if procedure.output else _text(procedure, "", "answer", "tell")
    must_answer = procedure.output or procedure.demands_to("answer")
    ending = '(return | "    "+ return line*)' if must_answer else "return?"
    rules = [
        f'root ::= line* {ending} "{FENCE}"',
        f'return ::= "return" (" " {answer}){"" if must_answer else "?"} remark? "\\n"',
        f"action ::= {_one_of(_actions(procedure))}",
        f"name ::= {_name_not_starting_with(_NO_NAMES, ascii_lowercase + '_')}",
    ]
    return "\n".join(rules) + _FIXED_RULES


def _actions(procedure: Procedure) -> Iterator[str]:
    yield from ('"break"', '"continue"', '"pass"')
    if SEND in procedure.tools:
        yield f'"send_message(" {_text(procedure, ")", "send", "tell")}'
    if procedure.can("save"):
        yield '"write_file(" rest'
        yield f'"append_file(" argument ", " {_text(procedure, ")", *WRITING)}'
    functions: dict[str, Action] = {"run": "run", "fail": "fail", "user_input": "ask"}
    for name in [*(it for it in functions if procedure.can(functions[it])), *procedure.helpers]:
        yield f'"{name}(" rest'


def _text(procedure: Procedure, end: str, *actions: Action) -> str:
    """Return the rule for an action's text and its `end`. It is free unless the prose words it."""
    demands = procedure.demands_to(*actions)
    if not demands or not all(each.texts for each in demands):
        return "rest"
    usable = [*(text for each in demands for text in each.texts), *_unclaimed_texts(procedure)]
    strings = _one_of(_string(parts_of(text, procedure)) for text in usable)
    return f'({strings} (" if " rest | {_literal(end)}) | computed)'


def _unclaimed_texts(procedure: Procedure) -> Iterator[str]:
    """Yield the quotations that may belong to a demand which was not recognised."""
    claimed = {text for it in procedure.sentences for each in it.demands for text in each.texts}
    claimed |= {*procedure.commands, *procedure.helpers}
    for sentence in procedure.sentences:
        for quotation in QUOTATION.finditer(sentence.text):
            text, before = quoted_text(quotation), sentence.text[: quotation.start()]
            if not (text in claimed or FILE.fullmatch(text) or _ABOUT_THE_DATA.search(before)):
                yield text


def _string(parts: Sequence[str | Slot]) -> str:
    """Return the rule for the Python strings that fill in a quotation."""
    in_f_string = [
        _one_of(["slot", *[_literal(part.word)] * part.may_stay])
        if isinstance(part, Slot)
        else _literal(_literal(part)[1:-1].replace("{", "{{").replace("}", "}}"))
        for part in parts
    ]
    choices = [" ".join(['"f\\""', *in_f_string, '"\\""'])]
    if all(isinstance(part, str) or part.may_stay for part in parts):
        as_it_is = "".join(part if isinstance(part, str) else part.word for part in parts)
        choices.append(_literal(_literal(as_it_is)))
    return _one_of(choices)


def _name_not_starting_with(prefixes: Sequence[str], letters: str) -> str:
    firsts = dict.fromkeys(prefix[0] for prefix in prefixes)
    others = "".join(letter for letter in letters if letter not in firsts)
    choices = [f"[{others}] [a-z0-9_]{{0,24}}"]
    for first in firsts:
        if all(rests := [prefix[1:] for prefix in prefixes if prefix[0] == first]):
            rule = _name_not_starting_with(rests, ascii_lowercase + digits + "_")
            choices.append(f'"{first}" {rule}?')
    return _one_of(choices)


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _one_of(choices: Iterable[str]) -> str:
    return f"({' | '.join(dict.fromkeys(choices))})"

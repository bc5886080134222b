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
from mentals.lang.output import Output
from mentals.lang.sentences import FILE, PLACEHOLDER, QUOTATION, quoted_text
from mentals.planner.paths import stands_for_many
from mentals.planner.procedure import EDIT, SEND, Procedure
from mentals.planner.wordings import Slot, parts_of

FENCE = "```"
# A model that is denied such a statement would otherwise make a variable's name of it.
_NO_NAMES = ("print", "import", "with", "def", "return", "send", "write", "append", "plan_")
_ABOUT_THE_DATA = re.compile(
    r"(?i)\b((start|begin)\w* with|contain\w*|has|have|looks? like|is|says|I (say|type))\b[^,;]*$"
)
_SEVERAL_LINES = re.compile(r"(?i)\b(reply|answer|respond)\b.*\b(lines? (per|for each)|per line)\b")
_IN_A_FOLDER = re.compile(r"(?i)\b(folder|directory)\b|\w/(?![\w<{*])")
_FIXED_RULES = r"""
line ::= "    "* statement remark? "\n" | "    "+ return
statement ::= block | action | assignment | method
block ::= loop | ("if " | "elif " | "while ") rest | "else:" | "try:" | "except ValueError:"
loop ::= "for " target (", " target)* " in " rest
target ::= name | "(" name (", " name)+ ")"
assignment ::= name (", " name){0,7} index* " " ("=" | "+=" | "-=" | "*=" | "/=") " " value
method ::= name index* "." (adding | removing | "sort" | "reverse") "(" rest
removing ::= "remove" | "discard" | "pop" | "clear"
adding ::= "append" | "add" | "extend" | "insert" | "update" | "setdefault"
index ::= "[" ([^\n\[\]] | index)+ "]"
rest ::= [^\n`]{1,200}
remark ::= "  #" rest
slot ::= "{" ([^{}"'\n] | "'" [^{}"a-zA-Z\n]) [^{}"\n]{0,160} "}"
argument ::= [^,\n]{1,100}
expression ::= ([^\n,"(){}\[\]] | bracketed | string)+
bracketed ::= [({\[] ([^\n"(){}\[\]] | bracketed | string)* [)}\]]
string ::= "\"" [^"\n]{0,160} "\""
computed ::= name ([\[.()] rest?)?
"""


def draft_grammar(procedure: Procedure) -> str:
    """An answer outside any block ends the script. One that the prose demands must be there."""
    output = procedure.output
    answer = _typed_answer(output) if output else _text(procedure, "", "answer", "tell")
    can_only_answer = procedure.demands_to("tell") and not procedure.can("send")
    must_answer = output or procedure.demands_to("answer") or can_only_answer
    ending = '(return | "    "+ return line*)' if must_answer else "return?"
    rules = [
        f'root ::= line* {ending} "{FENCE}"',
        f'return ::= "return" (" " {answer}){"" if must_answer else "?"} remark? "\\n"',
        f"action ::= {_one_of(_actions(procedure))}",
        f"value ::= {_not_starting_with_open()}",
        f"name ::= {_name_not_starting_with(_NO_NAMES, ascii_lowercase + '_')}",
    ]
    return "\n".join(rules) + _FIXED_RULES


def _typed_answer(output: Output) -> str:
    """Return the rule for an answer of a declared type. An object has its own keys, in order."""
    keys = list(output.schema.get("properties", ()))
    if not keys or set(keys) != set(output.schema.get("required", ())):
        return "rest"
    fields = ' ", " '.join(f"{_literal(_literal(key) + ': ')} expression" for key in keys)
    return f'"{{" {fields} "}}"'


def _actions(procedure: Procedure) -> Iterator[str]:
    yield from ('"break"', '"continue"', '"pass"')
    if SEND in procedure.tools:
        # A model that may not send the answer too garbles some other message in its place.
        answers = [text for each in procedure.demands_to("answer") for text in each.texts]
        sent = [f'{_string(parts_of(text, procedure))} ")"' for text in answers]
        yield f'"send_message(" {_one_of([_text(procedure, ")", "send", "tell"), *sent])}'
    if procedure.can("save"):
        path = _one_of(_paths(procedure))
        yield f'"write_file(" {path} ", " rest'
        yield f'"append_file(" {path} ", " {_text(procedure, ")", *WRITING)}'
    if EDIT in procedure.tools:
        yield f'"{EDIT}(" rest'
    functions: dict[str, Action] = {"run": "run", "fail": "fail", "user_input": "ask"}
    for name in [*(it for it in functions if procedure.can(functions[it])), *procedure.helpers]:
        yield f'"{name}(" rest'


def _paths(procedure: Procedure) -> Iterator[str]:
    """Yield the rules for a file to write. The model would otherwise take one from an example."""
    targets = [each.target for each in procedure.demands_to(*WRITING)]
    writing = " ".join(each.text for each in procedure.sentences if each.demands_to(*WRITING))
    if not targets or not all(targets) or _IN_A_FOLDER.search(writing):
        yield "argument"
        return
    yield r"name ([\[.( ] argument?)?"
    inputs = {each.path for each in procedure.sources}.difference(targets)
    for file in (each for each in FILE.findall(procedure.text) if each not in inputs):
        if all(isinstance(part, str) or part.may_stay for part in parts_of(file, procedure)):
            yield from map(_python_string, (file, file.removeprefix("./")))
    patterns = [each for each in targets if stands_for_many(each)]
    for start in [PLACEHOLDER.split(each.removeprefix("./"))[0] for each in patterns] or [""]:
        opening = _literal(f'f"{start}')
        yield rf'{opening} [^{{"\n]{{0,40}} slot [^"\n]{{0,80}} "\""'


def _text(procedure: Procedure, end: str, *actions: Action) -> str:
    """Return the rule for an action's text and its `end`. It is free unless the prose words it."""
    demands = procedure.demands_to(*actions)
    if not demands or not all(each.texts for each in demands):
        return "rest"
    usable = [*(text for each in demands for text in each.texts), *_unclaimed_texts(procedure)]
    strings = _one_of(_string(parts_of(text, procedure)) for text in usable)
    worded = f'{strings} (" if " rest | {_literal(end)})'
    # A model that may return a variable tends to leave the answer's wording out.
    giving = [each for each in procedure.sentences if each.demands_to(*actions)]
    if "answer" in actions and any(_SEVERAL_LINES.search(each.text) for each in giving):
        return "rest"
    has_others = len(usable) > 1 or any(each.has_condition for each in giving)
    is_the_only_answer = "answer" in actions and not has_others
    return f"({worded})" if is_the_only_answer else f"({worded} | computed)"


def _unclaimed_texts(procedure: Procedure) -> Iterator[str]:
    """Yield the quotations that may belong to a demand which was not recognised."""
    claimed = {text for it in procedure.sentences for each in it.demands for text in each.texts}
    placeholders = set(PLACEHOLDER.findall(" ".join(claimed - {*procedure.commands})))
    claimed |= {*procedure.commands, *procedure.helpers}
    for sentence in procedure.sentences:
        for quotation in QUOTATION.finditer(sentence.text):
            text, before = quoted_text(quotation), sentence.text[: quotation.start()]
            is_like_a_wording = placeholders.intersection(PLACEHOLDER.findall(text))
            is_about_the_data = _ABOUT_THE_DATA.search(before) and not is_like_a_wording
            if not (text in claimed or FILE.fullmatch(text) or is_about_the_data):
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
        choices.append(_python_string(as_it_is))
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


def _not_starting_with_open() -> str:
    """Return the rule for a value that is no call of `open`, which the model is fond of."""
    call = "open("
    return _one_of(f"{_literal(call[:n])} [^\\n`{letter}] rest?" for n, letter in enumerate(call))


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _python_string(text: str) -> str:
    """Return the rule for the text in its quotation marks."""
    return _literal(_literal(text))


def _one_of(choices: Iterable[str]) -> str:
    return f"({' | '.join(dict.fromkeys(choices))})"

"""This module writes the GBNF grammar under which the model codes one sentence.

The grammar is a small part of Python, with right indentation. Its strings are those of the prose
and the data, so the model can neither misspell a field nor bring in a text from an example.
"""

import re
from collections.abc import Sequence
from functools import cache
from string import ascii_lowercase, digits
from typing import NamedTuple

from mentals.lang.instruction import INPUT
from mentals.lang.sentences import FILE, QUOTATION, quoted_text
from mentals.planner.draft import INDENT, Draft
from mentals.planner.procedure import Procedure
from mentals.planner.statements import Requirement, Statements
from mentals.planner.templates import literal, one_of, template

_BUILT_INS = (
    "abs all any dict enumerate float int len list max min number range reversed round set sorted "
    "str sum zip"
)
_METHODS = (
    "capitalize count endswith get index isdigit items join keys lower lstrip pop replace rsplit "
    "rstrip split splitlines startswith strip title upper values"
)
_OPERATORS = "+,-,*,/,//,%,**,==,!=,<,<=,>,>=,and,or,in,not in,is,is not,if,else,&,|"
# A model that is denied such a statement would otherwise make a variable's name of it.
_NO_FIRST_WORDS = (
    *("return", "send", "write", "append", "print", "with", "import", "def", "try", "pass"),
    *("break", "continue", "else", "elif", "plan_", "_", "open", "question", "prompt"),
    *("message", "msg"),
)
_ITEM_NAMES = "_ i k n v x amount file item key line name row value"
_PLAIN_ACTIONS = (
    'target (" = " | " += " | " -= " | " *= ") value (", " value)?',
    'first-name ("[" value "]")? "." ("append" | "extend" | "add" | "sort" | "remove") call',
)
_SMALL_RULES = r"""
call ::= "(" arguments ")"
name ::= [a-z_] [a-z0-9_]{0,20}
names ::= name (", " (name | "(" name (", " name)* ")"))*
digits ::= [0-9]{1,9} ("." [0-9]{1,6})?
hole ::= "{" in-text format? "}"
gathered ::= variable | "\"\\n\".join(" value-item ")" | "[" value-items "]" (" + " value)?
format ::= ":" [0-9.,<>]{1,4} [df%]?
signs ::= ([ ,.:;=/|()#%_-] | "\\n" | "\\t"){0,3}
words ::= [^"{}\\\n]{1,200}
any-text ::= "\"" words "\"" | "f\"" (words | hole){1,12} "\""
options ::= "[\"" words "\"" (", \"" words "\""){1,9} "]"
target ::= first-name (", " name)* | first-name ("[" value "]"){1,2}
"""


class LineForm(NamedTuple):
    """This says what kind of line is wanted."""

    required: Requirement | None = None  # the line takes this action, or opens a block for it
    may_defer: bool = True  # it may open such a block
    depth: int | None = None  # if this is given, only the variables of that depth may be read
    may_end: bool = True  # the sentence may do without a further line


def line_grammar(procedure: Procedure, index: int, draft: Draft, form: LineForm) -> str:
    """Return the grammar for one line under a sentence, or for the end of that sentence's code."""
    # The model may work ahead, as when it sets up a loop for the sentences that follow.
    numbers = range(index, len(procedure.sentences))
    ahead = [Statements(procedure, each, str(draft)) for each in numbers]
    # An action that code under an earlier sentence has taken is not taken again.
    earlier = str(draft.before_last_comment())
    ready = [each for each in numbers if not ahead[each - index].has_yet_to_sort()]
    actions = [it for each in ready for it in Statements(procedure, each, earlier).actions()]
    depths = draft.depths() if form.depth is None else [form.depth]
    lines = [f'{literal(INDENT * it)} {_lines_at(it, draft, ahead, form)} "\\n"' for it in depths]
    may_end = form.may_end and not form.required
    if may_end and len(ahead) > 1:
        lines.append(f'{literal(INDENT)}{{0,{max(depths)}}} "#"')
    elif may_end and draft.is_whole:
        lines.append('"```"')
    names = draft.names(form.depth)
    calls = [call for each in ahead for call in each.calls()]
    rules = [
        f"root ::= {one_of(lines)}",
        f"action ::= {one_of([*_PLAIN_ACTIONS, *actions])}",
        f"variable ::= {one_of(map(literal, [*sorted(names), *_item_names(procedure, names)]))}",
        *_expression_rules("value", '"', procedure, calls),
        *_expression_rules("in-text", "'", procedure, []),
    ]
    return "\n".join([*rules, _fixed_rules()])


def start_grammar(draft: Draft, may_end: bool) -> str:
    """Return the grammar for a line that starts a counter or a list."""
    end = ' | "#" | "for"' if may_end else ""
    values = ["0", "[]", "{}", *(f"len({name})" for name in sorted(draft.names()))]
    start = f'root ::= first-name " = " {one_of(map(literal, values))} "\\n"'
    return f"{start}{end}\nfirst-name ::= {_name_without_prefix([*_NO_FIRST_WORDS, 'for'])}"


def _lines_at(depth: int, draft: Draft, ahead: list[Statements], form: LineForm) -> str:
    required, may_open = form.required, draft.may_open_a_block(depth)
    if not required and (judgement := ahead[0].judgement()):
        # The model would first test for some word, and judge only what has passed that test.
        loop = ['"for " names " in " value ":"', judgement.header] if may_open else []
        return one_of([judgement.statement, 'target " = " value', *loop])
    lines = [required.statement] if required else ["action"]
    if required and required.header and may_open:
        lines.append(required.header)
    if may_open and form.may_defer:
        others = "" if ahead[0].judgement() else ' | "if " | "while "'
        lines.append(f'("for " names " in "{others}) value ":"')
    if form.may_defer and draft.may_branch(depth):
        lines.append('("elif " value | "else") ":"')
    if not required and draft.may_leave_loop(depth):
        lines.append('("break" | "continue")')
    is_open_to_return = not required and not draft.is_right_in_a_loop(depth)
    if is_open_to_return and (returns := ahead[0].returns(is_final=depth == 0)):
        lines.append(returns)
    return one_of(lines)


def _item_names(procedure: Procedure, names: set[str]) -> list[str]:
    """Return the names that a comprehension, which reads them first, may give to its items."""
    singulars = (re.sub(r"ies$", "y", name).removesuffix("s") for name in sorted(names))
    fields = (field for field in procedure.fields if re.fullmatch(r"[a-z]\w*", field, re.ASCII))
    return [name for name in (*_ITEM_NAMES.split(), *singulars, *fields) if name]


@cache
def _fixed_rules() -> str:
    operators = one_of(map(literal, _OPERATORS.split(",")))
    first_name = f"first-name ::= {_name_without_prefix(_NO_FIRST_WORDS)}"
    return f'operator ::= " " {operators} " " | [*/+-]\n{first_name}{_SMALL_RULES}'


def _name_without_prefix(prefixes: Sequence[str], letters: str = ascii_lowercase + "_") -> str:
    """Return the rule for a name that starts with none of the prefixes."""
    firsts = dict.fromkeys(prefix[0] for prefix in prefixes)
    others = "".join(letter for letter in letters if letter not in firsts)
    choices = [f"[{others}] [a-z0-9_]{{0,20}}"]
    for first in firsts:
        if all(rests := [prefix[1:] for prefix in prefixes if prefix[0] == first]):
            choices.append(f'"{first}" {_name_without_prefix(rests, letters + digits)}?')
    return one_of(choices)


def _expression_rules(rule: str, quote: str, procedure: Procedure, calls: list[str]) -> list[str]:
    """Return the rules of an expression. Within an f-string, it has the other kind of quotes."""

    def quoted(choices: str) -> str:
        return f"{literal(quote)} {choices} {literal(quote)}"

    arguments = "arguments" if rule == "value" else f"{rule}-arguments"
    fields = [literal(each) for each in procedure.fields]
    constants = one_of([*fields, *map(literal, _constants(procedure)), "signs"])
    operands = [
        "variable",
        "digits",
        '"True" | "False" | "None"',
        f'{one_of(map(literal, _BUILT_INS.split()))} "(" {arguments} ")"',
        f'"(" {rule}-items ")" | "[" {rule}-items? "]"',
        *calls,
    ]
    if rule == "value":
        operands.append('"{" (value ": " value-item (", " value ": " value)*)? "}"')
        operands += _filled_texts(procedure)
    key = f"({quoted(one_of(fields))} | {rule}-index)" if fields else f"{rule}-index"
    method = f'"." {one_of(map(literal, _METHODS.split()))} "(" {arguments} ")"'
    # A model that may not leave a placeholder as it is would otherwise fill it with a constant.
    first = "value-any" if rule == "value" else f"{rule}-term"
    results = ' | ".ok" | ".output"' if procedure.can("run") else ""
    position = f'"-"? (variable ("[" {key} "]" | {method})* | digits) (operator digits)?'
    keyword = '"key=lambda " name ": " | ("reverse" | "start" | "default") "="'
    return [
        f'{rule} ::= ("not " | "-")? {first} (operator "not "? {rule}-any){{0,5}}',
        f"{rule}-any ::= {rule}-term | {quoted(constants)} ({method})?",
        f'{rule}-term ::= {one_of(operands)} ("[" {key} "]" | {method}{results})*',
        f'{rule}-index ::= {rule}-position | {rule}-position? ":" {rule}-position?',
        f"{rule}-position ::= {position}" + ("" if fields else f" | {quoted(constants)}"),
        f'{rule}-item ::= ({rule} | {quoted(constants)}) (" for " names " in " {rule})*',
        f'{rule}-items ::= {rule}-item (", " {rule}-item)*',
        f"{rule}-argument ::= ({keyword})? {rule}-item",
        f'{arguments} ::= ({rule}-argument (", " {rule}-argument)*)?',
    ]


def _constants(procedure: Procedure) -> list[str]:
    """Return each text that may stand alone in a string."""
    words = re.findall(r"\w[\w-]*|(?<!\w)\.\w+", procedure.text)
    quotations = map(quoted_text, QUOTATION.finditer(procedure.text))
    # The model would take a sample for the input, or for all the words of its kind.
    has_input = any(each.sample == "a text" for each in procedure.sources)
    shown = (each for each in procedure.sources if each.layout.kind != "lines" and not has_input)
    samples = (re.findall(r'"([^"…]+)"', each.sample) for each in shown)
    suffixes = (each.suffix for each in procedure.sources if each.suffix)
    texts = [*words, *(word.lower() for word in words), *quotations, *FILE.findall(procedure.text)]
    texts += [*suffixes, "yes", "no", "inf", *(text for each in samples for text in each)]
    usable = (text for text in dict.fromkeys(texts) if not re.search(r"['\"\\{}]", text))
    return [text for text in usable if text != INPUT]


def _filled_texts(procedure: Procedure) -> list[str]:
    """Return the f-strings: the quotations of the prose, and values with only signs between."""
    # A text that is to be sent, returned or appended can stand only in that statement.
    demands = procedure.demands_to("send", "answer", "tell", "append", "run")
    bound = {text for each in demands for text in each.texts}
    found = dict.fromkeys(map(quoted_text, QUOTATION.finditer(procedure.text)))
    quotations = [template(text, procedure) for text in found if text not in {*bound, INPUT}]
    folders = [literal(f"{each.path}/") for each in procedure.sources if each.suffix is not None]
    start = f"{one_of(folders)}?" if folders else ""
    joined = f'"f\\"" {start} hole (signs hole){{0,6}} ("." [a-z]{{2,4}})? "\\""'
    return [*quotations, "any-text" if procedure.has_loose_format else joined]

"""This module mends the slips in a draft that have only one meaning, which saves a draft."""

import ast
import re

from mentals.lang.demands import WRITING
from mentals.lang.flow import bound_names, parse_python
from mentals.lang.instruction import INPUT
from mentals.lang.sentences import outside_quotations
from mentals.planner.procedure import QUESTION, Procedure
from mentals.planner.wordings import pattern_for

# Each pattern finds a spelling that the model knows from Python, or has made up.
_SPELLINGS = {
    rf"(?<![\w.]){INPUT}\(\)": INPUT,
    rf"(?<![\w.]){INPUT}\((?=f?[\"'])": f"{QUESTION}(",
    r"(?<![\w.])(os\.path\.(exists|isfile)|exists_file|file_exists|has_file)\(": "exists(",
    r"(?<![\w.])open\(([^(),]+)\)\.read\(\)": r"read_file(\1)",
    r"(?<![\w.])(load_file|get_file_content)\(": "read_file(",
    r"(?<![\w.])(get_user_input|ask_user)\(": f"{QUESTION}(",
    r"(?<=\w)\.stdout\b": ".output",
    r"(?<=\w)\.returncode == 0": ".ok",
}
_IN_THE_DATAS_ORDER = re.compile(r"(?i)\bin (order|turn|the order (given|listed))\b(?! of)")
_ANOTHER_ORDER = re.compile(
    r"(?i)order|sort|rank|alphabet|chronolog|priorit|scending|creasing|\w{2}est\b|A.{1,4}Z\b"
    r"|\b(by|most|least|best|worst|top|first|sequence|earlier|low|high)\b"
)
_AN_ANSWER = re.compile(
    r"(?i)\?|\b(know|tell|give|report|answer|reply|respond|say|return|show|result|output|confirm"
    r"|(finish|end|close) (with|by))"
)
_F_STRING = re.compile(r'\bf"[^"]*"')
_LOOP = re.compile(r"( *)for (?:\w+, )?(\w+) in ")


def mended(code: str, opening: str, procedure: Procedure) -> str:
    """Return the code that follows the opening, with its slips mended."""
    for pattern, spelling in _SPELLINGS.items():
        is_meant = any(re.search(pattern, it) for it in (procedure.text, opening))
        code = code if is_meant else re.sub(pattern, spelling, code)
    code = _without_a_sent_answer(_without_made_up_orders(code, procedure), procedure)
    try:
        unbound = set(procedure.fields) - bound_names(parse_python(opening + code)) - {INPUT}
        return _without_idle_lines(_with_fields_looked_up(code, unbound), procedure)
    except SyntaxError:
        return code


def _without_made_up_orders(code: str, procedure: Procedure) -> str:
    """The model takes "go through them in order" for a request to sort by some field."""
    rest, is_said = _IN_THE_DATAS_ORDER.subn("", outside_quotations(procedure.text))
    for source in procedure.sources if is_said and not _ANOTHER_ORDER.search(rest) else ():
        code = re.sub(rf"(?m)(?<= in )sorted\(({source.variable}), key=.*\):$", r"\1:", code)
    return code


def _without_a_sent_answer(code: str, procedure: Procedure) -> str:
    """An answer that is sent, and then returned too, would be printed twice."""
    sending = procedure.demands_to("send", "tell")
    if not all(each.texts for each in sending):
        return code
    messages = [text for each in sending for text in each.texts]
    answers = {text for each in procedure.demands_to("answer") for text in each.texts}
    for wording in (pattern_for(each, procedure) for each in answers.difference(messages)):
        returned = re.findall(rf'(?m)^ *return (f?"{wording}\.?")', code)
        for text in returned:
            code = re.sub(rf"(?m)^( *)send_message\({re.escape(text)}\)$", r"\1pass", code)
    return re.sub(r"(?m)^pass\n", "", code)


def _with_fields_looked_up(code: str, fields: set[str]) -> str:
    """In a loop over rows, `{name}` means that field of the row unless it is a variable."""
    lines, loops = [], list[tuple[int, str]]()
    for line in code.split("\n"):
        depth = len(line) - len(line.lstrip())
        loops = [each for each in loops if each[0] < depth or not line.strip()]
        for text in _F_STRING.findall(line) if len(loops) == 1 else ():
            filled = text
            for field in fields:
                filled = filled.replace(f"{{{field}}}", f"{{{loops[0][1]}['{field}']}}")
            line = line.replace(text, filled)
        if loop := _LOOP.match(line):
            loops.append((depth, loop[2]))
        lines.append(line)
    return "\n".join(lines)


def _without_idle_lines(code: str, procedure: Procedure) -> str:
    """Drop a file that is loaded for nothing, and a final answer that the prose does not want."""
    tree, lines = parse_python(code), code.split("\n")
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    for statement in reversed(tree.body):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("load"), [ast.Constant()])):
                is_idle = name not in read
            case ast.Return(ast.Constant(str()) | ast.JoinedStr()) if statement is tree.body[-1]:
                is_idle = not _may_want_an_answer(procedure)
            case _:
                is_idle = False
        if is_idle:
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "\n".join(lines)


def _may_want_an_answer(procedure: Procedure) -> bool:
    """Prose wants none if it ends with something to write or send, and never hints at one."""
    if procedure.output or procedure.demands_to("answer", "tell") or not procedure.sentences:
        return True
    last = procedure.sentences[-1].demands_to(*WRITING, "send")
    ends_in_an_action = any(it.target or (it.texts and procedure.can(it.action)) for it in last)
    return not ends_in_an_action or bool(_AN_ANSWER.search(outside_quotations(procedure.text)))

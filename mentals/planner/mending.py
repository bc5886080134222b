"""This module mends the slips in a draft that have only one meaning, which saves a draft."""

import ast
import re

from mentals.lang.demands import WRITING
from mentals.lang.flow import bound_names, parse_python
from mentals.lang.instruction import INPUT
from mentals.lang.sentences import outside_quotations
from mentals.planner.procedure import QUESTION, Procedure
from mentals.planner.wordings import Slot, parts_of, pattern_for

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
    r"(?i)\?|(?<!\bI )(?<!\bthey )\b(know|tell|give|report|answer|reply|respond|say|return|show"
    r"|result|output|confirm"
    r"|(finish|end|close) (with|by))"
)
_STRING = re.compile(r'f?"[^"\n]*"')
_F_STRING = re.compile(r'\bf"[^"]*"')
_COMMAND_IN_A_VARIABLE = re.compile(
    r'(?m)^(?P<indent> *)(?P<name>\w+) = (?P<command>f?"[^"\n]*")\n'
    r"(?P=indent)(?P<call>(\S.*)?\brun\()(?P=name)\)"
)
_LOOP = re.compile(r"( *)for (?:\w+, )?(\w+) in ")


def mended(code: str, opening: str, procedure: Procedure) -> str:
    """Return the code that follows the opening, with its slips mended."""
    for pattern, spelling in _SPELLINGS.items():
        is_meant = any(re.search(pattern, it) for it in (procedure.text, opening))
        code = code if is_meant else re.sub(pattern, spelling, code)
    if f"{{{INPUT}}}" in procedure.text:
        code = _STRING.sub(_with_the_input_filled_in, code)
    if procedure.output and procedure.output.schema.get("type") == "array":
        code = re.sub(r'(?m)\breturn "[^"]*"\.join(?=\(.*\)$)', "return list", code)
    code = _F_STRING.sub(_without_line_breaks_in_braces, code)
    code = _with_lines_appended(_with_commands_spelled_out(code), procedure)
    code = _without_made_up_orders(_without_unfilled_answers(code, procedure), procedure)
    code = _without_a_sent_answer(code, procedure)
    try:
        unbound = set(procedure.fields) - bound_names(parse_python(opening + code)) - {INPUT}
        return _without_idle_lines(_with_fields_looked_up(code, unbound), procedure)
    except SyntaxError:
        return code


def _with_the_input_filled_in(string: re.Match[str]) -> str:
    is_a_template = re.findall(r"\{.*?\}", string[0]) == [f"{{{INPUT}}}"]
    return f"f{string[0]}" if is_a_template and string[0].startswith('"') else string[0]


def _without_line_breaks_in_braces(f_string: re.Match[str]) -> str:
    """Python 3.11 allows no backslash there."""
    return re.sub(r"\{[^{}]*\}", lambda it: it[0].replace(r"'\n'", "chr(10)"), f_string[0])


def _with_commands_spelled_out(code: str) -> str:
    """A command that is first put in a variable could be neither checked nor quoted."""
    for found in _COMMAND_IN_A_VARIABLE.finditer(code):
        if len(re.findall(rf"\b{found['name']}\b", code)) == 2:
            code = code.replace(found[0], f"{found['indent']}{found['call']}{found['command']})")
    return code


def _with_lines_appended(code: str, procedure: Procedure) -> str:
    """The model may open a file and append to it like a list, with no write after that."""
    for file in (each for each in procedure.modes if code.count(f'"{each}"') == 1):
        opening = rf'(?m)^(\w+) = (load|open\w*)\("{re.escape(file)}".*\n'
        if (opened := re.search(opening, code)) and f"{opened[1]}.append(" in code:
            rest = code.replace(opened[0], "")
            appended = re.sub(rf"\b{opened[1]}\.append\(", f'append_file("{file}", ', rest)
            code = code if re.search(rf"\b{opened[1]}\b(?!\.\w+\")", appended) else appended
    return code


def _without_unfilled_answers(code: str, procedure: Procedure) -> str:
    """For a case that the prose leaves open, the model answers with the bare wording."""
    for wording in (text for each in procedure.demands_to("answer") for text in each.texts):
        is_filled = re.search(rf'return f"{pattern_for(wording, procedure)}', code)
        slots = (each for each in parts_of(wording, procedure) if isinstance(each, Slot))
        if is_filled and any(not each.may_stay for each in slots):
            code = re.sub(rf'(?m)return "{re.escape(wording)}".*$', "pass", code)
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
    last = procedure.sentences[-1]
    giving = last.demands_to(*WRITING, "send")
    ends_in_an_action = any(it.target or (it.texts and procedure.can(it.action)) for it in giving)
    if last.demands_to("fail") and procedure.demands_to(*WRITING, "send"):
        ends_in_an_action = True
    return not ends_in_an_action or bool(_AN_ANSWER.search(outside_quotations(procedure.text)))

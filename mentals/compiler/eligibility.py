"""This module says why an instruction must stay prose, where no model is needed to tell."""

import ast

from mentals.lang.flow import ASK, BUILT_IN_NAMES, calls_of, parse_python, python_name
from mentals.lang.instruction import ROOT, Flow, Instruction, Skill
from mentals.lang.program import Program

SINGLE_JUDGEMENT = "it is a single judgement"
_NOTES = "memory"
_CONTROL = (ast.For, ast.While, ast.If, ast.IfExp, ast.Match, ast.comprehension, ast.Lambda)
_ARITHMETIC = (ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Pow)  # `+` and `%` also build texts


def obstacle_in_source(it: Instruction, program: Program) -> str | None:
    """Return what the instruction relies on that a flow cannot have, if anything."""
    assert it.prose is not None
    names = [use.name for use in it.uses if not use.server]
    if it.prose.memory:
        return "a model reads what its `## memory:` recalls"
    if it.key.name != ROOT and it.inserts_input():
        return "it inserts the run's input, which only root's flow has"
    if any(use.target and isinstance(program.target(use).body, Skill) for use in it.uses):
        return "it uses a skill, which is written for a model"
    if _NOTES in program.tools() and _NOTES not in names:
        return "it may rely on the notes of other instructions"
    spelled = [python_name(name) for name in names]
    for name in spelled:
        if name in BUILT_IN_NAMES or spelled.count(name) > 1:
            return f"a flow cannot call `{name}` by that name"
    return None


def is_single_judgement(flow: Flow) -> bool:
    """Tell whether a flow without callees only passes a question on, or gives a fixed answer."""
    tree = parse_python(flow.text)
    questions = len(list(calls_of(tree, ASK)))
    if questions == 0:
        return not flow.names & BUILT_IN_NAMES and not {"random", "time", "datetime"} & flow.names
    has_steps = any(isinstance(node, _CONTROL + _ARITHMETIC) for node in ast.walk(tree))
    return questions == 1 and not has_steps

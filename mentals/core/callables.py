"""This module offers an instruction's callees to the model, and looks up the model's calls."""

from collections.abc import Mapping
from typing import Any

from mentals.base.signatures import ASKING, Parameter, Signature
from mentals.base.text import as_text, one_line
from mentals.core.arguments import missing_arguments
from mentals.core.parallel import ParallelPlanner
from mentals.core.ports import Tool
from mentals.core.tool_bindings import ToolBindings
from mentals.core.turns import Call, Flaw
from mentals.lang.instruction import INPUT, Instruction, Skill, fill
from mentals.lang.names import fold
from mentals.lang.program import Program, Values

_DESCRIPTION_WIDTH = 200
_ANY_VALUE: Mapping[str, Any] = {}


class Callables:
    """The tools and instructions that one instruction may call, with their signatures."""

    def __init__(
        self,
        caller: Instruction,
        program: Program,
        bindings: ToolBindings,
        values: Values,
        planner: ParallelPlanner,
    ) -> None:
        self._targets: dict[str, Instruction | Tool] = {fold(caller.name): caller}
        self._targets[caller.key.name] = caller  # an imported root has its file's name too
        signatures, callees = [], []
        tools = bindings.get(caller.key, {})  # a flow's question has none
        for use in caller.uses:
            for tool in tools.get(use, ()):
                self._targets[fold(tool.signature.name)] = tool
                signatures.append(tool.signature)
            if use.target:
                self._targets[fold(use.name)] = target = program.target(use)
                signatures.append(_signature(use.name, target, values[target.key.file]))
                if target is not caller and not isinstance(target.body, Skill):
                    callees.append(target)
        self.signatures = tuple(signatures)
        self.can_overlap = caller.parallel or any(map(planner.can_overlap_itself, callees))
        self._caller = caller

    def find(self, call: Call) -> Instruction | Tool | Flaw:
        """Return what the call names, or the reason why it cannot be made."""
        target = self._targets.get(fold(call.name))
        if target is None:
            return Flaw("unknown", one_line(call.name, 80))
        if isinstance(target, Tool):
            missing = missing_arguments(target.signature, call.arguments)
        else:
            needs_input = target.input and target is not self._caller
            missing = [INPUT] if needs_input and not call.arguments else []
        return Flaw("missing", ", ".join(f"`{name}`" for name in missing)) if missing else target


def input_of(call: Call) -> str | None:
    """Return an instruction's input. If the call has other keys, it is all of the arguments."""
    value = call.arguments if call.arguments.keys() - {INPUT} else call.arguments.get(INPUT)
    return None if value is None or value == "null" else as_text(value)


def _signature(name: str, instruction: Instruction, values: Mapping[str, str]) -> Signature:
    description = fill(instruction.description, values)
    task = None
    if not instruction.described:
        task = one_line(description, _DESCRIPTION_WIDTH)
        description = f"{ASKING.format(name)} {task}"
    if instruction.input == ():
        return Signature(name, description, (), result="{name} answered:\n{result}", task=task)
    prose = fill(instruction.input, values) if instruction.input else "plain text"
    schema = _ANY_VALUE if prose.startswith(("{", "[")) else {"type": "string"}
    result = 'For "{input}", {name} answered:\n{result}'
    return Signature(
        name, description, (Parameter(INPUT, prose, schema),), result=result, task=task
    )

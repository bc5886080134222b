"""This module builds an agent with candidate flows in it, and checks them without a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mentals.base.signatures import Signature, native_signatures
from mentals.compiler.faithfulness import departures
from mentals.compiler.file_text import function_text, with_entries
from mentals.compiler.task import Callees, Records, task_for
from mentals.compiler.tidying import tidied
from mentals.config.secrets import HIDDEN
from mentals.core.tool_bindings import served_tools
from mentals.flows.commands import UnsafeCommand, with_quoted_commands
from mentals.flows.typecheck import check_flow
from mentals.lang.compiled import digest_of, function_name
from mentals.lang.diagnostics import Diagnostic, SourceError
from mentals.lang.flow import parse_python, python_name
from mentals.lang.instruction import Flow, Instruction, Key, fill
from mentals.lang.link import program_from
from mentals.lang.program import Program
from mentals.lang.sources import FLOWS_LINK, MAIN, Sources, flows_name


class Candidate(NamedTuple):
    """A candidate is a flow's code, with what the checks have found in it."""

    code: str
    faults: Sequence[str]
    flow: Flow | None = None  # if it could be read


class CandidateBuilder(NamedTuple):
    """This holds an agent as it is now, and the text of its flows that candidates are added to."""

    program: Program
    text: str
    mcp_tools: Mapping[str, Sequence[Signature]]  # by server
    hide: Callable[[str], str]  # masks secrets

    @property
    def path(self) -> Path:
        return Path(flows_name(self.program.files()[0]))

    def digest_of(self, it: Instruction) -> str:
        return digest_of(it, self.program.instructions)

    def callees_of(self, it: Instruction) -> Callees:
        callees: dict[str, Instruction | Signature] = {}
        for use in (each for each in it.uses if not each.server):
            target = self.program.target(use) if use.target else native_signatures()[use.name]
            callees[python_name(use.name)] = target
        for _, _, signature in served_tools(it, self.mcp_tools):
            callees.setdefault(python_name(signature.name), signature)
        return callees

    def task_for(self, it: Instruction, records: Records) -> str:
        return task_for(it, self.program, self.callees_of(it), records)

    def text_with(self, codes: Mapping[Key, str]) -> str:
        functions = {}
        for key, code in codes.items():
            it = self.program.instructions[key]
            name, prose = function_name(it), self.hide(_prose_of(it))
            functions[name] = function_text(name, self.digest_of(it), prose, code)
        return with_entries(self.text, functions)

    def program_with(self, codes: Mapping[Key, str]) -> Program:
        """Link the agent as a run would. The candidates note which lines they reach."""
        sources, id = self.program.sources, self.path.name
        links = {**sources.links, MAIN: {**sources.links.get(MAIN, {}), FLOWS_LINK: id}}
        sources = Sources({**sources.texts, id: self.text_with(codes)}, links)
        built = program_from(self.program.file, self.program.folder, sources, (), needs_root=False)
        instructions = dict(built.instructions)
        for key in codes:
            flow = instructions[key].body
            assert isinstance(flow, Flow)
            instructions[key] = replace(instructions[key], body=flow._replace(reached=set()))
        return replace(built, root=instructions[built.root.key], instructions=instructions)

    def check(self, it: Instruction, code: str) -> Candidate:
        """Mend the code's slips, quote the data in its commands, and find faults without a run."""
        if HIDDEN in code:
            return Candidate(code, [f"{HIDDEN} is no real value"])
        code = tidied(code, self.callees_of(it))
        try:
            code = with_quoted_commands(code, _prose_of(it))
            if not (tree := parse_python(code)).body:
                return Candidate(code, ["the script has no steps"])
            program = self.program_with({it.key: code})
        except SyntaxError as error:
            return Candidate(
                code, [f"syntax error: {error.msg}, in `{(error.text or '').strip()}`"]
            )
        except UnsafeCommand as error:
            return Candidate(code, [str(error)])
        except SourceError as error:
            return Candidate(code, _worded(error.diagnostics))
        compiled, callees = program.instructions[it.key], self.callees_of(it)
        assert isinstance(compiled.body, Flow)
        faults = _worded(check_flow(compiled, program, callees))
        faults += departures(compiled.body, tree, it, self.task_for(it, {}), callees)
        return Candidate(code, list(dict.fromkeys(faults)), compiled.body)


def _prose_of(it: Instruction) -> str:
    assert it.prose is not None
    return fill(it.prose.text, {})


def _worded(diagnostics: Sequence[Diagnostic]) -> list[str]:
    errors = (each for each in diagnostics if each.severity == "error")
    return [f"{each.message}, in `{each.source_line.strip()}`" for each in errors]

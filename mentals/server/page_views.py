"""This module describes agents, tasks and events as the web page shows them."""

import msgspec

from mentals.base.text import Json, as_text, one_line, shorten, well_formed
from mentals.core.events import Event, Message
from mentals.lang.graph import remarks_on
from mentals.lang.instruction import Flow, Instruction, Prose, fill
from mentals.lang.permissions import KINDS, grants
from mentals.server.agents import ServedAgent
from mentals.server.highlighting import code_block
from mentals.server.markdown import rendered
from mentals.server.service import Service
from mentals.server.tasks import StepResult, Task, TaskStep

MAX_TEXT_LENGTH = 4000  # in the call tree
_ABILITIES = KINDS | {"mcp": "calls MCP servers"}  # short enough for a label


def agent_json(agent: ServedAgent) -> Json:
    program = agent.program
    kinds = {kind for grant in grants(program) for kind in grant.kinds}
    return {
        "name": agent.name,
        "help": rendered(agent.clean(program.help.partition("\n\n")[0])),
        "input": fill(program.root.input or (), {}),
        "takes_input": program.takes_input(),
        "variables": agent.variables_schema(),
        "required": agent.required(),
        "models": list(dict.fromkeys(map(agent.config.model_for, program.models()))),
        "abilities": [text for kind, text in _ABILITIES.items() if kind in kinds],
        "sandbox": agent.config.sandbox.enabled,
    }


def source_json(agent: ServedAgent) -> Json:
    program, nodes, edges, flows = agent.program, {}, [], []
    for instruction in program.reachable():
        kind = "instruction" if isinstance(instruction.body, Prose) else "code"
        source = "#".join(instruction.key)
        nodes[source] = {"name": instruction.name, "kind": kind, "remarks": remarks_on(instruction)}
        for edge, use in instruction.named_edges():
            target = "#".join(use.target) if use.target else use.name
            nodes.setdefault(target, {"name": use.name, "kind": "tool", "remarks": ""})
            edges.append({"from": source, "to": target, "kind": edge})
        if isinstance(instruction.body, Flow) and (instruction.prose or instruction.description):
            flows.append(_flow_json(agent, instruction, instruction.body))
    texts = program.sources.texts.items()
    files = [{"name": id or f"{agent.name}.gen", "text": agent.clean(text)} for id, text in texts]
    node_list = [{"id": id, **node} for id, node in nodes.items()]
    return {"files": files, "nodes": node_list, "edges": edges, "flows": flows}


def _flow_json(agent: ServedAgent, instruction: Instruction, flow: Flow) -> Json:
    words = fill(flow.prose.text if flow.prose else instruction.description, {})
    return {
        "name": instruction.name,
        "is_compiled": instruction.is_compiled,
        "prose": rendered(agent.clean(words)),
        "code": code_block(agent.clean(flow.text).strip("\n"), "python"),
    }


def summary_json(service: Service, task: Task) -> Json:
    firsts = (step.input or ", ".join(step.attached) for step in task.steps)
    return {
        "id": task.id,
        "agent": task.agent_name,
        "created": task.created,
        "status": task.status,
        "title": one_line(next(firsts, task.input or ""), 120),
        "usage": task.usage(),
        "agent_fault": service.agents.left_out.get(task.agent),
    }


def step_json(step: TaskStep) -> Json:
    return {
        "id": step.id,
        "kind": step.kind,
        "run": step.run,
        "input": step.input,
        "attached": step.attached,
        "ending": step.result and _ending_json(step.result),
    }


def _ending_json(result: StepResult) -> Json:
    question = result.question
    is_approval = question is not None and question.kind == "approval"
    texts = result.messages if is_approval else result.texts()
    return {
        "status": result.status,
        "said": [_said(text) for text in texts],
        "messages": len(result.messages),
        "question": question,
        "error": result.error_without_hint,
        "hint": result.hint,
        "limit": result.limit,
        "memories": result.memories,
        "warnings": result.warnings,
    }


def _said(text: str) -> Json:
    return {"text": text, "nodes": rendered(text)}


def event_json(event: Event) -> Json:
    """Describe an event for the call tree, with its long texts shortened."""
    if isinstance(event, Message):
        return {"type": event.type, **_said(event.text)}
    fields: Json = msgspec.to_builtins(event)
    arguments = fields.get("arguments", {})
    fields["arguments"] = {well_formed(key): as_text(each) for key, each in arguments.items()}
    for texts in (fields, fields["arguments"]):
        for key in [key for key, each in texts.items() if isinstance(each, str)]:
            texts[key] = well_formed(shorten(texts[key], MAX_TEXT_LENGTH))
    return fields

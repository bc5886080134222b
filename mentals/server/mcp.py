"""Agents as the tools of an MCP server, over stdio. They work in the current folder."""

import asyncio
import json
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import mcp_types as types
from boltons.cacheutils import LRU
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mentals.base.errors import MentalsError, UsageError
from mentals.base.text import Json, as_text, did_you_mean, well_formed
from mentals.core.events import Called, Entered, Event, Message
from mentals.journal.entries import NumberedQuestion
from mentals.journal.recorder import Recorder, new_recorder, reopen
from mentals.journal.runs import JournalLocation
from mentals.lang.output import embeddable_schema
from mentals.lang.program import INPUT, fill
from mentals.run.result import Result, final_output
from mentals.run.spec import Answer
from mentals.server.agents import Agents, ServedAgent

McpRequest = ServerRequestContext[Any]
_ANSWER, _RESULT = "answer", "result"
_MOST_WAITING = 1000
_PROGRESS = count(1)  # it must rise, across a call's questions too
_CAN_ASK = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


class _Waiting(NamedTuple):
    agent: ServedAgent
    location: JournalLocation
    result: Result
    question: NumberedQuestion
    lead: Sequence[str]  # the messages since the last one


class McpServer:
    def __init__(self, agents: Agents) -> None:
        self._agents: dict[str, ServedAgent] = {}
        for agent in agents.values():
            name = re.sub(r"[^A-Za-z0-9_-]", "_", agent.name)[:64]
            if (other := self._agents.setdefault(name, agent)) is not agent:
                files = f"{other.program.file} and {agent.program.file}"
                raise UsageError(f"{files} would both be the tool `{name}`", "rename one of them")
        # By what the client brings back with the answer. One that is dropped can still be resumed.
        self._waiting: dict[str, _Waiting] = LRU(_MOST_WAITING)

    async def serve(self, version: str) -> None:
        """Until stdin closes."""
        server = Server("mentals", version=version, on_list_tools=self.list, on_call_tool=self.call)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    async def list(self, context: McpRequest, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(*each) for each in self._agents.items()])

    async def call(
        self, context: McpRequest, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            state = await self._begin(context, params)
            while isinstance(state, _Waiting):
                question = _question(state)
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    self._waiting[key := secrets.token_urlsafe()] = state
                    asked: types.InputRequests = {_ANSWER: types.ElicitRequest(params=question)}
                    return types.InputRequiredResult(input_requests=asked, request_state=key)
                state = await _go_on(context, state, await _elicited(context, question))
        except MentalsError as error:
            return _reply([str(error)], is_error=True)
        return state

    async def _begin(
        self, context: McpRequest, params: types.CallToolRequestParams
    ) -> types.CallToolResult | _Waiting:
        if params.request_state is not None:
            if (waiting := self._waiting.pop(params.request_state, None)) is None:
                raise UsageError("no run is waiting for that answer")
            return await _go_on(context, waiting, (params.input_responses or {}).get(_ANSWER))
        if (agent := self._agents.get(params.name)) is None:
            hint = did_you_mean(params.name, self._agents)
            raise UsageError(f"there is no tool `{params.name}`", hint)
        arguments = dict(params.arguments or {})
        input = arguments.pop(INPUT, None)
        text = "" if input is None else as_text(input)
        agent.require_input(text)
        variables, recorder = agent.variables(arguments), new_recorder(None, agent.path, Path())
        return await _sit(context, agent, recorder, text, variables)


async def _go_on(
    context: McpRequest, waiting: _Waiting, reply: object
) -> types.CallToolResult | _Waiting:
    """Only the client's user answers: its model must not approve what it asked for itself."""
    match reply:
        case types.ElicitResult(action="accept", content={"answer": str(answer)}):
            pass
        case types.ElicitResult(action="decline") if waiting.question.is_approval:
            answer = "no"
        case _:
            return _outcome(waiting.agent, waiting.result)
    recorder, recorded = reopen(waiting.location)
    with closing(recorder):
        known = Answer(recorded, answer, waiting.question.number)
        return await _sit(context, waiting.agent, recorder, answer=known)


async def _sit(
    context: McpRequest,
    agent: ServedAgent,
    recorder: Recorder,
    input: str = "",
    variables: Mapping[str, str] = {},
    answer: Answer | None = None,
) -> types.CallToolResult | _Waiting:
    doings, new_messages = asyncio.Queue[str](), []

    def emit(event: Event) -> None:
        if isinstance(event, Entered | Called):
            doings.put_nowait(event.instruction if isinstance(event, Entered) else event.name)
        elif isinstance(event, Message) and not event.replayed:
            new_messages.append(event.text)

    async def report() -> None:
        while True:
            doing = await doings.get()
            await context.session.report_progress(next(_PROGRESS), message=doing)

    session = agent.session(recorder, Path.cwd(), emit, answer)
    reporting = asyncio.create_task(report())
    running = asyncio.create_task(session.run_and_finish(input, variables))
    try:
        ending = await asyncio.shield(running)
    finally:
        reporting.cancel()
        running.cancel()
        with anyio.CancelScope(shield=True):  # or the SDK would cancel the cleaning up too
            await asyncio.wait([running])
    result = session.result(ending)
    if (asked := recorder.question) and context.session.check_client_capability(_CAN_ASK):
        return _Waiting(agent, recorder.location, result, asked, new_messages)
    return _outcome(agent, result)


def _tool(name: str, agent: ServedAgent) -> types.Tool:
    program, defaults = agent.program, agent.defaults()
    about = fill(program.root.input or ("any text (optional)",), {})
    properties = {INPUT: {"type": "string", "description": about}}
    for variable, default in defaults.items():
        properties[variable] = {"type": "string"} | ({"default": default} if default else {})
    required = [INPUT] if program.needs_input() else []
    required += [variable for variable, default in defaults.items() if default == ""]
    schema = {"type": "object", "properties": properties, "required": required}
    return types.Tool(
        name=name,
        description=program.help or fill(program.root.description, {}),
        input_schema=schema | {"additionalProperties": False},
        output_schema=_output_schema(agent),
    )


def _is_wrapped(agent: ServedAgent) -> bool:
    """Most clients take only an object for a tool's output."""
    output = agent.program.root.output
    return output is not None and output.schema.get("type") != "object"


def _output_schema(agent: ServedAgent) -> Json | None:
    if not (output := agent.program.root.output):
        return None
    if not _is_wrapped(agent):
        return output.schema
    part, definitions = embeddable_schema(output.schema)
    return {"type": "object", "properties": {_RESULT: part}, "required": [_RESULT], **definitions}


async def _elicited(context: McpRequest, question: types.ElicitRequestFormParams) -> object:
    with suppress(MCPError):
        form = question.message, question.requested_schema
        return await context.session.elicit_form(*form, context.request_id)
    return None


def _question(waiting: _Waiting) -> types.ElicitRequestFormParams:
    text = "\n\n".join([*waiting.lead, waiting.question.text])
    kind = {"type": "string"} | ({"enum": ["yes", "no"]} if waiting.question.is_approval else {})
    schema = {"type": "object", "properties": {_ANSWER: kind}, "required": [_ANSWER]}
    return types.ElicitRequestFormParams(message=text, requested_schema=schema)


def _outcome(agent: ServedAgent, result: Result) -> types.CallToolResult:
    warnings = [f"Warning: {text}" for text in result.warnings]
    if result.output is None:
        fault = result.error if result.question is None else f"The agent asks: {result.question}"
        way_on = result.resume and f"A person can go on with: {result.resume}"
        error = "\n".join(filter(None, [fault, way_on]))
        return _reply([*result.messages, error, *warnings], is_error=True)
    answer = final_output(result.output, "".join(result.messages[-1:]))
    reply = _reply([*result.messages, answer, *warnings])
    if agent.program.root.output:
        value = json.loads(result.output)
        reply.structured_content = {_RESULT: value} if _is_wrapped(agent) else value
    return reply


def _reply(texts: Iterable[str], is_error: bool = False) -> types.CallToolResult:
    blocks = (types.TextContent(text=well_formed(text)) for text in texts if text)
    return types.CallToolResult(content=list(blocks), is_error=is_error)

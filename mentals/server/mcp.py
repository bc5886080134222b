"""This module offers agents as MCP tools over stdio. They work in the current folder."""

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
from mentals.core.ports import ExtraInputs
from mentals.journal.entries import NumberedQuestion
from mentals.journal.recorder import Recorder, new_recorder, reopen
from mentals.journal.runs import JournalLocation
from mentals.lang.instruction import INPUT, fill
from mentals.lang.output import embeddable_schema
from mentals.run.result import Result, final_output
from mentals.run.spec import Answer
from mentals.server.agents import Agents, ServedAgent

McpRequest = ServerRequestContext[Any]
_ANSWER, _RESULT = "answer", "result"
_MAX_WAITING = 1000
_PROGRESS = count(1)  # it must rise, across a call's questions too
_CAN_ASK = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


class _WaitingRun(NamedTuple):
    agent: ServedAgent
    location: JournalLocation
    result: Result
    question: NumberedQuestion
    messages: Sequence[str]  # those since the last question


class McpServer:
    """Lists the agents as tools, runs them, and passes their questions to the client's user."""

    def __init__(self, agents: Agents) -> None:
        self._agents: dict[str, ServedAgent] = {}
        for agent in agents.values():
            name = re.sub(r"[^A-Za-z0-9_-]", "_", agent.name)[:64]
            if (other := self._agents.setdefault(name, agent)) is not agent:
                files = f"{other.program.file} and {agent.program.file}"
                raise UsageError(f"{files} would both be the tool `{name}`", "rename one of them")
        # The client brings a run's key back with the answer. A dropped run can still be resumed.
        self._waiting: dict[str, _WaitingRun] = LRU(_MAX_WAITING)

    async def serve(self, version: str) -> None:
        """Serve until stdin closes."""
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
            while isinstance(state, _WaitingRun):
                question = _question(state)
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    self._waiting[key := secrets.token_urlsafe()] = state
                    asked: types.InputRequests = {_ANSWER: types.ElicitRequest(params=question)}
                    return types.InputRequiredResult(input_requests=asked, request_state=key)
                state = await _resume(context, state, await _ask_user(context, question))
        except MentalsError as error:
            return _reply([str(error)], is_error=True)
        return state

    async def _begin(
        self, context: McpRequest, params: types.CallToolRequestParams
    ) -> types.CallToolResult | _WaitingRun:
        if params.request_state is not None:
            if (waiting := self._waiting.pop(params.request_state, None)) is None:
                raise UsageError("no run is waiting for that answer")
            return await _resume(context, waiting, (params.input_responses or {}).get(_ANSWER))
        if (agent := self._agents.get(params.name)) is None:
            hint = did_you_mean(params.name, self._agents)
            raise UsageError(f"there is no tool `{params.name}`", hint)
        arguments = dict(params.arguments or {})
        input = arguments.pop(INPUT, None)
        text = "" if input is None else as_text(input)
        agent.require_input(text)
        variables, recorder = agent.variables(arguments), new_recorder(None, agent.path, Path())
        return await _run_attempt(context, agent, recorder, text, variables)


async def _resume(
    context: McpRequest, waiting: _WaitingRun, reply: object
) -> types.CallToolResult | _WaitingRun:
    """Resume with the user's answer. The client's model must not approve its own request."""
    match reply:
        case types.ElicitResult(action="accept", content={"answer": str(answer)}):
            pass
        case types.ElicitResult(action="decline") if waiting.question.is_approval:
            answer = "no"
        case _:
            return _tool_result(waiting.agent, waiting.result)
    recorder, recorded = reopen(waiting.location)
    with closing(recorder):
        given = Answer(recorded, answer, waiting.question.number)
        return await _run_attempt(context, waiting.agent, recorder, answer=given)


async def _run_attempt(
    context: McpRequest,
    agent: ServedAgent,
    recorder: Recorder,
    input: str = "",
    variables: Mapping[str, str] = {},
    answer: Answer | None = None,
) -> types.CallToolResult | _WaitingRun:
    activities, new_messages = asyncio.Queue[str](), []

    def emit(event: Event) -> None:
        if isinstance(event, Entered | Called):
            activities.put_nowait(event.instruction if isinstance(event, Entered) else event.name)
        elif isinstance(event, Message) and not event.replayed:
            new_messages.append(event.text)

    async def report() -> None:
        while True:
            activity = await activities.get()
            await context.session.report_progress(next(_PROGRESS), message=activity)

    session = agent.session(recorder, Path.cwd(), emit, answer, ExtraInputs())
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
        return _WaitingRun(agent, recorder.location, result, asked, new_messages)
    return _tool_result(agent, result)


def _tool(name: str, agent: ServedAgent) -> types.Tool:
    program = agent.program
    about = fill(program.root.input or ("any text (optional)",), {})
    properties = {INPUT: {"type": "string", "description": about}} | agent.variables_schema()
    required = [INPUT] if program.needs_input() else []
    required += agent.required()
    schema = {"type": "object", "properties": properties, "required": required}
    return types.Tool(
        name=name,
        description=program.help or fill(program.root.description, {}),
        input_schema=schema | {"additionalProperties": False},
        output_schema=_output_schema(agent),
    )


def _is_wrapped(agent: ServedAgent) -> bool:
    """Tell whether the output needs an object around it, since most clients take no other."""
    output = agent.program.root.output
    return output is not None and output.schema.get("type") != "object"


def _output_schema(agent: ServedAgent) -> Json | None:
    if not (output := agent.program.root.output):
        return None
    if not _is_wrapped(agent):
        return output.schema
    part, definitions = embeddable_schema(output.schema)
    return {"type": "object", "properties": {_RESULT: part}, "required": [_RESULT], **definitions}


async def _ask_user(context: McpRequest, question: types.ElicitRequestFormParams) -> object:
    with suppress(MCPError):
        form = question.message, question.requested_schema
        return await context.session.elicit_form(*form, context.request_id)
    return None


def _question(waiting: _WaitingRun) -> types.ElicitRequestFormParams:
    text = "\n\n".join([*waiting.messages, waiting.question.text])
    choices = ["yes", "no"] if waiting.question.is_approval else list(waiting.question.choices)
    kind = {"type": "string"} | ({"enum": choices} if choices else {})
    schema = {"type": "object", "properties": {_ANSWER: kind}, "required": [_ANSWER]}
    return types.ElicitRequestFormParams(message=text, requested_schema=schema)


def _tool_result(agent: ServedAgent, result: Result) -> types.CallToolResult:
    warnings = [f"Warning: {text}" for text in result.warnings]
    if result.output is None:
        cause = result.error if result.question is None else f"The agent asks: {result.question}"
        remedy = result.resume and f"A person can go on with: {result.resume}"
        error = "\n".join(filter(None, [cause, remedy]))
        return _reply([*result.messages, error, *warnings], is_error=True)
    answer = final_output(result.output, "".join(result.messages[-1:]))
    texts = [*result.messages, answer, result.error or "", *warnings]
    reply = _reply(texts, is_error=result.error is not None)  # if `## success:` is false
    if agent.program.root.output:
        value = json.loads(result.output)
        reply.structured_content = {_RESULT: value} if _is_wrapped(agent) else value
    return reply


def _reply(texts: Iterable[str], is_error: bool = False) -> types.CallToolResult:
    blocks = (types.TextContent(text=well_formed(text)) for text in texts if text)
    return types.CallToolResult(content=list(blocks), is_error=is_error)

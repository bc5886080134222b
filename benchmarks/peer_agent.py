"""Run an agent's test on smolagents' CodeAgent, with mentals' tools, engine and checks."""

import asyncio
import os
from contextlib import chdir

from smolagents import ChatMessage, CodeAgent, Model, Tool
from smolagents.models import get_clean_message_list, tool_role_conversions

from mentals.base.errors import AgentFailed, LimitError, MentalsError
from mentals.base.text import as_text
from mentals.core.reads import ReadLog
from mentals.core.turns import Call, Usage
from mentals.lang.instruction import INPUT, Code, Prose, fill
from mentals.lang.output import validate_answer
from mentals.memory.service import MemoryService
from mentals.testing.expectations import Observed, unmet_expectations
from mentals.testing.scratch import scratch_folder
from mentals.tools.toolbox import open_tools

CAP_SECONDS = 240


class Ended(BaseException):
    """This carries an error past smolagents, which would show an Exception to the model."""


async def run_smolagents(test, config, pool):
    prose = [it.body for it in test.program.reachable() if isinstance(it.body, Prose)]
    if test.case.stand_ins or any(it.insertions or it.memory for it in prose):
        raise NotImplementedError(f"{test.name} has stand-ins, insertions or a memory")
    answers = iter(test.case.answers)

    async def ask(question):
        return next(answers, None)

    with scratch_folder(test, config) as (folder, config), chdir(folder):
        memory = MemoryService(config, lambda event: None, "")
        tools = open_tools(test.program, (), config, folder, ask, memory, None, ReadLog())
        async with tools as offered:
            run = Run(test, config, pool, tools=offered[0], run_code=offered[2])
            try:
                ending = await asyncio.to_thread(run.perform, test.program.root, test.case.input)
            except Ended as ended:
                (ending,) = ended.args
        await memory.aclose()
        return unmet_expectations(test.case.expect, run.seen, ending, folder, os.fspath), run.usage


class Run(Model):
    """smolagents runs in a thread, and hands each request and call to the event loop."""

    def __init__(self, test, config, pool, tools, run_code):
        super().__init__()
        self.test, self.config, self.tools, self.run_code = test, config, tools, run_code
        self.model, self.endpoint = pool.endpoint(config.model_for(None))
        self.values = test.program.values(test.variables, test.case.input)
        self.seen, self.usage, self.notes = Observed(), Usage(), {}
        self.loop = asyncio.get_running_loop()
        self.deadline = self.loop.time() + CAP_SECONDS

    def wait(self, work):
        capped = asyncio.wait_for(work, self.deadline - self.loop.time())
        try:
            return asyncio.run_coroutine_threadsafe(capped, self.loop).result()
        except TimeoutError:
            raise Ended(LimitError("the time ran out")) from None
        except MentalsError as error:
            raise Ended(error) from None

    def generate(self, messages, stop_sequences=None, **_):
        turns = get_clean_message_list(
            messages, tool_role_conversions, flatten_messages_as_text=True
        )
        return ChatMessage(role="assistant", content=self.complete(turns, stop_sequences))

    def complete(self, turns, stop=None):
        if self.usage.steps >= (self.test.case.max_steps or self.config.limits.max_steps):
            raise Ended(LimitError("the steps ran out"))
        body = {"model": self.model, "messages": turns, "stop": stop or []}
        body["temperature"] = self.config.llm.temperature
        reply = self.wait(self.endpoint.complete(body, lambda text: None, lambda event: None))
        read, wrote = reply.usage["prompt_tokens"], reply.usage["completion_tokens"]
        self.usage += Usage(steps=1, input_tokens=read, output_tokens=wrote)
        return reply.content

    def perform(self, it, input):
        values = self.values[it.key.file]
        if isinstance(it.body, Code):
            return self.text_of(self.wait(self.run_code(it, input, values, False)))
        task = [fill(it.body.text, values), input and f"Input: {input}"]
        task += [f"Note `{note.keyword}`: {note.content}" for note in self.notes.values()]
        task += [it.output and f"The answer is JSON alone, which {it.output.text}"]
        text = "\n\n".join(filter(None, task))
        if not (it.uses or it.verifier or it.output):  # nobody would make an agent of this
            system = {"role": "system", "content": "Reply with the answer alone."}
            return self.complete([system, {"role": "user", "content": text}]).strip()

        def is_accepted(answer, *_, **__):
            answer = validate_answer(as_text(answer), it.output) if it.output else as_text(answer)
            if it.verifier:
                self.seen.calls.append(Call(it.verifier.name, {}))
                self.perform(self.test.program.target(it.verifier), answer)
            return True

        agent = CodeAgent(
            [self.helper(use) if use.target else self.native(use.name) for use in it.uses],
            self,
            final_answer_checks=[is_accepted],
            executor_kwargs={"timeout_seconds": None},
            additional_authorized_imports=["json"],
            verbosity_level=-1,
        )
        return as_text(agent.run(text))

    def helper(self, use):
        it = self.test.program.target(use)
        values = self.values[it.key.file]
        about = {"type": "string", "description": fill(it.input or (), values) or "plain text"}
        inputs = {} if it.input == () else {INPUT: about | {"nullable": not it.input}}
        description = fill(it.description, values)
        return self.tool(
            use.name,
            description,
            inputs,
            lambda given: self.perform(it, as_text(given.get(INPUT, ""))),
        )

    def native(self, name):
        signature, call = self.tools[name]
        inputs = {
            each.name: {**each.schema, "description": each.description}
            | ({} if each.required else {"nullable": True})
            for each in signature.parameters
        }
        return self.tool(
            name, signature.description, inputs, lambda given: self.text_of(self.wait(call(given)))
        )

    def tool(self, name, description, inputs, perform):
        def forward(_, *unnamed, **named):
            arguments = dict(zip(inputs, unnamed, strict=False)) | named
            self.seen.calls.append(Call(name, arguments))
            return perform(arguments)

        fields = {"name": name, "description": description, "inputs": inputs, "forward": forward}
        fields |= {"output_type": "string", "skip_forward_signature_validation": True}
        return type(name, (Tool,), fields)()

    def text_of(self, outcome):
        if outcome.ends_run:
            raise Ended(AgentFailed(outcome.text))
        if outcome.failed:
            raise RuntimeError(outcome.text)
        if outcome.message is not None:
            self.seen.messages.append(outcome.message)
        if outcome.note:
            self.notes[outcome.note.keyword] = outcome.note
        if outcome.wanted_note:
            return self.notes[outcome.wanted_note].content
        return outcome.text.removesuffix("[exit status 0]").strip()

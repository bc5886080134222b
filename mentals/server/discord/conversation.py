"""This module carries one channel's messages to its task, and the task's results back."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol

from mentals.base.errors import EndpointError, LimitError, MentalsError, UsageError
from mentals.lang.instruction import Prose
from mentals.server.agents import ServedAgent
from mentals.server.discord.posts import Post, posts_for, posts_of_messages, posts_of_result
from mentals.server.discord.state import BotState, Channel, Incoming, Upload
from mentals.server.discord.uploads import receive
from mentals.server.errors import NotFound, TaskRunning, TooBusy
from mentals.server.service import Service
from mentals.server.tasks import StepDetails, Task, TaskStep

PATIENCE_SECONDS = 900  # for which an open question keeps the channel's other messages waiting
_RETRY_SECONDS = 5


class Unreachable(Exception):
    """Discord cannot be reached for now."""


class Place(Protocol):
    """This is the Discord side of a conversation. Its methods may raise Unreachable."""

    id: int

    async def post(self, post: Post, about: str) -> int:
        """Post about a step or a message, and return the id. Discord drops a recent duplicate."""

    async def show_typing(self) -> None: ...

    async def download(self, upload: Upload) -> bytes: ...


class Conversation:
    """Works through a channel's inbox in order. It can start from any state that was saved."""

    def __init__(
        self,
        service: Service,
        agent: ServedAgent,
        state: BotState,
        place: Place,
        log: Callable[[str], None],
    ) -> None:
        self._service, self._agent, self._state = service, agent, state
        self._place, self._log = place, log
        self.channel: Channel = state.channels[place.id]
        self._has_mail = asyncio.Event()

    def add(self, incoming: Incoming) -> None:
        self.channel.inbox.append(incoming)
        self._state.save()
        self._has_mail.set()

    def last_step(self) -> tuple[TaskStep, int] | None:
        """Return the last step and the user who started its run, if it has ended and is ours."""
        task = self._task()
        user = _asker(task, task.steps[-1]) if task and task.result else None
        return (task.steps[-1], user) if task and user else None

    def is_all_told(self) -> bool:
        task = self._task()
        return task is not None and self.channel.steps_told == len(task.steps)

    def patience_left(self) -> float:
        """Return for how many seconds more a posted question keeps other messages waiting."""
        task = self._task()
        is_asked = task and task.is_waiting and self.is_all_told()
        left = self.channel.told_at + PATIENCE_SECONDS - time.time()
        return max(left, 0) if is_asked and self.last_step() else 0

    async def run(self) -> None:
        while True:
            self._has_mail.clear()
            try:
                if await self._advance():
                    continue
                seconds = self.patience_left() if self.channel.inbox else None
            except (Unreachable, MentalsError) as error:
                self._log(f"channel {self._place.id} has to wait: {error}")
                seconds = _RETRY_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_mail.wait(), seconds)

    async def _advance(self) -> bool:
        """Do the next thing, and tell whether there was one."""
        task = self._task()
        if task and self.channel.steps_told < len(task.steps):
            await self._tell(task, task.steps[self.channel.steps_told])
            return True
        ready = (each for each in self.channel.inbox if each.for_step or not self.patience_left())
        if (incoming := next(ready, None)) is None:
            return False
        try:
            await self._take(task or self._new_task(), incoming)
        except (TaskRunning, TooBusy):
            raise
        except (UsageError, EndpointError) as error:
            await self._reply(incoming, "refusal", self._refusal(incoming, error))
        self.channel.inbox.remove(incoming)
        self._state.save()
        return True

    def _task(self) -> Task | None:
        with suppress(NotFound):  # it may have been deleted on the web page
            return self._service.store.get(self.channel.task)
        return None

    def _new_task(self) -> Task:
        scope = f"discord {self._place.id}" if self.channel.is_private else ""
        task = self._service.create(self._agent, None, {}, memory_scope=scope)
        self.channel.task, self.channel.steps_told, self.channel.posted = task.id, 0, []
        self._state.save()
        return task

    async def _take(self, task: Task, incoming: Incoming) -> None:
        if any(step.additional.get("message") == incoming.id for step in task.steps):
            return  # it was taken just before a restart, or Discord has sent it twice
        if incoming.for_step and incoming.for_step not in (step.id for step in task.steps[-1:]):
            if not incoming.is_press:
                await self._reply(incoming, "late", "That question has been answered already.")
            return
        attached, remarks = await receive(self._service, task, incoming, self._place.download)
        await self._reply(incoming, "uploads", "\n".join(remarks))
        text = self._agent.reveal_secrets(incoming.text, incoming.fingerprints)
        origin = {"message": incoming.id, "user": incoming.user}
        details = StepDetails(additional=origin, attached=attached)
        if incoming.for_step and task.is_waiting:
            await self._service.answer_with_files(task, text, **details)
        elif incoming.for_step:
            self._service.resume(task, **details)
        elif text or attached or not remarks:
            self._start(task, incoming.speaker, text, details)

    def _start(self, task: Task, speaker: str, text: str, details: StepDetails) -> None:
        """Name the speaker in the input, unless that is data for code or for an `{{input}}`."""
        root = self._agent.program.root
        if not details["attached"]:
            self._agent.require_input(text)
        if task.status not in (LimitError.status, UsageError.status):  # it would only fail again
            details["unfinished"] = task.unfinished_runs()
        if isinstance(root.body, Prose) and not root.inserts_input():
            text = f"{speaker}: {text}"
        else:
            details["rules"] = f"The input comes from {speaker}."
        self._service.start(task, text, **details)

    def _refusal(self, incoming: Incoming, error: MentalsError) -> str:
        self._log(f"message {incoming.id} was refused: {error}")
        if incoming.for_step and error.hint.startswith("answer "):
            return f"Please {error.hint}."
        if type(error) is UsageError:  # the server's own errors can name its addresses
            return f"I cannot take that: {self._agent.clean(error.message)}"
        return "I cannot take that. The bot's log says why."

    async def _reply(self, incoming: Incoming, key: str, text: str) -> None:
        for post in posts_for(key, text):
            await self._place.post(post, str(incoming.id))

    async def _tell(self, task: Task, step: TaskStep) -> None:
        if _asker(task, step):
            if step.result is None:
                return await self._follow(task, step)
            await self._post(step, posts_of_result(step.result))
            if step.result.error:
                self._log(f"run {step.run}: {step.result.error}")
        self.channel.steps_told += 1
        self.channel.posted, self.channel.told_at = [], time.time()
        self._state.save()
        return None

    async def _follow(self, task: Task, step: TaskStep) -> None:
        """Post an open step's messages as they come. One that a restart has left goes on."""
        running, seen = self._service.recover(task), 0
        typing = asyncio.create_task(self._place.show_typing())
        try:
            async for _ in running.changes():
                posts, seen = list(posts_of_messages(running.messages, seen)), len(running.messages)
                await self._post(step, posts)
            await running.ended()
        finally:
            typing.cancel()

    async def _post(self, step: TaskStep, posts: Iterable[Post]) -> None:
        for post in posts:
            if post.key not in self.channel.posted:
                self.channel.last_post = await self._place.post(post, step.id)
                self.channel.posted.append(post.key)
                self._state.save()


def _asker(task: Task, step: TaskStep) -> int | None:
    """Return the user who started the step's run. One from the web page has none."""
    return task.start_of(step.run).additional.get("user")

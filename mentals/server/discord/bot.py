"""This module connects to Discord, and decides which messages and presses count."""

import asyncio
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import discord

from mentals.base.errors import EndpointError, UsageError
from mentals.base.network import proxy_for
from mentals.base.text import one_line, well_formed
from mentals.config.secrets import DISCORD_TOKEN_VARIABLE
from mentals.server.agents import ServedAgent
from mentals.server.discord.conversation import Conversation
from mentals.server.discord.place import NETWORK_ERRORS, DiscordPlace
from mentals.server.discord.state import BotState, Channel, Incoming, Upload
from mentals.server.service import Service

MOST_WAITING = 20  # messages in one channel


class Allowed(NamedTuple):
    """A user is served anywhere. In a channel and its threads, everybody is."""

    users: Collection[int]
    channels: Collection[int]

    def covers(self, user: int, channel: object) -> bool:
        places = (getattr(channel, name, None) for name in ("id", "parent_id"))
        return user in self.users or any(each in self.channels for each in places)


class Bot(discord.Client):
    """Runs one agent. It needs no privileged intent, as it reads only what is addressed to it."""

    def __init__(
        self,
        service: Service,
        agent: ServedAgent,
        state: BotState,
        allowed: Allowed,
        log: Callable[[str], None],
    ) -> None:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # it has no voice
        try:
            proxy = proxy_for(discord.http.Route.BASE)
        except OSError as error:
            raise UsageError(str(error)) from None
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, dm_messages=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            proxy=proxy,
        )
        self._service, self._agent, self._saved = service, agent, state
        self._allowed, self._log = allowed, log
        self._conversations: dict[int, Conversation] = {}
        self._refused: set[int] = set()  # users, each of whom is told once
        self._workers = asyncio.TaskGroup()

    async def serve(self, token: str) -> None:
        """Serve until cancelled. Running steps then stay open, and the next start recovers them."""
        try:
            async with self, self._workers:
                self._workers.create_task(self._service.maintain())
                await self._connect(token)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            await self._service.aclose()

    async def _connect(self, token: str) -> None:
        try:
            await self.login(token)
            for id in self._saved.channels:
                self._conversation(id)
            await self.connect()
        except discord.LoginFailure:
            hint = f"set {DISCORD_TOKEN_VARIABLE} to the token on your application's Bot page"
            raise UsageError("Discord does not accept the token", hint) from None
        except (discord.DiscordException, *NETWORK_ERRORS) as error:
            raise EndpointError(f"cannot connect to Discord: {error}") from None
        raise EndpointError("Discord has closed the connection")

    async def on_ready(self) -> None:
        self._log(f"{self._agent.name} is on Discord as {self.user}; Ctrl-C stops")

    def _conversation(self, id: int) -> Conversation:
        if id not in self._conversations:
            place = DiscordPlace(self, id, self._log)
            made = Conversation(self._service, self._agent, self._saved, place, self._log)
            self._conversations[id] = made
            self._workers.create_task(made.run())
        return self._conversations[id]

    async def on_message(self, message: discord.Message) -> None:
        author, is_private = message.author, isinstance(message.channel, discord.DMChannel)
        if author.bot or message.is_system() or not (is_private or self.user in message.mentions):
            return None
        if not self._allowed.covers(author.id, message.channel):
            return await self._refuse(message)
        self._saved.channels.setdefault(message.channel.id, Channel(is_private=is_private))
        conversation, incoming = self._conversation(message.channel.id), self._incoming(message)
        step, asker = conversation.last_step() or (None, 0)
        is_blocked = conversation.patience_left() > 0
        if step and step.result and step.result.question and asker == author.id:
            replied_to = (message.reference and message.reference.message_id) or 0
            last_post = conversation.channel.last_post  # ids grow with time
            is_after_question = is_blocked and message.id > last_post
            if step.result.question.kind == "approval":  # a bare "yes" may mean an earlier one
                is_answer = 0 < replied_to == last_post and conversation.is_all_told()
            elif replied_to:
                is_answer = replied_to > step.additional.get("message", 0)
            else:
                is_answer = is_after_question
            if is_answer:
                incoming.for_step = step.id
                return conversation.add(incoming)
            if is_after_question:
                return await self._say(message, "First answer my last question: reply to it.")
        if len(conversation.channel.inbox) >= MOST_WAITING:
            return await self._say(message, "Too many messages are waiting. Send it again later.")
        conversation.add(incoming)
        if is_blocked:
            await self._say(message, "I am waiting for an answer, and will then turn to this.")
        return None

    def _incoming(self, message: discord.Message) -> Incoming:
        names = {user.id: f"@{user.display_name}" for user in message.mentions}
        names[self.user.id if self.user else 0] = ""
        text = re.sub(r"<@!?(\d+)>", lambda it: names.get(int(it[1]), it[0]), message.content)
        text, fingerprints = self._agent.config.secrets.conceal(well_formed(text).strip())
        shown, unique = message.author.display_name, message.author.name
        # Anyone can take any display name, so the unique one goes with it.
        speaker = self._agent.clean(f"{one_line(shown, 40)} (@{unique})")
        uploads = [Upload(each.filename, each.url, each.size) for each in message.attachments]
        return Incoming(message.id, message.author.id, speaker, text, fingerprints, uploads)

    async def _refuse(self, message: discord.Message) -> None:
        if (user := message.author.id) not in self._refused:
            self._refused.add(user)
            self._log(f"user {user} in channel {message.channel.id} is not allowed")
            await self._say(message, f"I am not allowed to answer you here. Your id is {user}.")

    async def _say(self, message: discord.Message, text: str) -> None:
        try:
            await message.channel.send(text)
        except (discord.HTTPException, *NETWORK_ERRORS) as error:
            self._log(f"cannot post in channel {message.channel.id}: {error}")

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type != discord.InteractionType.component or not interaction.data:
            return
        step_id, _, answer = str(interaction.data.get("custom_id")).partition(" ")
        conversation, user = self._conversations.get(interaction.channel_id or 0), interaction.user
        step, asker = (conversation and conversation.last_step()) or (None, 0)
        if conversation is None or step is None or step.id != step_id:
            refusal = "That has been dealt with already."
        elif asker != user.id:
            refusal = "Only the person who asked me can answer this."
        elif not self._allowed.covers(user.id, interaction.channel):
            refusal = "I am no longer allowed to answer you here."
        else:
            refusal = ""
            conversation.add(
                Incoming(interaction.id, user.id, text=answer, for_step=step_id, is_press=True)
            )
        try:
            if refusal:
                await interaction.response.send_message(refusal, ephemeral=True)
            else:
                await interaction.response.edit_message(view=_pressed(answer))
        except (discord.HTTPException, *NETWORK_ERRORS) as error:
            self._log(f"cannot acknowledge a button: {error}")


def _pressed(answer: str) -> discord.ui.View:
    """Return what takes the place of the buttons, and shows the answer."""
    view = discord.ui.View(timeout=None)
    view.add_item(discord.ui.Button(label=f"Answered: {answer}", disabled=True))
    view.stop()
    return view

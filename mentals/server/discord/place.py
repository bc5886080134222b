"""This module posts to one Discord channel, and fetches the files that were uploaded to it."""

import asyncio
import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
import discord

from mentals.base.errors import UsageError
from mentals.server.discord.conversation import Unreachable
from mentals.server.discord.posts import Post
from mentals.server.discord.state import Upload

NETWORK_ERRORS = (aiohttp.ClientError, OSError)
_LONGEST_NONCE = 25
_TYPING_SECONDS = 8  # Discord shows the sign for ten


class DiscordPlace:
    """This is a channel, a thread or a direct message."""

    def __init__(self, client: discord.Client, id: int, log: Callable[[str], None]) -> None:
        self.id, self._client, self._log = id, client, log
        self._channel = client.get_partial_messageable(id)

    async def post(self, post: Post, about: str) -> int:
        """Post with no preview of links, since fetching one could carry data away."""
        nonce = hashlib.sha256(f"{about} {post.key}".encode()).hexdigest()[:_LONGEST_NONCE]
        extras: dict[str, Any] = {}
        if post.buttons:
            extras["view"] = _buttons(post, about)
        if post.file:
            extras["file"] = discord.File(io.BytesIO(post.file.encode()), "message.md")
        try:
            sent = await self._channel.send(post.text, nonce=nonce, suppress_embeds=True, **extras)
        except discord.HTTPException as error:
            if _is_passing(error):
                raise Unreachable(str(error)) from None
            self._log(f"Discord refused a post in channel {self.id}: {error}")
            return 0
        except NETWORK_ERRORS as error:
            raise Unreachable(str(error)) from None
        return sent.id

    async def show_typing(self) -> None:
        with suppress(discord.HTTPException, *NETWORK_ERRORS):
            while True:
                await self._channel.typing()
                await asyncio.sleep(_TYPING_SECONDS)

    async def download(self, upload: Upload) -> bytes:
        try:
            return await self._client.http.get_from_cdn(upload.url)
        except discord.HTTPException as error:
            if _is_passing(error):
                raise Unreachable(str(error)) from None
            raise UsageError("Discord no longer has it") from None
        except NETWORK_ERRORS as error:
            raise Unreachable(str(error)) from None


def _is_passing(error: discord.HTTPException) -> bool:
    return error.status == 429 or error.status >= 500


def _buttons(post: Post, step: str) -> discord.ui.View:
    """Each button names its step and its answer, so it still works after a restart."""
    view = discord.ui.View(timeout=None)
    for at, (label, answer) in enumerate(post.buttons):
        style = discord.ButtonStyle.secondary if at else discord.ButtonStyle.primary
        view.add_item(discord.ui.Button(label=label, style=style, custom_id=f"{step} {answer}"))
    view.stop()  # the library need not keep it
    return view

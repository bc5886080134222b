"""Stand in for Discord on loopback: its gateway, its REST API and its file server.

It follows the documentation of version 10, and notes each request that Discord would refuse.
"""

import asyncio
import itertools
import json
import threading

from aiohttp import web

TOKEN = "MTIzNDU2.test-token.0123456789abcdef"
GUILD, GENERAL, OTHER, THREAD = 10, 11, 12, 13
GUILD_MESSAGES, DIRECT_MESSAGES, PRIVILEGED = 1 << 9, 1 << 12, 1 << 1 | 1 << 8 | 1 << 15
SUPPRESS_EMBEDS = 1 << 2
_TIME = "2026-01-01T00:00:00+00:00"
_MEMBER = {"roles": [], "joined_at": _TIME, "deaf": False, "mute": False, "flags": 0}


def user(id, name, **more):
    names = {"username": name.lower(), "global_name": name, "discriminator": "0"}
    return {"id": str(id), "avatar": None, **names, **more}


BOT, ANN, BOB, EVE = user(1, "Bot", bot=True), user(2, "Ann"), user(3, "Bob"), user(4, "Eve")


def direct(person):
    """Return the id of the person's direct messages."""
    return 100 + int(person["id"])


def _json(value, status=200, headers=()):
    headers = {"Content-Type": "application/json", **dict(headers)}
    return web.Response(body=json.dumps(value), status=status, headers=headers)


def _channel(id):
    if id > 100:
        return {"id": str(id), "type": 1, "recipients": []}
    common = {"id": str(id), "guild_id": str(GUILD), "name": f"channel-{id}"}
    if id != THREAD:
        return common | {"type": 0, "position": id, "permission_overwrites": []}
    archive = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": _TIME}
    counts = {"message_count": 0, "member_count": 1, "thread_metadata": archive}
    return common | counts | {"type": 11, "parent_id": str(GENERAL), "owner_id": ANN["id"]}


class DiscordServer:
    """`posts` holds the bot's messages, and `callbacks` its responses to presses."""

    def __init__(self):
        self.posts, self.callbacks, self.faults, self.sessions = [], [], [], 0
        self.mishaps = []  # for the next posts: "limit", "outage", or "silence" after storing it
        self._files, self._ids = {}, itertools.count(10**6)
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = self._run(self._start())

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    async def _start(self):
        app = web.Application(client_max_size=10**7)
        app.router.add_get("/", self._gateway)
        app.router.add_get("/files/{id}", self._file)
        app.router.add_get("/api/users/@me", self._me)
        app.router.add_get("/api/oauth2/applications/@me", self._application)
        app.router.add_post("/api/channels/{id}/messages", self._create_message)
        app.router.add_post("/api/channels/{id}/typing", self._typing)
        app.router.add_post("/api/interactions/{id}/{token}/callback", self._callback)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def close(self):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def texts(self, channel=GENERAL):
        return [each["content"] for each in self.posts if each["channel_id"] == str(channel)]

    def say(self, author, text, channel=GENERAL, *, mentions=True, files=(), reply_to=None):
        """Send a message. In a guild, only one that mentions the bot comes with its content."""
        message = self._message(author, channel, text)
        for name, data in dict(files).items():
            self._files[id := str(next(self._ids))] = data
            url = f"{self.url}/files/{id}"
            about = {"filename": name, "size": len(data), "url": url, "proxy_url": url}
            message["attachments"].append({"id": id, **about})
        if channel < 100:
            message |= {"guild_id": str(GUILD), "member": _MEMBER}
            addressed = {"content": f"<@{BOT['id']}> {text}", "mentions": [BOT]}
            message |= addressed if mentions else {"content": "", "attachments": []}
        if reply_to:
            reference = {"message_id": reply_to["id"], "channel_id": str(channel)}
            message |= {"type": 19, "content": text, "message_reference": reference}
        self.send_again(message)
        return message

    def send_again(self, message):
        self._run(self._dispatch("MESSAGE_CREATE", message))

    def press(self, person, post, label):
        (button,) = (each for each in post["components"][0]["components"] if each["label"] == label)
        channel = int(post["channel_id"])
        member = {"guild_id": str(GUILD), "member": _MEMBER | {"user": person}}
        interaction = {
            "id": str(next(self._ids)),
            "application_id": BOT["id"],
            "type": 3,
            "token": "interaction",
            "version": 1,
            "attachment_size_limit": 10**7,
            "channel": _channel(channel),
            "channel_id": str(channel),
            "message": post,
            "data": {"custom_id": button["custom_id"], "component_type": 2},
        }
        who = member if channel < 100 else {"user": person}
        self._run(self._dispatch("INTERACTION_CREATE", interaction | who))

    def _message(self, author, channel, text):
        lists = {name: [] for name in ("mentions", "mention_roles", "attachments", "embeds")}
        flags = dict.fromkeys(("tts", "mention_everyone", "pinned"), False)
        times = {"timestamp": _TIME, "edited_timestamp": None}
        about = {"id": str(next(self._ids)), "channel_id": str(channel), "type": 0}
        return {**about, "author": author, "content": text, **lists, **flags, **times}

    async def _dispatch(self, name, data):
        await self._socket.send_json({"op": 0, "t": name, "s": next(self._sequence), "d": data})

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            payload = frame.json() if frame.type == web.WSMsgType.TEXT else {"op": None}
            if payload["op"] == 1:
                await socket.send_json({"op": 11})
            elif payload["op"] == 2:
                await self._identify(socket, payload["d"])
        return socket

    async def _identify(self, socket, identity):
        needed = GUILD_MESSAGES | DIRECT_MESSAGES
        if identity["token"] != TOKEN or identity["intents"] & (needed | PRIVILEGED) != needed:
            self.faults.append(identity)
        self._socket, self._sequence = socket, itertools.count(1)
        session = {"session_id": "session", "resume_gateway_url": self.url.replace("http", "ws")}
        guilds = [{"id": str(GUILD), "unavailable": True}]
        await self._dispatch("READY", {"v": 10, "user": BOT, "guilds": guilds, **session})
        channels = {"channels": [_channel(GENERAL), _channel(OTHER)], "threads": [_channel(THREAD)]}
        guild = {"id": str(GUILD), "name": "Guild", "unavailable": False, "member_count": 4}
        await self._dispatch("GUILD_CREATE", guild | channels)
        self.sessions += 1

    async def _me(self, request):
        if request.headers["Authorization"] != f"Bot {TOKEN}":
            return _json({"message": "401: Unauthorized", "code": 0}, 401)
        return _json(BOT)

    async def _application(self, request):
        texts = dict.fromkeys(("name", "description", "verify_key"), "text")
        flags = {"bot_public": False, "bot_require_code_grant": False}
        return _json({"id": BOT["id"], "icon": None, "owner": ANN, **texts, **flags})

    async def _file(self, request):
        return web.Response(body=self._files[request.match_info["id"]])

    async def _typing(self, request):
        return web.Response(status=204)

    async def _callback(self, request):
        self.callbacks.append(await request.json())
        return _json({"interaction": {"id": request.match_info["id"], "type": 3}})

    async def _create_message(self, request):
        if request.content_type == "application/json":
            body = await request.json()
        else:
            form = await request.post()
            body = json.loads(form["payload_json"]) | {
                "file": form["files[0]"].file.read().decode()
            }
            about = {"size": len(body["file"]), "url": self.url, "proxy_url": self.url}
            body["attachments"] = [each | about for each in body["attachments"]]
        if not 0 < len(body["content"].strip()) <= 2000 or len(body.get("nonce", "")) > 25:
            self.faults.append(body)
            return _json({"message": "Invalid Form Body", "code": 50035}, 400)
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap == "limit":
            limited = {
                "message": "You are being rate limited.",
                "retry_after": 0.3,
                "global": False,
            }
            return _json(limited, 429, {"Via": "1.1 google", "X-RateLimit-Scope": "user"})
        if mishap == "outage":
            return _json({"message": "upstream connect error", "code": 0}, 503)
        same = (each for each in self.posts if each.get("nonce") == body["nonce"])
        post = next(same, None) if body.get("enforce_nonce") else None
        if post is None:
            self.posts.append(post := self._message(BOT, request.match_info["id"], "") | body)
        if mishap == "silence":
            await self._closing.wait()
        return _json(post)

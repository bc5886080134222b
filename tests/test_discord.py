"""`mentals discord` runs on the real discord.py, against a stand-in for Discord on loopback."""

import json
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, code, eventually, finish, memory, mentals, start, write
from discord_server import (
    ANN,
    BOB,
    EVE,
    GENERAL,
    OTHER,
    SUPPRESS_EMBEDS,
    THREAD,
    TOKEN,
    DiscordServer,
    direct,
    user,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import HANG, bash, call, done, refusal

from mentals.server.discord.posts import LONGEST_POST, length, split

ALLOWED = ["--allow-user", ANN["id"], "--allow-user", BOB["id"]]
TALKER = agent_using("send_message", "user_input", "execute_bash_command")
# The library has no setting for its addresses, so Python changes them as it starts.
REDIRECTION = """
import discord, yarl
discord.http.Route.BASE = "{url}/api"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL("{url}/".replace("http", "ws"))
"""


@pytest.fixture
def discord(folder, monkeypatch):
    with closing(DiscordServer()) as server:
        hook = write(folder.parent / "hook/sitecustomize.py", REDIRECTION.format(url=server.url))
        monkeypatch.setenv("PYTHONPATH", str(hook.parent))
        monkeypatch.setenv("MENTALS_DISCORD_TOKEN", TOKEN)
        yield server
    assert server.faults == []


@pytest.fixture
def bot(discord, stage):
    """Start the bot, and wait until it has connected."""
    processes = []

    def go(source=None, *replies, args=ALLOWED):
        if source is not None:
            stage(source, *replies)
        sessions = discord.sessions
        processes.append(process := start("discord", "a.gen", *args))
        eventually(lambda: discord.sessions > sessions or process.poll() is not None, 60)
        assert process.poll() is None, finish(process)
        return process

    yield go
    for process in processes:
        process.kill()
        assert TOKEN not in finish(process).err


def wait_for(discord, number, channel=GENERAL):
    eventually(lambda: len(discord.texts(channel)) >= number, 60)
    return discord.texts(channel)


def home():
    return Path(os.environ["MENTALS_HOME"])


def wait_until_recorded(post):
    """Wait as long as any person would, for the bot to learn that its question has arrived."""

    def is_recorded():
        (path,) = (home() / "discord").glob("*.json")
        channel = json.loads(path.read_text())["channels"][post["channel_id"]]
        return channel.get("last_post") == int(post["id"]) and not channel.get("posted")

    eventually(is_recorded)


def test_each_place_has_a_conversation_and_the_agent_knows_who_speaks(discord, bot, endpoint):
    bot(TALKER, *map(done, ["Hello @everyone <@3>.", "Blue.", "In a thread.", "In private."]))
    discord.say(ANN, "not for the bot", mentions=False)
    discord.say(user(9, "Other", bot=True), "from a bot")
    first = discord.say(ANN, "I like blue")
    discord.send_again(first)
    discord.say(BOB, "What does she like?")
    assert wait_for(discord, 2) == ["Hello @everyone <@3>.", "Blue."]
    assert "Ann (@ann): I like blue" in endpoint.text()
    assert "Bob (@bob): What does she like?" in endpoint.told()
    for channel, answer in [(THREAD, "In a thread."), (direct(ANN), "In private.")]:
        discord.say(ANN, "Hi", channel)
        assert wait_for(discord, 1, channel) == [answer]
        assert "blue" not in endpoint.text()
    assert all(post["allowed_mentions"] == {"parse": []} for post in discord.posts)
    assert all(post["flags"] & SUPPRESS_EMBEDS for post in discord.posts)


def test_only_those_who_are_allowed_are_served(discord, bot, endpoint):
    bot(TALKER, done("one"), done("two"), args=["--allow-channel", GENERAL])
    discord.say(EVE, "Hi", direct(EVE))
    assert "not allowed" in wait_for(discord, 1, direct(EVE))[0]
    discord.say(EVE, "Hi", OTHER)
    discord.say(EVE, "Hi")
    assert wait_for(discord, 1) == ["one"]
    discord.say(EVE, "Hi", THREAD)
    assert wait_for(discord, 1, THREAD) == ["two"]
    assert len(discord.posts) == 3
    assert len(endpoint.requests) == 2


def test_it_does_not_start_without_an_allowance_a_good_token_or_a_lock(discord, bot):
    write("a.gen", code("root", "true"))
    for words, args, token in [
        ("serve nobody", [], TOKEN),
        ("holds no token", ALLOWED, ""),
        ("does not accept the token", ALLOWED, "wrong-0123456789"),
    ]:
        result = finish(start("discord", "a.gen", *args, env={"MENTALS_DISCORD_TOKEN": token}))
        assert result.status == 2, result
        assert words in result.err
    running = bot()
    assert "running already" in finish(start("discord", "a.gen", *ALLOWED)).err
    running.send_signal(signal.SIGTERM)
    assert running.wait(30) == 143


def test_questions_and_approvals_count_only_from_who_asked(discord, bot, endpoint):
    replies = call("user_input", prompt="Which month?"), bash("echo ``` >> log"), bash("env > log")
    bot(TALKER, *replies, done("Saved."), done("Hi, Bob."), args=[*ALLOWED, "--confirm"])
    discord.say(ANN, "Plan a trip")
    assert wait_for(discord, 1) == ["Which month?"]
    wait_until_recorded(discord.posts[0])
    discord.say(BOB, "December")
    assert "waiting for an answer" in wait_for(discord, 2)[1]
    discord.say(ANN, "May", reply_to=discord.posts[0])
    assert wait_for(discord, 3)[2].count("```") == 2
    assert "May" in endpoint.told()
    wait_until_recorded(discord.posts[2])
    discord.say(ANN, "perhaps", reply_to=discord.posts[2])
    assert "answer yes, no" in wait_for(discord, 4)[3]
    discord.say(ANN, "no, write the environment", reply_to=discord.posts[2])
    assert "env > log" in wait_for(discord, 5)[4]
    old, new = discord.posts[2], discord.posts[4]
    wait_until_recorded(new)
    discord.say(ANN, "yes", reply_to=old)
    discord.say(ANN, "yes")
    assert all("reply to it" in text for text in wait_for(discord, 7)[5:])
    discord.press(ANN, old, "Allow")
    discord.press(BOB, new, "Allow")
    eventually(lambda: len(discord.callbacks) == 2)
    refusals = sorted(each["data"]["content"][:8] for each in discord.callbacks)
    assert refusals == ["Only the", "That has"]
    assert list(home().rglob("log")) == []
    discord.press(ANN, new, "Allow")
    discord.press(ANN, new, "Allow")
    assert wait_for(discord, 9)[7:] == ["Saved.", "Hi, Bob."]
    assert "Bob (@bob): December" in endpoint.told()
    (log,) = home().rglob("log")
    assert "PATH=" in log.read_text()
    assert TOKEN not in log.read_text()


def test_a_failed_request_is_kept_and_a_file_can_answer_a_question(discord, bot, endpoint):
    source = "# root\n## memory: c\n## use: user_input\n\nHelp."
    bot(source, refusal(401), call("user_input", prompt="The bill?"), done("Paid."))
    discord.say(ANN, "Invoice 77")
    wait_for(discord, 2)
    discord.say(ANN, "the total is 40")
    assert wait_for(discord, 3)[2] == "The bill?"
    assert "Invoice 77" in endpoint.told()
    discord.say(ANN, "", files={"bill.txt": b"From Norvik"}, reply_to=discord.posts[2])
    assert wait_for(discord, 4)[3] == "Paid."
    assert "From Norvik" in endpoint.told()
    assert "no collection" not in "".join(discord.texts())


def test_an_upload_reaches_the_agent(discord, bot, endpoint):
    bot(TALKER, done("40."))
    discord.say(ANN, "The total?", files={"bill.txt": "Café: 40".encode("utf-16")})
    assert wait_for(discord, 1) == ["40."]
    assert "Attached bill.txt:\nCafé: 40" in endpoint.told()


def test_the_assistant_recalls_a_direct_message_nowhere_else(discord, bot, endpoint, store):
    secret = call("add_to_collection", collection_name="assistant", content="My code is 4412.")
    replies = secret, done("Noted."), done("4412."), done("No idea."), done("No idea.")
    bot((ROOT / "agents/assistant.gen").read_text(), *replies)
    discord.say(BOB, "", files={"gate.md": b"The gate code is on the board."})
    assert wait_for(discord, 1) == ["Added gate.md to assistant, as 1 item."]
    discord.say(ANN, "My code is 4412.", direct(ANN), files={"pin.txt": b"The bike code is 77."})
    wait_for(discord, 3, direct(ANN))
    discord.say(ANN, "What is my code?", direct(ANN))
    answer, recalled = wait_for(discord, 5, direct(ANN))[3:]
    assert answer == "4412."
    assert "assistant (private)" in recalled
    assert all(words in recalled for words in ("4412", "is 77", "gate.md: The gate code"))
    for person, channel, posts in [(ANN, GENERAL, 3), (BOB, direct(BOB), 2)]:
        discord.say(person, "What is the code?", channel)
        assert "on the board" in wait_for(discord, posts, channel)[-1]
        assert "4412" not in endpoint.text()
        assert "is 77" not in endpoint.text()
    assert len(memory("search", "assistant", "code").json) == 1


def test_deleting_a_direct_conversation_deletes_its_memories(discord, bot, serve):
    remember = call("add_to_collection", collection_name="c", content="Zaphod")
    bot(agent_using("add_to_collection"), remember, done(), done("anew"))
    discord.say(ANN, "Hi", direct(ANN))
    wait_for(discord, 1, direct(ANN))
    server = serve()
    with closing(sqlite3.connect(home() / "memory.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM collections").fetchone() == (1,)
        (task,) = server.ok("GET", "/api/tasks?most=5")["tasks"]
        server.ok("DELETE", f"/api/tasks/{task['id']}")
        assert database.execute("SELECT count(*) FROM collections").fetchone() == (0,)
    discord.say(ANN, "Hi", direct(ANN))
    assert wait_for(discord, 2, direct(ANN))[1] == "anew"


def test_a_long_answer_is_split_and_outlasts_a_rate_limit_and_an_outage(discord, bot):
    lines = [f"print({number}, '😀')" for number in range(300)]
    huge = "word " * 5000
    bot(TALKER, done("\n".join(["Here:", "```python", *lines, "```", "End."])), done(huge))
    discord.mishaps += [None, "limit", "outage"]
    discord.say(ANN, "Write")
    discord.say(ANN, "More")
    eventually(lambda: any("file" in post for post in discord.posts), 60)
    wait_until_recorded(discord.posts[-1])
    *parts, _ = discord.texts()
    assert [line for part in parts for line in part.split("\n") if "print" in line] == lines
    assert all(part.count("```") in (0, 2) for part in parts)
    assert discord.posts[-1]["file"] == huge.strip()


def test_a_restart_repeats_no_message_and_no_effect(discord, bot, endpoint):
    replies = call("send_message", message="One."), bash("echo x >> log")
    process = bot(TALKER, *replies, call("send_message", message="Two."), HANG)
    discord.mishaps += [None, "silence"]
    discord.say(ANN, "Work")
    discord.say(BOB, "Me next")
    assert wait_for(discord, 2) == ["One.", "Two."]
    eventually(lambda: len(endpoint.requests) == 4)
    process.kill()
    process.wait()
    endpoint.script += [bash("echo y >> log"), done("Three."), done("Yours.")]
    process = bot(args=[*ALLOWED, "--confirm"])
    assert "echo y" in wait_for(discord, 3)[2]
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    bot()
    discord.press(ANN, discord.posts[2], "Allow")
    assert wait_for(discord, 5)[3:] == ["Three.", "Yours."]
    assert [each.read_text() for each in home().rglob("log")] == ["x\ny\n"]


def test_a_failed_service_is_not_named_and_the_run_can_resume(discord, bot, endpoint):
    bot(TALKER, refusal(401, "bad key"), done("Back."))
    discord.say(ANN, "Hi")
    assert wait_for(discord, 1) == ["A service that I need has failed. The bot's log says why."]
    discord.press(ANN, discord.posts[0], "Resume")
    assert wait_for(discord, 2)[1] == "Back."


def test_code_gets_the_bare_text_and_the_first_format_opens(discord, bot):
    bot(code("root", 'echo "[$(cat)]"')).kill()
    (lock,) = (home() / "discord").glob("*.lock")
    path = write(lock.with_suffix(".json"), (ROOT / "tests/samples/discord-1.json").read_text())
    process = bot()
    assert wait_for(discord, 1) == ["[left waiting]"]
    process.kill()
    process.wait()
    write(path, json.dumps({"version": 2}))
    assert "format version 2" in finish(start("discord", "a.gen", *ALLOWED)).err
    assert mentals("discord", "--help").status == 0


def test_a_lone_fence_makes_no_code():
    assert "".join(split(text := "Use ``` to fence. " + "word " * 800)) == text


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["word ", "\n", "\n\n", "😀" * 700, "x" * 2500, "```py\n", "```"])))
def test_splitting_loses_nothing_and_keeps_to_the_limit(pieces):
    def bare(text):
        return "".join(text.replace("`", "").replace("py", "").split())

    parts = split(text := "".join(pieces))
    assert all(part.strip() and length(part) <= LONGEST_POST for part in parts)
    assert bare("".join(parts)) == bare(text)

"""These tests use the chat API through OpenAI's own client."""

import hashlib
import json
import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import openai
import pytest
from conftest import ROOT, agent_using, eventually, write
from scripted import HANG, bash, call, done, refusal
from served import TASKS

TALKER = agent_using("user_input", "send_message", "execute_bash_command", "fail")


class Chat:
    """Sends the whole conversation each time, as a chat client does."""

    def __init__(self, server, stream, *messages, **options):
        self.client, self.stream, self.messages = server.openai(), stream, list(messages)
        self.options = options

    def say(self, text):
        messages = [*self.messages, {"role": "user", "content": text}]
        request = {"model": "a", "messages": messages, **self.options}
        if self.stream:
            request["stream_options"] = {"include_usage": True}
            with self.client.chat.completions.stream(**request) as stream:
                whole = stream.get_final_completion()
        else:
            whole = self.client.chat.completions.create(**request)
        (choice,), self.usage = whole.choices, whole.usage
        assert choice.finish_reason == "stop"
        self.messages = [*messages, {"role": "assistant", "content": f"{choice.message.content}\n"}]
        return choice.message.content


@pytest.mark.parametrize("stream", [False, True])
def test_a_conversation_keeps_its_questions_contexts_and_files(serve, endpoint, stream):
    say, ask = call("send_message", message="Hello."), call("user_input", prompt="Name?")
    server = serve(TALKER, say, ask, bash("echo kept > f"), done("Hi, Ada."))
    chat = Chat(server, stream, {"role": "system", "content": "Be brief."})
    assert chat.say("Hi") == "Hello.\n\nName?"
    assert chat.usage.prompt_tokens == 200
    assert "Be brief." in endpoint.text()
    assert chat.say([{"type": "text", "text": "Ada"}]) == "Hi, Ada."
    assert chat.usage.total_tokens == 220

    endpoint.script += [bash("echo once >> g"), refusal(400, "broken"), call("fail", message="No.")]
    for words in (
        "broken",
        "No.",
    ):  # the client would repeat a request whose error seemed temporary
        with pytest.raises(openai.APIError, match=words):
            chat.say("And now?")
    endpoint.script += [bash("cat f g"), done("Yes.")]
    assert chat.say("And now?") == "Yes."
    assert "echo kept" in endpoint.text()
    assert "kept\nonce\n[" in endpoint.told()
    assert len(server.ok("GET", TASKS)["tasks"]) == 1

    chat.messages[-1]["content"] = "Edited."
    endpoint.script += [done("Anew.")]
    assert chat.say("Go on") == "Anew."
    assert "assistant: Edited." in endpoint.text()
    assert "echo kept" not in endpoint.text()


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_that_is_repeated_after_an_error_repeats_no_effect(serve, endpoint, stream):
    say, ask = call("send_message", message="Wait."), call("user_input", prompt="Sure?")
    server = serve(TALKER, ask, bash("echo x >> log"), say, refusal(400), HANG, done("Done."))
    chat = Chat(server, stream)
    chat.say("Hi")
    with pytest.raises(openai.APIError):
        chat.say("Yes")
    chat.client = chat.client.with_options(max_retries=0)
    with ThreadPoolExecutor() as pool:
        lost = pool.submit(chat.say, "Yes")
        eventually(lambda: len(endpoint.requests) == 5)
        server.kill()
        assert lost.exception()
    chat.client = (server := serve()).openai()
    assert chat.say("Yes") == "Wait.\n\nDone."
    endpoint.script += [bash("cat log"), done("Once.")]
    assert chat.say("How often?") == "Once."
    assert ":\nx\n[" in endpoint.told()
    assert len(server.ok("GET", TASKS)["tasks"]) == 1


def test_clients_that_say_the_same_are_kept_apart_and_an_impatient_one_is_not(serve, endpoint):
    everyone, released = threading.Barrier(3), threading.Event()

    def ask(request):
        everyone.wait(30)
        return call("user_input", prompt="Name?")

    server = serve(TALKER, ask, ask, ask, done(), lambda _: released.wait(30) and done("Late."))
    chats = [Chat(server, False, {"role": "system", "content": f"For {who}"}) for who in "ABB"]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda chat: chat.say("Hi"), chats)) == ["Name?"] * 3
    chats[0].say("Ada")
    assert "For A" in endpoint.text()
    assert "Result of user_input" in endpoint.told()

    impatient = Chat(server, False)
    impatient.client = impatient.client.with_options(timeout=1, max_retries=8)
    threading.Timer(2, released.set).start()
    assert impatient.say("Slowly") == "Late."
    assert len(endpoint.requests) == 5


def test_models_variables_and_refusals(serve, endpoint):
    write("b.gen", "{{city}}{{/city}} {{day}}{{/day}}\n# root\n\nIn {{city}} on {{day}}.")
    server = serve(TALKER, done(), paths=["a.gen", "b.gen"], args=["--var", "day=Monday"])
    client, hello = server.openai(), [{"role": "user", "content": "Hi"}]
    assert [model.id for model in client.models.list()] == ["a", client.models.retrieve("b").id]
    client.chat.completions.create(
        model="b", messages=hello, metadata={"city": "Oslo", "trace": "1"}
    )
    assert "In Oslo on Monday." in endpoint.text()
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
    for words, request in [
        ("404.*no agent `c`", {"model": "c", "messages": hello}),
        ("`city`", {"model": "b", "messages": hello}),
        ("must be the user's", {"model": "a", "messages": []}),
        ("only text", {"model": "a", "messages": image}),
    ]:
        with pytest.raises(openai.APIStatusError, match=words):
            client.chat.completions.create(**request)
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


def test_a_message_streams_at_once_and_closing_the_stream_stops_the_run(serve):
    server = serve(TALKER, call("send_message", message="Soon."), HANG)
    hello = [{"role": "user", "content": "Hi"}]
    with server.openai().chat.completions.create(model="a", messages=hello, stream=True) as chunks:
        assert next(filter(None, (each.choices[0].delta.content for each in chunks))) == "Soon."
        task = chunks.response.headers["mentals-task"]
    eventually(lambda: server.ok("GET", f"/api/tasks/{task}")["status"] == "interrupted")


def with_system_message(chat, text):
    rest = [each for each in chat.messages if each["role"] != "system"]
    chat.messages = [{"role": "system", "content": text}, *rest]
    return chat


def timed(chat, who, time):
    """Give the chat the system message of a client that tells the time."""
    return with_system_message(chat, f"For customer {who}. It is {time}.")


def goes_on_in_the_same_task(server, endpoint, before, after, users=(None, None)):
    """Start a chat under one system message, and answer its question under another."""
    endpoint.script += [call("user_input", prompt="Name?"), done()]
    first = Chat(server, False, user=users[0])
    with_system_message(first, before).say(f"Hi, number {len(endpoint.requests)}")
    with_system_message(Chat(server, False, *first.messages, user=users[1]), after).say("Ada")
    return "Result of user_input" in endpoint.told()


def test_a_chat_never_lands_in_a_task_with_another_system_message(serve, endpoint):
    server = serve(TALKER)
    for one, other in [
        ("Ann", "Bob"),
        ("April", "June"),
        ("customer 555-0101", "customer 555-0102"),
        ("customer 1000000017", "customer 1000000018"),
    ]:
        before, after = f"You talk to {one}", f"You talk to {other}"
        assert not goes_on_in_the_same_task(server, endpoint, before, after), one
        assert before not in endpoint.text()


def test_times_and_dates_in_a_system_message_may_change(serve, endpoint):
    server = serve(TALKER)
    for before, after in [
        ("Saturday, February 28th, 2026 at 11:59 PM", "Sunday, March 1st, 2026 at 12:00 AM"),
        ("Sat, 28 Feb 2026 23:59:59 GMT", "Sun, 01 Mar 2026 00:00:01 GMT"),
        ("Sat Feb 28 23:59:59 2026", "Sun Mar  1 00:00:01 2026"),
        ("2026-02-28T23:59:59.5+01:00", "2026-03-01T00:00:01+01:00"),
        ("28.2.2026, 23h59", "1.3.2026, 0h01"),
        ("1772323199", "1772323201"),
    ]:
        assert goes_on_in_the_same_task(server, endpoint, f"Now: {before}.", f"Now: {after}.")


def test_a_named_user_keeps_the_conversation_under_any_system_message(serve, endpoint):
    server = serve(TALKER)
    messages = "Ann likes tea.", "Ann likes tea and cake."
    assert goes_on_in_the_same_task(server, endpoint, *messages, users=("ann", "ann"))
    assert not goes_on_in_the_same_task(server, endpoint, *messages, users=("ann", "bob"))


@pytest.mark.parametrize("stream", [False, True])
def test_a_conversation_goes_on_when_its_system_message_changes(serve, endpoint, stream):
    server = serve(TALKER, bash("echo x >> log"), call("user_input", prompt="Name?"), done("Hi."))
    chat = Chat(server, stream)
    timed(chat, 1, "Monday, 23:59").say("Hi")
    assert timed(chat, 1, "Tuesday, 00:00").say("Ada") == "Hi."
    assert "Result of user_input" in endpoint.told()
    endpoint.script += [bash("cat log"), done()]
    timed(chat, 1, "noon").say("How often?")
    assert ":\nx\n[" in endpoint.told()
    assert "It is noon" in endpoint.text()
    assert "Monday" not in endpoint.text()
    assert len(server.ok("GET", TASKS)["tasks"]) == 1


def test_a_retry_at_a_later_time_repeats_no_effect(serve, endpoint):
    say, ask = call("send_message", message="Wait."), call("user_input", prompt="Sure?")
    server = serve(TALKER, say, refusal(400), done("Other."), ask)
    chat = Chat(server, False)
    with pytest.raises(openai.APIError):
        timed(chat, 1, "2026-03-01T11:59:58").say("Hi")
    assert timed(Chat(server, False), 2, "2026-03-01T11:59:58").say("Hi") == "Other."
    assert timed(chat, 1, "2026-03-01T12:00:03").say("Hi") == "Wait.\n\nSure?"
    endpoint.script += [bash("echo x >> log"), refusal(400), bash("cat log"), done()]
    with pytest.raises(openai.APIError):
        timed(chat, 1, "11:59 AM").say("Yes")
    timed(chat, 1, "12:00 PM").say("Yes")
    assert ":\nx\n[" in endpoint.told()
    assert len(server.ok("GET", TASKS)["tasks"]) == 2


def test_the_same_words_under_changing_system_messages_are_kept_apart(serve, endpoint):
    server = serve(TALKER, *[call("user_input", prompt="Name?")] * 2, *[done()] * 3)
    first, second = Chat(server, False), Chat(server, False)
    timed(first, 17, "10:00").say("Hi")
    timed(second, 18, "10:01").say("Hi")
    before = first.messages
    timed(first, 17, "10:01").say("Ada")
    assert "customer 17" in endpoint.text()
    first.messages = before  # its user edits that answer
    timed(first, 17, "10:02").say("Grace")
    assert "customer 18" not in endpoint.text()
    timed(second, 18, "10:03").say("Alan")
    assert "customer 18" in endpoint.text()
    assert "Result of user_input" in endpoint.told()


def test_a_conversation_of_the_first_format_is_found_and_then_follows_the_time(serve, endpoint):
    def digest(before, role, text):
        return hashlib.sha256(json.dumps([before, role, text.split()]).encode()).hexdigest()

    setting = json.dumps([os.path.abspath("a.gen"), "", "For customer 1. It is 10:00.", []])
    mark = digest(digest(setting, "user", "Hi"), "assistant", "Bye.")
    script = (ROOT / "tests/samples/tasks-1.sql").read_text().replace("/agents", os.getcwd())
    path = write(Path(os.environ["MENTALS_HOME"], "tasks/tasks.sqlite"), "")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"{script}; UPDATE tasks SET mark = '{mark}'")
    server = serve(TALKER, done("One."), done("Two."))
    history = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Bye."}
    chat = Chat(server, False, *history)
    timed(chat, 1, "10:00").say("More")
    timed(chat, 1, "10:01").say("And more")
    assert len(server.ok("GET", TASKS)["tasks"]) == 1

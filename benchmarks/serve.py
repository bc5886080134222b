"""Time 200 runs at once through `mentals serve`, and the same requests made directly.

With the path of Agent Protocol's OpenAPI file, it runs schemathesis against the server instead.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
from instant import HOME, MENTALS, Handler, Instant

RUNS, REQUESTS, SECONDS = 200, 3, 2
AGENT = "# root\n## use: append_file\n\nKeep the word, and answer with it.\n"
TASKS = "ap/v1/agent/tasks"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Slow(Handler):
    def text_for(self, request):
        time.sleep(SECONDS)
        word = " ".join(set(re.findall(r"word\d+", request.decode())))
        if len(json.loads(request)["messages"]) < 2 * REQUESTS:
            return json.dumps({"name": "append_file", "file_path": "kept", "content": word})
        return f"{word}<<RETURN>>"


class Crowded(Instant):
    request_queue_size = 2 * RUNS


def fetch(url, token="", body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Authorization": f"Bearer {token}"})
    with _direct.open(request) as response:
        return response.read()


@contextmanager
def serving(endpoint):
    with tempfile.TemporaryDirectory() as folder:
        (agent := Path(folder, "keep.gen")).write_text(AGENT)
        command = [MENTALS, "serve", agent, "--port", 0, "-q", *endpoint.options(REQUESTS)]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MENTALS_")}
        environment["MENTALS_HOME"] = HOME.name
        with subprocess.Popen(
            list(map(str, command)), env=environment, stdout=subprocess.PIPE, text=True
        ) as it:
            try:
                yield psutil.Process(it.pid), *it.stdout.readline().strip().split("#token=")
            finally:
                it.terminate()


def crowd(endpoint, server, url, token):
    def through_the_server(word):
        task = json.loads(fetch(url + TASKS, token, {"input": word}))["task_id"]
        step = json.loads(fetch(f"{url}{TASKS}/{task}/steps", token, {}))
        kept = fetch(f"{url}{TASKS}/{task}/artifacts/{step['artifacts'][0]['artifact_id']}", token)
        return [step["output"], *kept.decode().split()] == [word] * REQUESTS

    def straight(word):
        return all(fetch(endpoint.url, body={"messages": [word]}) for _ in range(REQUESTS))

    through_the_server("word0")
    idle, peak, seconds = server.memory_info().rss, 0, []
    for work in (straight, through_the_server):
        with ThreadPoolExecutor(RUNS) as pool:
            started = time.monotonic()
            outcomes = [pool.submit(work, f"word{number}") for number in range(RUNS)]
            while not all(each.done() for each in outcomes):
                peak = max(peak, server.memory_info().rss)
                time.sleep(0.05)
            seconds.append(time.monotonic() - started)
    print(f"{sum(each.result() for each in outcomes)} of {RUNS} runs are right")
    print(f"{seconds[1]:.1f} s, which is {seconds[1] / seconds[0]:.2f} of the bare requests")
    print(f"{idle / 1e6:.0f} MB after one run, {peak / 1e6:.0f} MB at the peak")


if __name__ == "__main__":
    endpoint = Crowded(Handler if sys.argv[1:] else Slow)
    endpoint.call = {"name": "append_file", "file_path": "kept", "content": "x"}
    with serving(endpoint) as (server, url, token):
        if not sys.argv[1:]:
            sys.exit(crowd(endpoint, server, url, token))
        endpoint.expect(10**9)
        tester = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            Path(sys.argv[1]).resolve(),
        ]
        options = ["--url", url, "--header", f"Authorization: Bearer {token}", "--seed", "1"]
        sys.exit(subprocess.call([*tester, *options, *sys.argv[2:]], cwd=HOME.name))

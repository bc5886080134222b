"""Measure the rate and memory of `mentals batch`, and with a PostgreSQL URL its workers too.

Usage: batch.py rate | memory | URL. The URL must name an empty database.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from instant import HOME, MENTALS, Handler, Instant, measure

AGENT = "# root\n## use: send_message\n\nAnswer the input.\n"
_numbers = count()


class Slow(Handler):
    def text_for(self, request):
        self.server.times.append(time.monotonic())
        time.sleep(self.server.seconds)
        is_last = request.count(b'"assistant"') + 1 >= self.server.requests
        return "Done.<<RETURN>>" if is_last else '{"name": "send_message", "message": "On."}'


def batch(endpoint, rows, *options, seconds, requests=1):
    """Return the process's cost, and the rows a second from first request to last reply."""
    endpoint.times, endpoint.seconds, endpoint.requests = [], seconds, requests
    Path("in.csv").write_text("id,input\n" + "".join(f"{n},Text {n}.\n" for n in range(rows)))
    out = Path(f"out{next(_numbers)}.jsonl")
    cost = measure(MENTALS, "batch", "a.gen", "in.csv", "-o", out, *endpoint.options(9), *options)
    with out.open() as lines:
        assert sum('"ok"' in line for line in lines) == rows
    return cost, rows / (endpoint.times[-1] + seconds - endpoint.times[0])


def rate(endpoint, rows=3200):
    cost, _ = batch(endpoint, rows, "-j", 64, seconds=1)
    print(f"{rows / cost.wall:.1f} rows/s in all, which is {rows / cost.wall / 64:.3f} of 64")


def memory(endpoint):
    for rows in (10_000, 100_000):
        cost, _ = batch(endpoint, rows, "-j", 64, seconds=0)
        print(f"{rows} rows: {cost.megabytes:.0f} MB, {cost.cpu / rows * 1000:.1f} ms of CPU each")


def queue(endpoint, url):
    import psycopg

    def workers(number):
        command = [MENTALS, "worker", "--queue", url, "-q", "-j", 8, *endpoint.options(9)]
        stack = ExitStack()
        for _ in range(number):
            stack.callback(stack.enter_context(subprocess.Popen(map(str, command))).terminate)
        time.sleep(3 * number)
        return stack

    def writes():
        time.sleep(1)  # a connection's counts come in when it has closed
        with psycopg.connect(url) as database:
            tuples = "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables"
            return database.execute(f"SELECT ({tuples}), txid_current()").fetchone()

    rates, rows, written = [], 200, []
    for number in (1, 4):
        with workers(number):
            rates.append(batch(endpoint, 120 * number, "--queue", url, seconds=1)[1])
    print(f"one worker {rates[0]:.1f} rows/s, four {rates[1]:.1f}: {rates[1] / rates[0]:.2f} times")
    for requests in (1, 3):
        before = writes()
        with workers(1):
            batch(endpoint, rows, "--queue", url, seconds=0, requests=requests)
        written.append([(now - was) / rows for was, now in zip(before, writes(), strict=True)])
    print("a row of one request: {:.1f} tuples in {:.1f} commits".format(*written[0]))
    more = ((long - short) / 4 for short, long in zip(*written, strict=True))
    print("each further request or call: {:.2f} tuples in {:.2f} commits".format(*more))


if __name__ == "__main__":
    (what,) = sys.argv[1:]
    os.environ["MENTALS_HOME"] = HOME.name
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("a.gen").write_text(AGENT)
        endpoint = Instant(Slow)
        {"rate": rate, "memory": memory}.get(what, lambda it: queue(it, what))(endpoint)

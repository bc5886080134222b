"""Time eight independent calls that take a second each, first at once and then in turn."""

import statistics
import tempfile
import time
from pathlib import Path

from instant import MENTALS, Handler, Instant, measure

CALLS, SECONDS, ROUNDS = 8, 1, 3
AGENT = "# root\n## use: worker\nHand out the work.\n# worker\n## keep_context: false\nI work.\n"


class Slow(Handler):
    def text_for(self, request):
        if b"Result of" in request or b"Hand out" in request:
            self.server.times.append(time.monotonic())
            calls = ", ".join(f'{{"name": "worker", "input": "{n}"}}' for n in range(CALLS))
            return "Done.<<RETURN>>" if b"Result of" in request else f"[{calls}]\n"
        time.sleep(SECONDS)
        return "Done.<<RETURN>>"


def seconds(endpoint, agent, *more):
    """Time from the reply that makes the calls to the request that brings their results."""
    endpoint.times = []
    measure(MENTALS, agent, *endpoint.options(CALLS + 2), *more)
    asked, answered = endpoint.times
    return answered - asked


if __name__ == "__main__":
    endpoint = Instant(Slow)
    with tempfile.TemporaryDirectory() as folder:
        (agent := Path(folder, "map.gen")).write_text(AGENT)
        at_once, in_turn = (
            statistics.median(seconds(endpoint, agent, *more) for _ in range(ROUNDS))
            for more in ([], ["--concurrency", 1])
        )
    print(f"at once {at_once:.2f} s, in turn {in_turn:.2f} s, ratio {at_once / in_turn:.2f}")

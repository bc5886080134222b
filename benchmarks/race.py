"""Time mentals and five other runners on one tool loop, at an endpoint that answers at once.

Each runner gets an environment of its own, in the folder that is named or else in a temporary one.
Whole processes take turns, and each figure is the median of its rounds.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from instant import HOME, Handler, Instant, measure
from uv import find_uv_bin

HERE = Path(__file__).parent
TASK = "Count down, and send the user a message for each number."
ROUNDS = {5: 15, 201: 3}  # by requests
# The first package is the one whose version is shown.
PACKAGES = {
    "mentals": [f"mentals @ {HERE.parent.resolve().as_uri()}"],
    "smolagents": ["smolagents[openai]"],
    "pydantic-ai": ["pydantic-ai-slim[openai]"],
    "openai-agents": ["openai-agents"],
    "langgraph": ["langgraph", "langchain-openai"],
    "llm": ["llm"],
}


class Calling(Handler):
    """A request that offers tools gets a native call."""

    def reply_to(self, request):
        if b'"tools"' not in request:
            return super().reply_to(request)
        left, message = self.server.left, {"role": "assistant", "content": "Done."}
        if left or b'"final_answer"' in request:  # which is how smolagents returns
            name, key = ("send_message", "message") if left else ("final_answer", "answer")
            arguments = json.dumps({key: f"{left} to go" if left else "Done."})
            function = {"name": name, "arguments": arguments}
            call = {"index": 0, "id": f"call_{left}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        return message


def installed(name, folder):
    """Return the environment's programs, and the runner's version."""
    uv, place = find_uv_bin(), Path(folder, name)
    python = ["--quiet", "--python", str(place / "bin/python")]
    subprocess.check_call([uv, "venv", "-q", "--allow-existing", "--python", sys.executable, place])
    options = [*python, "--compile-bytecode", "--reinstall-package", "mentals"]
    subprocess.check_call([uv, "pip", "install", *options, *PACKAGES[name]])
    package = PACKAGES[name][0].split()[0].partition("[")[0]
    script = f"from importlib.metadata import version as v; print(v({package!r}), v('openai'))"
    versions = subprocess.check_output([place / "bin/python", "-c", script], text=True).split()
    print("{} {}, on openai {}".format(name, *versions), flush=True)
    return place / "bin"


def run(name, programs, endpoint, requests):
    if name == "mentals":
        agent = Path(HOME.name, "loop.gen")
        agent.write_text(f"# root\n## use: send_message\n\n{TASK}\n")
        command = [programs / "mentals", agent, *endpoint.options(requests)]
    else:
        script = HERE / "peers" / f"with_{name.replace('-', '_')}.py"
        command = [programs / "python", script, endpoint.url, requests, TASK]
    endpoint.expect(requests)
    with tempfile.TemporaryFile("w+") as out:
        cost = endpoint.served(measure(*command, stdout=out))
        out.seek(0)
        expected = [*(f"{left} to go" for left in range(requests - 1, 0, -1)), "Done."]
        if (printed := out.read().splitlines()) != expected:
            sys.exit(f"{name} did not do the work, and printed: {printed[-5:]}")
    return cost


def race(programs, endpoint, requests):
    rounds = [
        {name: run(name, each, endpoint, requests) for name, each in programs.items()}
        for _ in range(ROUNDS[requests])
    ]
    cpu = {name: median(each[name].cpu for each in rounds) for name in programs}
    peak = {name: median(each[name].megabytes for each in rounds) for name in programs}
    print(f"\n{requests} requests")
    for name in sorted(programs, key=cpu.get):
        print(f"  {name:14} {cpu[name]:6.2f} s {peak[name]:5.0f} MB")
    for what, figures in (("CPU", cpu), ("memory", peak)):
        ours = figures.pop("mentals")
        best = min(figures, key=figures.get)
        print(f"  {what}: {ours / figures[best]:.2f} of the best peer's, {best}", flush=True)


def main(folder):
    programs, endpoint = {name: installed(name, folder) for name in PACKAGES}, Instant(Calling)
    for name, each in programs.items():  # so that none reads its files from a cold disk
        run(name, each, endpoint, 2)
    for requests in ROUNDS:
        race(programs, endpoint, requests)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else HOME.name)

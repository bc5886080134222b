"""The action's run: its inputs become one command, and the result its outputs and summary."""

import html
import json
import os
import re
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MENTALS = [sys.executable, "-I", "-m", "mentals"]  # -I: import nothing from the checkout
INVALID, NO_RESULT = 2, 70
SUMMARY_CHARACTERS = 150_000  # escaped, still under the 1 MiB at which GitHub drops a summary


class BadInput(Exception):
    pass


def main() -> int:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    given = take_inputs()
    if given["agent"]:
        annotate(os.path.join(given["working-directory"], given["agent"]))
    with commands_paused():
        try:
            status, result = run(given)
        except (BadInput, OSError) as error:
            print(f"mentals: error: {error}")
            status, result = INVALID, {"status": "invalid", "error": str(error)}
        for text in filter(None, [*result.get("messages", ()), result.get("output")]):
            print(text)
    outputs = outputs_of(result)
    append("GITHUB_OUTPUT", "".join(assignment(*each) for each in outputs.items()))
    append("GITHUB_STEP_SUMMARY", summary(outputs))
    return status


def take_inputs() -> dict[str, str]:
    """Out of the environment, so that an MCP server does not inherit the key."""
    names = [name for name in os.environ if name.startswith("INPUT_")]
    given = {n.removeprefix("INPUT_").lower().replace("_", "-"): os.environ.pop(n) for n in names}
    if given["api-key"]:
        os.environ["MENTALS_API_KEY"] = given["api-key"]
    return given


def annotate(agent: str) -> None:
    """From the workspace, where an annotation's path starts. The run reports the rest."""
    check = [*MENTALS, "check", "--format=github", "--", os.path.relpath(agent)]
    subprocess.run(check, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextmanager
def commands_paused() -> Iterator[None]:
    """The runner obeys no line of the log until it sees a token that no agent can know."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}")
    try:
        yield
    finally:
        print(f"\n::{token}::")


def run(given: dict[str, str]) -> tuple[int, dict]:
    command = [*MENTALS, *arguments(given)]
    os.chdir(given["working-directory"] or ".")
    with open(given["input-file"] or os.devnull, "rb") as stdin:
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE)
    for each in (signal.SIGINT, signal.SIGTERM):  # a cancelled job signals only this process
        signal.signal(each, lambda number, _: process.send_signal(number))
    printed, _ = process.communicate()
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    try:
        return status, json.loads(printed)
    except ValueError:  # also after --help, which must not pass a gate
        print("mentals: error: the run gave no result")
        return status or NO_RESULT, {"status": "error", "error": "the run gave no result"}


def arguments(given: dict[str, str]) -> list[str]:
    """Each value is joined to its option, and a file has a `/`, so none reads as an option."""
    if bool(given["agent"]) == bool(given["resume"]):
        raise BadInput("give either `agent` or `resume`")
    starting = {"input": "--input", "journal": "--record"}
    resuming = {"answer": "--answer", "question-number": "--question"}
    if given["agent"]:
        command, file, flags, unused = "run", given["agent"], starting, [*resuming]
    else:
        command, file, flags, unused = "resume", given["resume"], resuming, [*starting]
        unused.append("input-file")
    for name in filter(given.get, unused):
        raise BadInput(f"`{name}` does not go with `{'agent' if given['agent'] else 'resume'}`")

    words = [command, os.path.join(".", file), "--sandbox", "--json"]
    if given["input-file"]:
        words.append("-")
    if given["agent"] and not given["journal"]:
        words.append("--no-record")
    flags = flags | {name: f"--{name}" for name in ("model", "endpoint", "config")}
    words += [f"{flag}={given[name]}" for name, flag in flags.items() if given[name]]
    return words + [option(line.strip()) for line in given["options"].split("\n") if line.strip()]


def option(line: str) -> str:
    if not (found := re.fullmatch(r"(--\w[\w-]*)(?:(=|\s+)(.*))?", line)):
        raise BadInput(f"a line of `options` must be --NAME or --NAME VALUE, and is: {line}")
    name, separator, value = found.groups()
    if value and separator != "=" and re.match(r"(--\w|-[A-Za-z])", value):
        raise BadInput(f"a line of `options` holds one option, or else --NAME=VALUE: {line}")
    return name if value is None else f"{name}={value}"


def outputs_of(result: dict) -> dict[str, str]:
    numbers = re.findall(r" --question (\d+)", result.get("resume") or "")
    return {
        "status": result["status"],
        "answer": result.get("output") or "",
        "error": result.get("error") or "",
        "question": result.get("question") or "",
        "question-number": numbers[-1] if numbers else "",
    }


def assignment(name: str, value: str) -> str:
    end = secrets.token_hex(16)  # no value can end itself, and go on to set another
    return f"{name}<<{end}\n{value}\n{end}\n"


def summary(outputs: dict[str, str]) -> str:
    """Markdown is not read inside <pre>, and escaped text cannot close it."""
    text = outputs["question"] or outputs["error"] or outputs["answer"]
    cut = "\nThe rest is in the log.\n" if len(text) > SUMMARY_CHARACTERS else ""
    shown = html.escape(text[:SUMMARY_CHARACTERS])
    return f"### mentals: {outputs['status']}\n\n<pre>\n{shown}\n</pre>\n{cut}"


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8", errors="replace") as file:
        file.write(text)


if __name__ == "__main__":
    sys.exit(main())

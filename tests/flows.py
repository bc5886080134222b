"""These helpers write flows, and run them through the command."""

from textwrap import dedent

import psutil
from conftest import mentals, write


def flow(name, text, *directives):
    """Return the section of a flow. Its code starts on line 5, plus one for each directive."""
    head = "".join(f"## {each}\n" for each in ["run: flow", *directives])
    return f"# {name}\n{head}\n```python\n{dedent(text).strip()}\n```\n"


def run_flow(text, *directives, more="", args=(), **options):
    """Run a flow as root, with no model configured. `more` holds further sections."""
    write("a.gen", flow("root", text, *directives) + more)
    return mentals("a.gen", *args, **options)


def value_of(text, *directives, **options):
    """Return the JSON answer of a flow that must succeed."""
    result = run_flow(text, *directives, **options)
    assert result.status == 0, result
    return result.json


def workers_of(process):
    """Return the processes that compute flows for a running command."""
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            if "monty" in child.name():
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found

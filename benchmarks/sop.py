"""Compile one domain of SOP-Bench on its even rows, and score the flow on its odd rows.

Usage: sop.py DOMAIN_FOLDER [OPTIONS OF `mentals compile`, such as --model local]

The folder has sop.txt, toolspecs.json, metadata.json, test_set_with_outputs.csv, and a
calls.jsonl with the `tool`, `arguments` and `result` of each right call.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from instant import MENTALS

TAG = "<final_decision>(.*?)</final_decision>"


def prepare(domain, folder):
    """Write the agent, its configuration and the two tables. Return the options for the tables."""
    agent = "# root\n## input: a case, as JSON\n## use: mcp:sop\n\n"
    (folder / "sop.gen").write_text(agent + (domain / "sop.txt").read_text())
    server = [str(Path(__file__).with_name("sop_tools.py").resolve()), str(domain)]
    config = f"[mcp.sop]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(server)}\n"
    (folder / "sop.toml").write_text(config)
    metadata = json.loads((domain / "metadata.json").read_text())
    (label,) = metadata["output_columns"]
    with (domain / "test_set_with_outputs.csv").open() as file:
        rows = list(csv.DictReader(file))
    inputs = metadata.get("input_columns") or [name for name in rows[0] if name != label]
    for name, part in (("train.csv", rows[::2]), ("test.csv", rows[1::2])):
        with (folder / name).open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["input", label])
            table.writerows([json.dumps({n: row[n] for n in inputs}), row[label]] for row in part)
    return ["--expect", label, "--extract", TAG, "--config", "sop.toml"]


def main(domain, *options):
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.monotonic()
        table = prepare(Path(domain).resolve(), folder)
        compile = [MENTALS, "compile", "sop.gen", "--examples", "train.csv", "--allow-mcp"]
        status = subprocess.call([*compile, *table, *options], cwd=folder)
        print(f"compile: exit {status} after {time.monotonic() - started:.0f} s", flush=True)
        if (flows := folder / "sop.flows.py").exists():
            print(flows.read_text().rpartition("@made_from")[2], flush=True)
            scoring = [MENTALS, "eval", "sop.gen", "test.csv", "--model", "local"]
            subprocess.call([*scoring, *table], cwd=folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

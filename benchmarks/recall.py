"""Measure evidence recall@10 on LoCoMo, through the real command, with no language model.

python benchmarks/recall.py LOCOMO.json [--sleep]

With --sleep, each collection sleeps first. A summary is then the starts of its originals.
The data is by Maharana et al. (snap-research/LoCoMo, CC BY-NC 4.0), and is not included.
MENTALS_VDB_URL and MENTALS_VDB_EMBEDDER choose the store and the embedder.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from mentals.config.load import load_config
from mentals.memory.sleep import Sleep
from mentals.memory.store import Store

COLLECTION = f"recall-{os.getpid()}"


def memory(*args, stdin=None):
    command = [sys.executable, "-m", "mentals", "memory", *map(str, args), "-q"]
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def rows(conversation):
    for session, turns in conversation.items():
        for turn in turns if isinstance(turns, list) else ():
            yield {
                "id": turn["dia_id"],
                "text": f"{turn['text']} {turn.get('blip_caption', '')}".strip(),
                "author": turn["speaker"],
                "time": conversation[f"{session}_date_time"],
            }


def questions(sample):
    for each in sample["qa"]:
        evidence = set(re.findall(r"D\d+:\d+", " ".join(each["evidence"])))
        if each["category"] <= 4 and evidence:
            yield " ".join(each["question"].split()), evidence, each["category"]


def sleep():
    with closing(Store(load_config({}, None, None, Path()), lambda event: None)) as store:
        sleeping = Sleep(store, COLLECTION, days=0)
        for cluster in sleeping.clusters:
            starts = (" ".join(entry.item.passage().split()[:12]) for entry in cluster)
            sleeping.merge(cluster, ". ".join(starts))
    print(f"{sum(map(len, sleeping.clusters))} items have {len(sleeping.clusters)} summaries")


def main():
    if len(sys.argv) < 2 or not os.path.exists(sys.argv[1]):
        sys.exit(__doc__)
    shares, seconds = defaultdict(list), 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MENTALS_HOME"], file = folder, Path(folder, "turns.jsonl")
        for sample in json.loads(Path(sys.argv[1]).read_bytes()):
            file.write_text("\n".join(map(json.dumps, rows(sample["conversation"]))))
            memory("add", COLLECTION, file)
            if "--sleep" in sys.argv:
                sleep()
            asked, started = list(questions(sample)), time.monotonic()
            lines = memory(
                "search", COLLECTION, "-", "-k", 10, stdin="\n".join(q[0] for q in asked)
            )
            seconds += time.monotonic() - started
            memory("forget", COLLECTION, "--all")
            for (_, evidence, category), line in zip(asked, lines.splitlines(), strict=True):
                ids = [hit["id"] for hit in json.loads(line)]
                share = len(evidence.intersection(ids)) / len(evidence)
                for first in (1, 5):
                    found = evidence.intersection(ids[:first])
                    shares[f"all, at {first}"].append(len(found) / len(evidence))
                for group in (sample["sample_id"], f"category {category}", "all"):
                    shares[group].append(share)
    for group, values in sorted(shares.items()):
        print(f"{group:12} {100 * statistics.mean(values):.1f} over {len(values)} questions")
    print(f"{1000 * seconds / len(shares['all']):.0f} ms a query, with the command's start")


if __name__ == "__main__":
    main()

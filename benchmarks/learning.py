"""Measure whether ranking weights that are learned from ratings would improve recall on LoCoMo.

python benchmarks/learning.py LOCOMO.json

Half of a conversation's questions are rated, in two rounds, and the other half give recall@10.
A hit among the ten counts as useful if it is evidence. The data is as for recall.py.
"""

import json
import math
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from recall import COLLECTION, memory, questions, rows

from mentals.memory.words import terms

SHOWN, CANDIDATES = 10, 30
STEPS, STEP_SIZE = 300, 0.2
FIRST_WEIGHTS = np.array([8.0, 0, 0, 0, 0, 0, 0])  # which give the order of the search itself


def features(question, hit, best_score):
    asked, said = set(terms(question)), terms(hit["text"])
    return [
        hit["score"] / best_score,
        len(asked & set(said)) / max(1, len(asked)),
        math.log1p(len(said)) / 3,
        "?" in hit["text"],
        hit["author"].lower() in question.lower(),
        any(word in ("I", "my", "My") for word in hit["text"].split()),
        any(sign.isdigit() for sign in hit["text"]),
    ]


def best_ten(weights, matrix):
    return np.argsort(-matrix @ weights, kind="stable")[:SHOWN]


def recall(weights, cases):
    return [
        is_evidence[best_ten(weights, matrix)].sum() / total for matrix, is_evidence, total in cases
    ]


def learn(earlier, importance, cases):
    """Minimise a contrastive loss, and hold each weight by its Fisher information so far."""
    contrasts = []
    for matrix, is_evidence, _ in cases:
        shown = best_ten(earlier, matrix)
        others = matrix[shown[~is_evidence[shown]]]
        contrasts += [np.vstack([useful, others]) for useful in matrix[shown[is_evidence[shown]]]]
    weights = earlier
    for _ in range(STEPS):
        gradients = []
        for contrast in contrasts:
            odds = np.exp(contrast @ weights)
            gradients.append(odds @ contrast / odds.sum() - contrast[0])
        held = importance * (weights - earlier)
        weights = weights - STEP_SIZE * (np.sum(gradients, axis=0) + held) / len(contrasts)
    return weights, importance + np.square(gradients).sum(axis=0)


def cases_of(sample, file):
    file.write_text("\n".join(map(json.dumps, rows(sample["conversation"]))))
    memory("add", COLLECTION, file)
    asked = list(questions(sample))
    lines = memory(
        "search", COLLECTION, "-", "-k", CANDIDATES, stdin="\n".join(q[0] for q in asked)
    )
    memory("forget", COLLECTION, "--all")
    for (question, evidence, _), hits in zip(
        asked, map(json.loads, lines.splitlines()), strict=True
    ):
        matrix = np.array([features(question, hit, hits[0]["score"]) for hit in hits], float)
        yield matrix, np.array([hit["id"] in evidence for hit in hits]), len(evidence)


def main():
    if len(sys.argv) != 2 or not os.path.exists(sys.argv[1]):
        sys.exit(__doc__)
    shares = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MENTALS_HOME"] = folder
        for sample in json.loads(Path(sys.argv[1]).read_bytes()):
            cases = list(cases_of(sample, Path(folder, "turns.jsonl")))
            for rated, held_out in [(cases[::2], cases[1::2]), (cases[1::2], cases[::2])]:
                weights, importance = FIRST_WEIGHTS, np.ones(len(FIRST_WEIGHTS))
                shares["before"] += recall(weights, held_out)
                for number in (0, 1):
                    weights, importance = learn(weights, importance, rated[number::2])
                    shares[f"after round {number + 1}"] += recall(weights, held_out)
    for stage, values in shares.items():
        print(f"{stage:14} {100 * np.mean(values):.1f} over {len(values)} questions")


if __name__ == "__main__":
    main()

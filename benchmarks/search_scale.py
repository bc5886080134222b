"""Measure how a search slows from 10,000 items to 100,000, in the configured store.

Texts have 25 words, drawn by Zipf's law. Vectors have 384 numbers, and lie around 1,000 centres.
MENTALS_VDB_URL chooses the store.
"""

import os
import statistics
import tempfile
import time
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np

from mentals.config.load import load_config
from mentals.memory.embedders import Embedder
from mentals.memory.items import Entry, Item
from mentals.memory.search import search
from mentals.memory.store import Store
from mentals.memory.vectors import pack

RANDOM = np.random.default_rng(1)
CENTRES = RANDOM.normal(size=(1000, 384))
QUERIES = 100


def texts(count, words):
    return [" ".join(f"w{n % 50_000}" for n in row) for row in RANDOM.zipf(1.1, (count, words))]


def embed(batch):
    randoms = (np.random.default_rng(zlib.crc32(text.encode())) for text in batch)
    return [pack(CENTRES[r.integers(len(CENTRES))] + r.normal(size=384)) for r in randoms]


def opened():
    store = Store(load_config({}, None, None, Path()), print)
    store.embedder = Embedder("synthetic", lambda: embed)
    return closing(store)


def fill(name, size):
    items = texts(size, 25)
    pairs = enumerate(zip(items, embed(items), strict=True))
    with opened() as store, store.writing(name, create=True) as rows:
        store.adopt_embedder(rows, name)
        rows.insert([Entry(Item(text), 1, at, vector=vector) for at, (text, vector) in pairs])


def seconds(store, name, query):
    started = time.perf_counter()
    assert len(search(store, name, query, 10)) == 10
    return time.perf_counter() - started


def main():
    queries, found = texts(QUERIES, 6), []
    for size in (10_000, 100_000):
        name = f"scale-{os.getpid()}"
        fill(name, size)
        with opened() as store:
            first, *rest = (seconds(store, name, query) for query in queries)
            store.delete(name)
        found.append(np.array([first, statistics.median(rest)]) * 1000)
        print("{:7} items: first search {:.0f} ms, median {:.1f} ms".format(size, *found[-1]))
    print("ten times the items: first {:.1f} times, median {:.1f}".format(*found[1] / found[0]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MENTALS_HOME"] = home
        main()

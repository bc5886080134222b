"""The cross-encoder is ms-marco-MiniLM-L6-v2, which reads a query and a passage together."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from boltons.fileutils import atomic_save
from filelock import FileLock
from tokenizers import Tokenizer

from mentals.core.events import Emit
from mentals.memory.model_files import load_model

_REPOSITORY = "hf:cross-encoder/ms-marco-MiniLM-L6-v2"
_TOKENS = 256
_THREADS = 4


def load_cross_encoder(emit: Emit) -> Callable[[str, Sequence[str]], list[float]]:
    return load_model("reranker", _REPOSITORY, "model.safetensors", _loaded, emit)


def _converted(weights: Path) -> Path:
    converted = weights.with_name("quantised-1.onnx")
    if not converted.exists():
        from safetensors.numpy import load_file

        from mentals.memory.bert_graph import classifier_model

        saving = atomic_save(str(converted), overwrite_part=True)
        with FileLock(converted.with_suffix(".lock")), saving as file:
            file.write(classifier_model(load_file(weights)))
    return converted


@cache
def _loaded(weights: Path, vocabulary: Path) -> Callable[[str, Sequence[str]], list[float]]:
    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_TOKENS)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(_converted(weights), options, ["CPUExecutionProvider"])

    def score(query: str, passage: str) -> float:
        pair = tokenizer.encode(query, passage)
        lists = {"word": pair.ids, "token_type": pair.type_ids, "position": range(len(pair))}
        feed = {name: np.array([ids], np.int64) for name, ids in lists.items()}
        return float(session.run(None, feed)[0][0, 0])

    def score_each(query: str, passages: Sequence[str]) -> list[float]:
        """Score each by itself, since the quantisation would follow a batch."""
        with ThreadPoolExecutor(_THREADS) as threads:
            return list(threads.map(score, [query] * len(passages), passages))

    return score_each

"""The local embedder is all-MiniLM-L6-v2, quantised, on ONNX Runtime."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from mentals.core.events import Emit
from mentals.memory.model_files import load_model
from mentals.memory.vectors import pack

_REPOSITORY = "hf:Xenova/all-MiniLM-L6-v2"
_TOKENS = 256


def load_minilm(emit: Emit) -> Callable[[Sequence[str]], list[bytes]]:
    return load_model("embedder", _REPOSITORY, "onnx/model_quantized.onnx", _loaded, emit)


@cache
def _loaded(weights: Path, vocabulary: Path) -> Callable[[Sequence[str]], list[bytes]]:
    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_TOKENS)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])

    def embed(text: str) -> bytes:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        feed = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return pack(session.run(None, {"input_ids": ids, **feed})[0][0].mean(axis=0).tolist())

    # One at a time: the quantisation follows the batch, and would change each vector with it.
    return lambda texts: [embed(text) for text in texts]

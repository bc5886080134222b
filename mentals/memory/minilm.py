"""The local embedder is all-MiniLM-L6-v2, quantised, on ONNX Runtime."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from mentals.base.errors import EndpointError
from mentals.base.text import one_line
from mentals.core.events import Emit, Notice
from mentals.memory.vectors import pack
from mentals.models.local.weights import model_file

_REPOSITORY = "hf:Xenova/all-MiniLM-L6-v2"
_TOKENS = 256


def load_minilm(emit: Emit) -> Callable[[Sequence[str]], list[bytes]]:
    def report(notice: str = "", **_: object) -> None:
        if notice:
            emit(Notice(notice, warning=False))

    weights = model_file(f"{_REPOSITORY}/onnx/model_quantized.onnx", report)
    vocabulary = model_file(f"{_REPOSITORY}/tokenizer.json", lambda **_: None)
    try:
        return _loaded(str(weights), str(vocabulary))
    except Exception as error:  # neither library has a class for its errors
        message = f"cannot load the embedder: {one_line(str(error), 200)}"
        raise EndpointError(message, f"delete {vocabulary.parent}, and run again") from None


@cache
def _loaded(weights: str, vocabulary: str) -> Callable[[Sequence[str]], list[bytes]]:
    tokenizer = Tokenizer.from_file(vocabulary)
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

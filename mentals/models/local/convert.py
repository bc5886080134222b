"""Convert SmolLM3's published weights to a quantised GGUF file, one tensor at a time."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

_Type = gguf.GGMLQuantizationType
_ROWS_AT_ONCE = 128  # quantising makes several float copies of what it is given


def convert(source: Path, target: Path, progress: Callable[[float], None]) -> None:
    config = json.loads((source / "config.json").read_bytes())
    shards = json.loads((source / "model.safetensors.index.json").read_bytes())["weight_map"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, "smollm3")
    _describe_model(writer, config)
    _describe_tokenizer(writer, source, config)

    for name, shard in shards.items():
        with safe_open(source / shard, "numpy") as tensors:
            shape = tensors.get_slice(name).get_shape()
        kind = _stored_type(len(shape))
        size = int(np.prod(gguf.quant_shape_to_byte_shape(shape, kind)))
        gguf_name = names.get_name(name, try_suffixes=[".weight"]) or name
        writer.add_tensor_info(gguf_name, shape, np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    for done, (name, shard) in enumerate(shards.items(), 1):
        # Opened anew each time, so that the pages of finished tensors leave memory.
        with safe_open(source / shard, "numpy") as tensors:
            tensor = tensors.get_tensor(name)
        if name.endswith("q_proj.weight"):
            tensor = _interleave(tensor, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            tensor = _interleave(tensor, config["num_key_value_heads"])
        writer.write_tensor_data(_quantise(tensor, _stored_type(tensor.ndim)))
        progress(done / len(shards))
    writer.close()


def _stored_type(dimensions: int) -> _Type:
    """Use eight bits a weight. With four, this model loses track of an instruction's steps."""
    return _Type.F32 if dimensions == 1 else _Type.Q8_0


def _interleave(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """The engine rotates neighbouring rows together, where the source pairs a head's two halves."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _quantise(tensor: NDArray[Any], kind: _Type) -> NDArray[Any]:
    blocks = (tensor[at : at + _ROWS_AT_ONCE] for at in range(0, len(tensor), _ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(block.astype(np.float32), kind) for block in blocks])


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("SmolLM3-3B")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = {id: (text, gguf.TokenType.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    ordered = [tokens[id] for id in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list([text for text, _ in ordered])
    writer.add_token_types([kind for _, kind in ordered])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((source / "chat_template.jinja").read_text("utf-8"))

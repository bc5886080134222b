"""This module turns the weights of a BERT classifier into a quantised ONNX model."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

_HEAD_SIZE = 32
_LARGEST_WEIGHT = 63  # with all eight bits, a sum overflows on processors that have only AVX2
_CONTRIBUTED = ("Gelu", "DynamicQuantizeMatMul", "MultiHeadAttention")


class _Graph:
    """Collects operators. Each method returns the name of the value that it computes."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names = (f"v{number}" for number in count())

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: Any) -> str:
        domain, name = "com.microsoft" if operator in _CONTRIBUTED else "", next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def embedding(self, kind: str, ids: str) -> str:
        table = self.weights[f"bert.embeddings.{kind}_embeddings.weight"].astype(np.float16)
        rows = self.apply("Gather", self.constant(table), ids)
        return self.apply("Cast", rows, to=TensorProto.FLOAT)

    def dense(self, layer: str, value: str) -> str:
        matrix = self.weights[f"{layer}.weight"].T
        scales = np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT
        rounded = np.round(matrix / scales).astype(np.int8)
        inputs = rounded, scales, np.zeros(len(scales), np.int8), self.weights[f"{layer}.bias"]
        return self.apply("DynamicQuantizeMatMul", value, *map(self.constant, inputs))

    def normalised_sum(self, layer: str, one: str, other: str) -> str:
        factors = (self.weights[f"{layer}.LayerNorm.{each}"] for each in ("weight", "bias"))
        total = self.apply("Add", one, other)
        return self.apply("LayerNormalization", total, *map(self.constant, factors), epsilon=1e-12)

    def encoder_layer(self, layer: str, value: str) -> str:
        heads = len(self.weights[f"{layer}.output.dense.bias"]) // _HEAD_SIZE
        roles = (f"{layer}.attention.self.{role}" for role in ("query", "key", "value"))
        projections = [self.dense(role, value) for role in roles]
        attended = self.apply("MultiHeadAttention", *projections, num_heads=heads)
        output = f"{layer}.attention.output"
        value = self.normalised_sum(output, value, self.dense(f"{output}.dense", attended))
        wide = self.apply("Gelu", self.dense(f"{layer}.intermediate.dense", value))
        output = f"{layer}.output"
        return self.normalised_sum(output, value, self.dense(f"{output}.dense", wide))


def classifier_model(weights: Mapping[str, Any]) -> bytes:
    """Return a model that scores one sequence, from the ids of its words, types and places."""
    graph, kinds = _Graph(weights), ("word", "token_type", "position")
    words, types, positions = (graph.embedding(kind, kind) for kind in kinds)
    value = graph.normalised_sum("bert.embeddings", graph.apply("Add", words, types), positions)
    for number in count():
        if f"bert.encoder.layer.{number}.output.dense.bias" not in weights:
            break
        value = graph.encoder_layer(f"bert.encoder.layer.{number}", value)
    first = graph.apply("Gather", value, graph.constant(np.array(0, np.int64)), axis=1)
    pooled = graph.apply("Tanh", graph.dense("bert.pooler.dense", first))
    score = helper.make_tensor_value_info(
        graph.dense("classifier", pooled), TensorProto.FLOAT, [1, 1]
    )
    inputs = [helper.make_tensor_value_info(kind, TensorProto.INT64, [1, "n"]) for kind in kinds]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "classifier", inputs, [score], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())

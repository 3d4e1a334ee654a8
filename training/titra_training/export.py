"""Networks as ONNX graphs. They are written node by node, since tracing can fix a GRU's length."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from titra.encoder import Encoder


class Graph:
    """A graph under construction. Values are known by name, and the input is `x`."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def affine(self, value: str, weights: Any, bias: Any = 0) -> str:
        """value @ weights + bias"""
        product = self.node("MatMul", value, self.constant(weights))
        return self.node("Add", product, self.constant(bias))

    def layers(self, value: str, layers: nn.Sequential) -> str:
        """Apply a stack of Linear and ReLU layers."""
        for layer in layers:
            if isinstance(layer, nn.Linear):
                value = self.affine(value, layer.weight.detach().cpu().T, layer.bias.detach().cpu())
            elif isinstance(layer, nn.ReLU):
                value = self.node("Relu", value)
            else:
                raise TypeError(f"cannot export {type(layer).__name__}")
        return value

    def encoder(self, shape: Sequence[str | int], **outputs: str) -> Encoder:
        """What the outputs need. `shape` is that of `x`, with a name for each axis that varies."""
        renames = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        nodes, needed = [], set(outputs)
        for node in reversed(self._nodes + renames):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(node.input)
        graph = helper.make_graph(
            nodes[::-1],
            "encoder",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            [constant for constant in self._constants if constant.name in needed],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        return Encoder(model.SerializeToString())

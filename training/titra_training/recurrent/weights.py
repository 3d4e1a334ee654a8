"""A fitted recurrent encoder as plain arrays, and as an ONNX graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from titra.arrays import Floats
from titra.encoder import Encoder
from titra.features import Featuriser
from titra_training.export import Graph
from titra_training.logged import Logged


@dataclass(frozen=True)
class Layer:
    weights: Floats
    """(inputs, outputs)"""
    bias: Floats


def dense(graph: Graph, value: str, layers: Sequence[Layer]) -> str:
    """Apply these layers, with a ReLU between each and the next."""
    for number, layer in enumerate(layers):
        value = graph.affine(
            graph.node("Relu", value) if number else value, layer.weights, layer.bias
        )
    return value


@dataclass(frozen=True)
class Recurrent:
    entry: list[Layer]
    from_input: Layer
    from_state: Layer
    """The GRU's gates in torch's order: reset, update, new."""
    centre: Floats
    scale: float
    """The embedding is (state - centre) / scale, which leaves its geometry as it was."""

    @property
    def shape(self) -> list[str | int]:
        return ["time", "stays", len(self.entry[0].weights)]

    @property
    def encoder(self) -> Encoder:
        graph = Graph()
        return graph.encoder(self.shape, embedding=self.add_to(graph))

    def embed(self, featuriser: Featuriser, logged: Logged) -> Floats:
        """The served embedding at each decision."""
        windows = logged.windows
        x = featuriser.matrix(featuriser.chart(windows))
        return self.encoder.run_stays(x, windows.lengths, logged.rows)["embedding"]

    def add_to(self, graph: Graph) -> str:
        width, parts = len(self.centre), (self.from_input, self.from_state)
        order = np.r_[width : 2 * width, :width, 2 * width : 3 * width]  # ONNX puts update first
        states = graph.node(
            "GRU",
            graph.node("Relu", dense(graph, "x", self.entry)),
            *(graph.constant(part.weights.T[None, order]) for part in parts),
            graph.constant(np.concatenate([part.bias[order] for part in parts])[None]),
            hidden_size=width,
            linear_before_reset=1,
        )
        states = graph.node("Squeeze", states, graph.constant([1], np.int64))
        centred = graph.node("Sub", states, graph.constant(self.centre))
        return graph.node("Div", centred, graph.constant(self.scale))

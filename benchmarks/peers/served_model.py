"""The bundle's network and Q-table for other servers. BUNDLE names its folder.

They get a tensor of numbers and only scale it: no names to check, no carrying forward, no reasons
to defer, no key and no audit row.
"""

import os
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file

BUNDLE = Path(os.environ["BUNDLE"])


class Model:
    def __init__(self, engine: str) -> None:
        arrays = load_file(BUNDLE / "arrays.safetensors")
        self.mean, self.scale = arrays["features.mean"], arrays["features.scale"]
        self.centroids, self.q = arrays["states.centroids"], np.nan_to_num(arrays["states.q"])
        graph = onnx.load(BUNDLE / "encoder.onnx").graph
        weights = [onnx.numpy_helper.to_array(each).copy() for each in graph.initializer]
        self.width = len(weights[0])
        self.encode = _in_torch(weights) if engine == "torch" else _in_onnxruntime()

    def __call__(self, stays: np.ndarray) -> np.ndarray:
        """(stays, windows, values) to each stay's action."""
        actions = []
        for part in np.array_split(stays, len(stays) // 256 + 1):
            x, columns = np.zeros((part.shape[1], len(part), self.width), "f4"), len(self.mean)
            x[..., :columns] = ((part[..., :columns] - self.mean) / self.scale).swapaxes(0, 1)
            distances = (self.centroids**2).sum(1) - 2 * self.encode(x) @ self.centroids.T
            actions.append(self.q[distances.argmin(1)].argmax(1))
        return np.concatenate(actions)


def _in_onnxruntime():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(BUNDLE / "encoder.onnx", options)
    return lambda x: session.run(None, {"x": x})[0][-1]


def _in_torch(weights: list[np.ndarray]):
    import torch

    torch.set_num_threads(1)
    w1, b1, w2, b2, inputs, states, biases, _, centre, scale = map(torch.tensor, weights)
    gru, width = torch.nn.GRU(len(b2), len(centre)), len(centre)
    order = np.r_[width : 2 * width, :width, 2 * width : 3 * width]
    for own, given in zip(gru.parameters(), (*inputs, *states, *biases[0].chunk(2)), strict=True):
        own.data = given[order]

    @torch.inference_mode()
    def encode(x: np.ndarray) -> np.ndarray:
        entry = ((torch.from_numpy(x) @ w1 + b1).relu() @ w2 + b2).relu()
        return ((gru(entry)[1][0] - centre) / scale).numpy()

    return encode

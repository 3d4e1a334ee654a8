"""Runs an exported encoder without torch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from titra.arrays import Floats, Ints, positions_in, ranges, starts_of

_BLOCK = 256
_PADDED_ROWS = 16_384


@dataclass(frozen=True)
class Encoder:
    """An ONNX graph from the feature matrix `x` to `embedding`.

    `x` is (rows, features), or (time, stays, features) for a recurrent encoder, and the outputs
    have the same leading axes. A graph that holds a Q-network also gives `q`, NaN for an action it
    may not take, and `importance`, with a last axis of size 1. A graph that weighs several states
    may give `doubt`: for each action, the chance of a state in which clinicians rarely take it.
    """

    graph: bytes

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Encoder, (self.graph,)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])

    @cached_property
    def recurrent(self) -> bool:
        return len(self._session.get_inputs()[0].shape) == 3

    @cached_property
    def _names(self) -> list[str]:
        return [output.name for output in self._session.get_outputs()]

    def run(self, x: Floats) -> dict[str, Floats]:
        if x.ndim == 2 and len(x) > _BLOCK:
            blocks = [self.run(x[start : start + _BLOCK]) for start in range(0, len(x), _BLOCK)]
            return {name: np.concatenate([b[name] for b in blocks]) for name in self._names}
        return dict(zip(self._names, self._session.run(None, {"x": x}), strict=True))

    def run_stays(self, x: Floats, lengths: Ints, wanted: Ints) -> dict[str, Floats]:
        """A recurrent encoder's outputs for the `wanted` rows of whole stays laid end to end."""
        if len(x) <= _PADDED_ROWS and len(x) == len(lengths) * (length := lengths.max()):
            stay, time = np.divmod(wanted, length)
            found = self.run(x.reshape(len(lengths), length, -1).swapaxes(0, 1).copy())
            return {name: result[time, stay] for name, result in found.items()}
        starts, outputs = starts_of(lengths), dict[str, Floats]()
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            longest = lengths[waiting[0]]
            stays, waiting = np.split(waiting, [max(1, _PADDED_ROWS // longest)])
            rows = ranges(starts[stays], lengths[stays])
            cells = positions_in(lengths[stays]), np.repeat(np.arange(len(stays)), lengths[stays])
            padded = np.zeros((longest, len(stays), x.shape[1]), np.float32)
            padded[cells] = x[rows]
            for name, result in self.run(padded).items():
                if name not in outputs:
                    outputs[name] = np.empty((len(x), result.shape[2]), np.float32)
                outputs[name][rows] = result[cells]
        return {name: output[wanted] for name, output in outputs.items()}

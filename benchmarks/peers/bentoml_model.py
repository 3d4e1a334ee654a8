"""The model as a BentoML service."""

import bentoml
import numpy as np
from served_model import Model


@bentoml.service(workers=2, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Service:
    def __init__(self) -> None:
        self._model = Model("torch")

    @bentoml.api(batchable=True, max_batch_size=10_000, max_latency_ms=60_000)
    def recommend(self, stays: np.ndarray) -> np.ndarray:
        return self._model(stays.astype("f4"))

"""The model as an MLServer runtime. ENGINE is torch or onnxruntime."""

import gc
import os

from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse
from served_model import Model


class Runtime(MLModel):
    async def load(self) -> bool:
        self._model = Model(os.environ["ENGINE"])
        gc.freeze()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        actions = self._model(NumpyCodec.decode_input(payload.inputs[0]))
        outputs = [NumpyCodec.encode_output("action", actions)]
        return InferenceResponse(model_name=self.name, outputs=outputs)

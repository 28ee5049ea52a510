"""Usage: kserve_main.py PORT FILE. Serves a float32 ONNX model with KServe, on loopback."""

import sys
from pathlib import Path

import kserve
import onnxruntime
import uvicorn


class LoopbackConfig(uvicorn.Config):
    """KServe has no setting for its address, and asks for every interface."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **{**options, "host": "127.0.0.1"})


def describe(tensors):
    return [{"name": each.name, "datatype": "FP32", "shape": each.shape} for each in tensors]


class Model(kserve.Model):
    def __init__(self, path):
        super().__init__(path.stem)
        self.session = onnxruntime.InferenceSession(path)
        self.ready = True

    async def get_input_types(self):
        return describe(self.session.get_inputs())

    async def get_output_types(self):
        return describe(self.session.get_outputs())

    def predict(self, request, headers=None):
        names = [output.name for output in request.request_outputs]
        arrays = self.session.run(names, {each.name: each.as_numpy() for each in request.inputs})
        outputs = [
            kserve.InferOutput(name, list(array.shape), "FP32", array)
            for name, array in zip(names, arrays, strict=True)
        ]
        return kserve.InferResponse(
            request.id or "0",
            self.name,
            outputs,
            use_binary_outputs=request.use_binary_outputs,
            requested_outputs=request.request_outputs,
        )


if __name__ == "__main__":
    uvicorn.Config = LoopbackConfig
    server = kserve.ModelServer(http_port=int(sys.argv[1]), enable_grpc=False, workers=1)
    server.start([Model(Path(sys.argv[2]))])

"""Running a network on the CPU with ONNX Runtime."""

from __future__ import annotations

import numpy as np
import onnxruntime


class OnnxBackend:
    name = "onnxruntime"

    def __init__(self, network: bytes) -> None:
        self._session = onnxruntime.InferenceSession(network, providers=["CPUExecutionProvider"])
        (picture,) = self._session.get_inputs()
        self._input_name = picture.name
        self.input_wh: tuple[int, int] = (picture.shape[2], picture.shape[1])

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xyxy, scores = self._session.run(None, {self._input_name: pixels[None]})
        return xyxy[0], scores[0]

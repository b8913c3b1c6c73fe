"""Running a network on the CPU with ONNX Runtime."""

from __future__ import annotations

import numpy as np
import onnxruntime

from hmdnet.errors import HmdnetError

_ERRORS_ONLY = 3


class OnnxBackend:
    name = "onnxruntime"

    def __init__(self, network: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        # Its threads would otherwise spin between frames, on the cores that decoding needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no other base
            raise HmdnetError(f"ONNX Runtime {onnxruntime.__version__} cannot load the network: {error}") from None
        _, height, width, _ = self._session.get_inputs()[0].shape
        self.input_wh: tuple[int, int] = (width, height)

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xyxy, scores = self._session.run(["xyxy", "scores"], {"pixels": pixels[None]})
        return xyxy[0], scores[0]

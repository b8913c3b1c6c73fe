"""Running a network on the CPU with ONNX Runtime."""

from __future__ import annotations

import numpy as np
import onnxruntime

from hmdnet.errors import HmdnetError
from hmdnet.runtime.ahead import usable_cores

_ERRORS_ONLY = 3
_MOST_THREADS = 4  # a layer takes microseconds, which more threads would spend on meeting


class OnnxBackend:
    name = "onnxruntime"

    def __init__(self, network: bytes, threads: int = _MOST_THREADS) -> None:
        self._network = network
        self._single: OnnxBackend | None = None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(threads, usable_cores())
        options.log_severity_level = _ERRORS_ONLY
        # Its threads would otherwise spin between frames, on the cores that decoding needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Its fused INT8 kernels overflow on a CPU without VNNI, and are slower on these graphs too.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        try:
            self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no other base
            raise HmdnetError(f"ONNX Runtime {onnxruntime.__version__} cannot load the network: {error}") from None
        _, height, width, _ = self._session.get_inputs()[0].shape
        self.input_wh: tuple[int, int] = (width, height)

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xyxy, scores = self._session.run(["xyxy", "scores"], {"pixels": pixels[None]})
        return xyxy[0], scores[0]

    def side_by_side(self) -> OnnxBackend:
        """A frame for each core is quicker than all cores for each frame."""
        self._single = self._single or OnnxBackend(self._network, threads=1)
        return self._single

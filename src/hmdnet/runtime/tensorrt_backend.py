"""Running a TensorRT engine: pinned buffers allocated once, and each frame one replay of a CUDA graph."""

from __future__ import annotations

import ctypes
import threading
import weakref
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from hmdnet.errors import HmdnetError
from hmdnet.runtime import nvidia


class _Buffer(NamedTuple):
    array: np.ndarray  # pinned host memory
    device: int


class TensorRtBackend:
    name = "tensorrt"

    def __init__(self, plan: bytes) -> None:
        trt = nvidia.tensorrt()
        self._cuda = nvidia.Cuda()
        self._lock = threading.Lock()
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)

        # Each of the three must outlive the next.
        self._runtime = trt.Runtime(nvidia.logger(trt))
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise HmdnetError(f"TensorRT {trt.__version__} cannot load the engine: it is for another version or GPU")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise HmdnetError("the GPU has too little free memory for the engine")

        self._stream = self._acquire("cudaStreamCreate", "cudaStreamDestroy")
        self._pixels = self._bind("pixels", np.uint8)
        self._outputs = self._bind("xyxy", np.float32), self._bind("scores", np.float32)
        self.input_wh: tuple[int, int] = (self._pixels.array.shape[1], self._pixels.array.shape[0])
        self._graph = self._capture()

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            self._pixels.array[...] = pixels
            self._cuda("cudaGraphLaunch", self._graph, self._stream)
            self._cuda("cudaStreamSynchronize", self._stream)
            return self._outputs[0].array.copy(), self._outputs[1].array.copy()

    def side_by_side(self) -> TensorRtBackend:
        return self

    def _bind(self, name: str, dtype: type) -> _Buffer:
        shape = tuple(self._engine.get_tensor_shape(name))[1:]
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        host = self._acquire("cudaHostAlloc", "cudaFreeHost", size, self._cuda.api.cudaHostAllocDefault)
        device = int(self._acquire("cudaMalloc", "cudaFree", size))
        if not shape or not self._context.set_tensor_address(name, device):
            raise HmdnetError(f"the engine has no tensor named {name}")
        return _Buffer(np.asarray((ctypes.c_byte * size).from_address(int(host))).view(dtype).reshape(shape), device)

    def _capture(self) -> Any:
        # TensorRT finishes setting itself up in its first run, with calls that a capture forbids.
        self._enqueue()
        self._cuda("cudaStreamSynchronize", self._stream)
        mode = self._cuda.api.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        self._cuda("cudaStreamBeginCapture", self._stream, mode)
        try:
            self._enqueue()
        finally:
            graph = self._acquire("cudaStreamEndCapture", "cudaGraphDestroy", self._stream)
        # Unlike cudaGraphInstantiate, this has the same arguments in CUDA 11, 12 and 13.
        return self._acquire("cudaGraphInstantiateWithFlags", "cudaGraphExecDestroy", graph, 0)

    def _enqueue(self) -> None:
        kinds = self._cuda.api.cudaMemcpyKind
        array, device = self._pixels
        self._cuda(
            "cudaMemcpyAsync", device, array.ctypes.data, array.nbytes, kinds.cudaMemcpyHostToDevice, self._stream
        )
        if not self._context.execute_async_v3(int(self._stream)):
            raise HmdnetError("TensorRT cannot run the engine; its log says why")
        for array, device in self._outputs:
            self._cuda(
                "cudaMemcpyAsync", array.ctypes.data, device, array.nbytes, kinds.cudaMemcpyDeviceToHost, self._stream
            )

    def _acquire(self, create: str, destroy: str, *arguments: Any) -> Any:
        handle = self._cuda(create, *arguments)
        self._resources.callback(getattr(self._cuda.api, destroy), handle)
        return handle

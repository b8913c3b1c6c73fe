"""NVIDIA's two Python packages, loaded only where they are wanted."""

from __future__ import annotations

from functools import lru_cache
from importlib import import_module
from typing import Any

from hmdnet.errors import HmdnetError

_ADVICE = "On a Jetson, follow docs/jetson.md; on x86, install the `tensorrt` extra."


def tensorrt() -> Any:
    try:
        return import_module("tensorrt")
    except (ImportError, OSError) as error:
        raise HmdnetError(f"TensorRT cannot be loaded ({error}). {_ADVICE}") from None


@lru_cache(maxsize=None)
def logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process."""
    return trt.Logger(trt.Logger.WARNING)


class Cuda:
    """The CUDA runtime, with its status codes turned into exceptions."""

    def __init__(self) -> None:
        try:
            try:
                self.api: Any = import_module("cuda.bindings.runtime")
            except ModuleNotFoundError:
                self.api = import_module("cuda.cudart")  # its name in the cuda-python that suits JetPack 5
        except ImportError as error:
            raise HmdnetError(f"cuda-python cannot be loaded ({error}). {_ADVICE}") from None

    def __call__(self, function: str, *arguments: Any) -> Any:
        try:
            status, *results = getattr(self.api, function)(*arguments)
        except RuntimeError as error:  # how cuda-python says that there is no driver library
            raise HmdnetError(f"CUDA cannot be used: {error}") from None
        if status != self.api.cudaError_t.cudaSuccess:
            raise HmdnetError(f"CUDA cannot be used: {function} gave {status.name}")
        return results[0] if results else None

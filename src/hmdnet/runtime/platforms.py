"""What a machine runs networks on. An engine belongs to one platform."""

import platform
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import onnxruntime

from hmdnet.runtime import nvidia
from hmdnet.runtime.bundle import sha256
from hmdnet.runtime.documents import Frozen, Precision

BackendChoice = Literal["auto", "tensorrt", "onnxruntime"]


class Platform(Frozen):
    backend: Literal["tensorrt", "onnxruntime"]
    version: str  # the backend's
    module: str  # a Jetson module's part number, a GPU's name or a CPU's architecture
    l4t: str = ""

    @classmethod
    def here(cls, backend: BackendChoice = "auto", root: Path = Path("/")) -> "Platform":
        """`auto` is TensorRT on a Jetson and wherever it is installed. If it then fails, that is an error."""
        l4t = _l4t(root)
        if backend == "onnxruntime" or (backend == "auto" and not l4t and not find_spec("tensorrt")):
            return cls(backend="onnxruntime", version=onnxruntime.__version__, module=platform.machine(), l4t=l4t)
        version = nvidia.tensorrt().__version__
        gpu = nvidia.Cuda()("cudaGetDeviceProperties", 0).name.rstrip(b"\0").decode()
        return cls(backend="tensorrt", version=version, module=_jetson_module(root) or gpu, l4t=l4t)

    def is_like(self, other: "Platform") -> bool:
        """Whether a precision that was judged on one suits the other."""
        return (self.backend, self.module) == (other.backend, other.module)

    def engine_key(self, onnx_sha256: str, precision: Precision) -> str:
        return sha256("\n".join([onnx_sha256, self.module, self.l4t, self.version, precision]).encode())[:32]

    def __str__(self) -> str:
        return f"{self.backend} {self.version} on {self.module}" + (f", L4T {self.l4t}" if self.l4t else "")


def _l4t(root: Path) -> str:
    match = re.search(r"R(\d+) .*?REVISION: ([\d.]+)", _read(root / "etc/nv_tegra_release"))
    return ".".join(match.groups()) if match else ""


def _jetson_module(root: Path) -> str:
    """The device tree names a board as CARRIER+MODULE, and only the module matters to an engine."""
    tree = root / "proc/device-tree"
    match = re.search(r"\+(p\d{4}-\d{4})", _read(tree / "compatible"))
    return match[1] if match else _read(tree / "model").strip("\0\n")


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""

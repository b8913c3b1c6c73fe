"""Where training runs, and the settings that make it fast there."""

import ctypes
import mmap
import platform
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache

import torch

from hmdnet.errors import HmdnetError
from hmdnet.training.team import ALONE, Team

_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_HEAP_BYTES = 2000 << 20  # of addresses, which cost no memory until they are used


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: torch.dtype
    team: Team = ALONE

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto", team: Team = ALONE) -> Hardware:
        """Pick the device and precision, and tune this process for them."""
        if device == "cuda" and not torch.cuda.is_available():
            raise HmdnetError("`training.device` is cuda, but PyTorch sees no GPU. Set it to auto or cpu.")
        if device == "cpu" or not torch.cuda.is_available():
            _keep_freed_memory()
            return cls(torch.device("cpu"), _PRECISIONS.get(precision, torch.float32), team)
        if team.local_rank >= (count := torch.cuda.device_count()):
            raise HmdnetError(f"each process needs a GPU, and PyTorch sees {count}. Lower `training.processes`.")
        torch.cuda.set_device(team.local_rank)
        torch.backends.cudnn.benchmark = True
        fastest = torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        return cls(torch.device("cuda", team.local_rank), _PRECISIONS.get(precision, fastest), team)

    def autocast(self) -> AbstractContextManager[object]:
        return nullcontext() if self.precision == torch.float32 else torch.autocast(self.device.type, self.precision)

    def __str__(self) -> str:
        return f"{self.device.type}, {str(self.precision).removeprefix('torch.')}"


@cache
def _keep_freed_memory() -> None:
    """Have glibc reuse the last step's activations, in huge pages. Mapping them anew costs more than the step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.valloc.restype = ctypes.c_void_p
        heap = ctypes.c_void_p(libc.valloc(_HEAP_BYTES))
        libc.madvise(heap, _HEAP_BYTES, mmap.MADV_HUGEPAGE)
        libc.free(heap)

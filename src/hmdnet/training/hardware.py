"""Where training runs, and the settings that make it fast there."""

from __future__ import annotations

import ctypes
import platform
from dataclasses import dataclass

import torch

from hmdnet.errors import HmdnetError
from hmdnet.training.team import ALONE, Team

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: torch.dtype
    team: Team = ALONE

    @classmethod
    def choose(cls, device: str = "auto", team: Team = ALONE) -> Hardware:
        """Pick the device and precision, and tune this process for them."""
        if device == "cuda" and not torch.cuda.is_available():
            raise HmdnetError("`training.device` is cuda, but PyTorch sees no GPU. Set it to auto or cpu.")
        if device == "cpu" or not torch.cuda.is_available():
            _keep_freed_memory()
            return cls(torch.device("cpu"), torch.float32, team)
        if team.local_rank >= (count := torch.cuda.device_count()):
            raise HmdnetError(f"each process needs a GPU, and PyTorch sees {count}. Lower `training.processes`.")
        torch.cuda.set_device(team.local_rank)
        torch.backends.cudnn.benchmark = True
        native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return cls(torch.device("cuda", team.local_rank), torch.bfloat16 if native_bfloat16 else torch.float16, team)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32)

    def __str__(self) -> str:
        return f"{self.device.type}, {str(self.precision).removeprefix('torch.')}"


def _keep_freed_memory() -> None:
    """Have glibc reuse the last step's activations. Mapping and zeroing them anew costs more than the step itself."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)

"""The processes that train one model together. Most often there is just one."""

import os
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from hmdnet.runtime.files import write_atomically

_PATIENCE = timedelta(hours=1)  # the others wait while the leader validates
_CHUNK_BYTES = 64 << 20


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0

    @classmethod
    def join(cls, meeting_place: str) -> Team:
        """Under torchrun, which gives each process its ranks."""
        team = cls(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))
        backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
        distributed.init_process_group(backend, meeting_place, _PATIENCE, team.size, team.rank)
        return team

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def in_step(self, model: nn.Module) -> nn.Module:
        """The model, such that a backward pass gives it the mean gradient of all processes."""
        return DistributedDataParallel(model) if self.size > 1 else model

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values / self.size

    def anyone(self, answer: bool) -> bool:
        return bool(self.mean(torch.tensor(float(answer))))

    def share(self, file: Path, keep: bool) -> None:
        """Send the leader's file, if it has one, to the processes that `keep` it under that name."""
        size = torch.tensor(file.stat().st_size if self.leads and file.exists() else -1)
        distributed.broadcast(size, 0)

        def chunk(start: int) -> bytes:
            count = min(_CHUNK_BYTES, int(size) - start)
            data = np.fromfile(file, np.uint8, count, offset=start) if self.leads else np.empty(count, np.uint8)
            distributed.broadcast(torch.from_numpy(data), 0)
            return data.tobytes()

        starts = range(0, int(size), _CHUNK_BYTES)
        if not keep:
            for start in starts:
                chunk(start)
        elif size < 0:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, map(chunk, starts))
        self.anyone(True)  # nobody reads the file before it is written


ALONE = Team()

"""Running a training job in several processes, on this host and others."""

import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from hmdnet.errors import HmdnetError
from hmdnet.processes.tether import tethered
from hmdnet.training import worker

_LOOK_SECONDS = 0.2
_JOIN_SECONDS = 300
_DEFAULT_PORT = "29500"


def leader_address() -> tuple[str, int]:
    address, port = os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT", _DEFAULT_PORT)
    if not address or not port.isdecimal():
        raise HmdnetError(
            "training on several hosts needs MASTER_ADDR on each: the address of the one that runs the pipeline. "
            "MASTER_PORT, if set, is a number."
        )
    return address, int(port)


def run_team(
    job: Path, store: Path, processes: int, hosts: int, host_rank: int, meanwhile: Callable[[], None] = lambda: None
) -> None:
    """Run this host's processes until the job is done."""
    log, failure = job / "torchrun.log", job / worker.FAILURE
    failure.unlink(missing_ok=True)
    variables = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // processes)), **os.environ}
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        if hosts > 1:
            address, port = leader_address()
            meeting_place = "env://"
            options = [f"--node-rank={host_rank}", f"--master-addr={address}", f"--master-port={port}"]
            options.append(f"--rdzv-conf=timeout={_JOIN_SECONDS}")
        else:
            # torchrun's usual store listens on every interface, without a password. On one host, files will do.
            meeting_place = f"file://{scratch}/workers"
            options = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={scratch}/agent"]
            _, loopback = socket.if_nameindex()[0]
            variables |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
            variables["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
        torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nnodes={hosts}", f"--nproc-per-node={processes}"]
        command = [*torchrun, *options, "-m", worker.__name__, job, store, meeting_place]
        with tethered(command, env=variables, stdout=output, stderr=output) as process:
            while process.poll() is None:
                time.sleep(_LOOK_SECONDS)
                meanwhile()
    meanwhile()
    if process.returncode:
        lost = "a training process ended early" + (", or a host did not join" if hosts > 1 else "")
        raise HmdnetError(failure.read_text(encoding="utf-8") if failure.exists() else f"{lost}. See {log}.")

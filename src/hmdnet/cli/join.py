"""`hmdnet join`."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from hmdnet.errors import HmdnetError, print_error
from hmdnet.pipeline.torchrun import leader_address, run_team
from hmdnet.processes.lifetime import stop_on_signals


def run(rank: int, hosts: int, processes: int, folder: Path) -> None:
    if rank >= hosts:
        raise HmdnetError(f"with --hosts {hosts}, a helping host's rank is at most {hosts - 1}")
    address, port = leader_address()
    (folder / "job").mkdir(parents=True, exist_ok=True)
    stop_on_signals()
    with suppress(KeyboardInterrupt):
        while True:
            print(f"waiting for a training at {address}:{port}", flush=True)
            _wait_until_open(address, port)
            print("joining it", flush=True)
            try:
                run_team(folder / "job", folder / "store", processes, hosts, rank)
            except HmdnetError as error:
                print_error(error)


def _wait_until_open(address: str, port: int) -> None:
    while True:
        time.sleep(1)  # first, so that the leader of the last training is gone
        with suppress(OSError), socket.create_connection((address, port), timeout=5):
            return

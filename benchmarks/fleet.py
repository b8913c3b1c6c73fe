"""How long a fleet takes to reach a new champion: real agents and a real server with accounts, all on this machine.

python benchmarks/fleet.py BUNDLE [AGENTS] [POLL_SECONDS]
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the server and the devices, as the tests set them up

from fleet_site import Site, variant
from helpers import agent_command, background, server_with_accounts, wait_for

from hmdnet.pipeline.tracking import connect
from hmdnet.runtime.bundle import Bundle


def main(bundle_folder: str, agents: str = "20", poll_seconds: str = "30") -> None:
    bundle = Bundle.load(Path(bundle_folder))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "server")
        folder.mkdir()
        stack.enter_context(chdir(folder))
        os.environ.update(stack.enter_context(server_with_accounts(folder)))
        site = Site(stack.enter_context(connect()), folder)
        site.publish(bundle)
        devices = [site.enrol(poll_seconds=float(poll_seconds)) for _ in range(int(agents))]
        for device in devices:
            stack.enter_context(
                background(*agent_command(Path(sys.executable), device.file), log=folder / "agents.log")
            )
        wait_for(lambda: all(device.installed() for device in devices), 600)

        # Agents that started together poll together. Let their jitter spread them, as in a fleet that has run a while.
        time.sleep(3 * float(poll_seconds))
        site.publish(variant(bundle))
        moved = time.time()
        wait_for(lambda: all(device.versions() == ["2", "1"] for device in devices), 600)
        waits = [(device.state / "current").lstat().st_mtime - moved for device in devices]
    print(
        f"{agents} agents polling every {poll_seconds} s: median {statistics.median(waits):.1f} s, "
        f"last {max(waits):.1f} s ({max(waits) / float(poll_seconds):.2f} polls)"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What torchrun starts: `python -m hmdnet.training.worker JOB STORE MEETING_PLACE`.

The leader's host has the job and the store in those folders. Other hosts receive them there.
"""

import hashlib
import os
import sys
from pathlib import Path

import torch
from torch import distributed

from hmdnet.data.store import STORE_FILES, STORE_INDEX, Store
from hmdnet.errors import HmdnetError, describe
from hmdnet.training.job import SETTINGS, START, STATE, Job
from hmdnet.training.team import Team

FAILURE = "failure.txt"  # in the job's folder, since torchrun buries a message among tracebacks


def work(folder: Path, store: Path, team: Team) -> None:
    package = Path(__file__).parents[1]
    code = sorted(file for part in ("training", "models") for file in (package / part).glob("*.py"))
    if not _same_everywhere(code, team):
        raise HmdnetError("the hosts run different code. Install the same hmdnet on all of them.")

    receives = team.local_rank == 0 and not team.leads
    for name in (SETTINGS, START, STATE):
        team.share(folder / name, receives)
    job = Job.load(folder)
    if job.team_size != team.size:
        raise HmdnetError(
            f"{team.size} processes joined, but params.yaml asks for {job.team_size}. "
            "Give `hmdnet join` its training.hosts and training.processes."
        )
    if not _same_everywhere([store / STORE_INDEX], team):
        if receives:  # the index comes last, so a store that arrived in part is not taken for whole
            (store / STORE_INDEX).unlink(missing_ok=True)
        for name in STORE_FILES:
            team.share(store / name, receives)
    job.run(folder, Store.open(store), team)


def _same_everywhere(files: list[Path], team: Team) -> bool:
    own = torch.tensor(list(hashlib.sha256(b"".join(file.read_bytes() for file in files if file.exists())).digest()))
    leaders = own.clone()
    distributed.broadcast(leaders, 0)
    return not team.anyone(not own.equal(leaders))


def main() -> None:
    folder, store, meeting_place = sys.argv[1:]
    team = Team.join(meeting_place)
    try:
        work(Path(folder), Path(store), team)
    except (HmdnetError, OSError) as error:
        Path(folder, FAILURE).write_text(describe(error), encoding="utf-8")
        os._exit(1)  # the others may be waiting for this process, which would in turn wait for them
    team.anyone(True)
    distributed.destroy_process_group()
    os._exit(0)  # Python's own shutdown now and then aborts on one of gloo's threads


if __name__ == "__main__":
    main()

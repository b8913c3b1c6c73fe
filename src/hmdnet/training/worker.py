"""What torchrun starts: `python -m hmdnet.training.worker JOB STORE MEETING_PLACE`.

The leader's host has the job and the store in those folders. Other hosts receive them there.
"""

import hashlib
import os
import sys
from pathlib import Path

import torch
from torch import distributed

from hmdnet.data.shards import PIXELS
from hmdnet.data.store import STORE_INDEX, Store
from hmdnet.errors import HmdnetError, describe
from hmdnet.training.job import SETTINGS, START, STATE, TEACHER, Job
from hmdnet.training.team import Team

FAILURE = "failure.txt"  # in the job's folder, since torchrun buries a message among tracebacks


def work(folder: Path, store: Path, team: Team) -> None:
    package = Path(__file__).parents[1]
    code = sorted(file for part in ("training", "models") for file in (package / part).glob("*.py"))
    if not _same_everywhere(code, team):
        raise HmdnetError("the hosts run different code. Install the same hmdnet on all of them.")

    receives = team.local_rank == 0 and not team.leads
    for name in (SETTINGS, START, STATE, TEACHER):
        team.share(folder / name, receives)
    job = Job.load(folder)
    if job.team_size != team.size:
        raise HmdnetError(
            f"{team.size} processes joined, but params.yaml asks for {job.team_size}. "
            "Give `hmdnet join` its training.hosts and training.processes."
        )
    _share_store(store, team, receives)
    job.run(folder, Store.open(store), team)


def _share_store(store: Path, team: Team, receives: bool) -> None:
    """Only the shards that some host lacks. A shard's name says what it holds."""
    team.share(store / STORE_INDEX, receives)
    places = (place for split in Store.open(store).splits.values() for place in split.pixels.places)
    shards = {store / f"{place.shard}{PIXELS}" for place in places}
    for outdated in set(store.glob(f"*{PIXELS}")) - shards if receives else ():
        outdated.unlink()
    for shard in sorted(shards):
        if team.anyone(not shard.exists()):
            team.share(shard, receives)


def _same_everywhere(files: list[Path], team: Team) -> bool:
    own = torch.tensor(list(hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()))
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

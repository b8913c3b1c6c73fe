"""PyTorch DDP on gloo, with real processes under torchrun."""

import sys

import pytest
import torch
from helpers import background, free_port, run
from safetensors.torch import load_file
from workspaces import copy_workspace, family, listening_on, wait_for_line, wait_until_gone

from hmdnet.pipeline.params import edit_params
from hmdnet.training.epochs import Epochs
from hmdnet.training.hardware import Hardware
from hmdnet.training.recipe import Recipe
from hmdnet.training.team import Team

SPARSE = ("dvc", "repro", "--single-item", "train_sparse")
EVERY_RANK = """
import os, sys
from pathlib import Path
from safetensors.torch import save_file
from hmdnet.data.store import Store
from hmdnet.training import loop
from hmdnet.training.job import Job
from hmdnet.training.team import Team

job, store, output = map(Path, sys.argv[1:])
team, states = Team.join(f"file://{output}/meeting"), []
loop.TrainingState = lambda *arguments, new=loop.TrainingState: states.append(new(*arguments)) or states[0]
Job.load(job).run(output, Store.open(store), team)
weights = {name: weight.detach().contiguous() for name, weight in states[0].model.named_parameters()}
save_file(weights, output / f"{team.rank}.safetensors")
team.anyone(True)
os._exit(0)
"""


def test_the_processes_deal_out_each_batch_between_them(store):
    def pictures(team):
        batches = Epochs(store.splits["train"], Recipe(1, 1, 8), Hardware(torch.device("cpu"), None, team)).batches(1)
        return torch.stack([batch.pictures.mean((2, 3)) for batch in batches])

    assert torch.cat([pictures(Team(0, 2)), pictures(Team(1, 2))], 1).allclose(pictures(Team()), atol=1e-3)


def test_every_rank_ends_with_the_same_weights_and_the_same_channels_off(first_run, tmp_path):
    (tmp_path / "ranks.py").write_text(EVERY_RANK)
    (job,) = first_run[0].glob("build/resume/train_sparse/*")
    place = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={tmp_path}/agent"]
    arguments = tmp_path / "ranks.py", job, first_run[0] / "build/store", tmp_path
    run(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *place, *arguments)
    first, second, start = (
        load_file(file) for file in (*sorted(tmp_path.glob("?.safetensors")), job / "start.safetensors")
    )
    assert all(first[name].equal(second[name]) for name in first)
    assert not any(first[name].equal(start[name]) for name in first)
    assert sum(int((weight == 0).sum()) for name, weight in first.items() if name.endswith("norm.weight")) > 1000


@pytest.fixture(scope="module")
def two_processes(first_run, tmp_path_factory):
    """Sparse training, killed once on the way."""
    folder = copy_workspace(first_run[0], tmp_path_factory.mktemp("team"))
    (folder / "build/logs/train_base/run.json").unlink()  # or its params would be out of date
    edit_params(folder / "params.yaml", {"training.processes": 2, "train_sparse.epochs": 12})
    with background(*SPARSE, cwd=folder, log=folder.parent / "log", OMP_NUM_THREADS="1") as dvc:
        wait_for_line(folder.parent / "log", "epoch 1/")
        everyone = family(dvc)
        addresses = listening_on(everyone)
    wait_until_gone(everyone)
    return folder, addresses, run(*SPARSE, cwd=folder, OMP_NUM_THREADS="1").stdout


def test_a_team_listens_on_loopback_resumes_and_can_be_pruned(two_processes):
    folder, addresses, output = two_processes
    assert addresses == {"127.0.0.1"}
    assert "resuming after epoch" in output
    assert "epoch 12/12" in output
    assert "at a cost of 0.0 validation AP50" in run("python", "stages/prune.py", cwd=folder).stdout


@pytest.mark.system
def test_a_second_host_needs_only_the_address_and_gives_the_same_weights(two_processes, tmp_path):
    folder, log = copy_workspace(two_processes[0], tmp_path), tmp_path / "log"
    edit_params(folder / "params.yaml", {"training.processes": 1, "training.hosts": 2})
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "OMP_NUM_THREADS": "1"}
    with background("hmdnet", "join", 1, cwd=tmp_path, log=log, **address):
        assert "epoch 1/12" in run(*SPARSE, cwd=folder, **address).stdout
        wait_for_line(log, "waiting for a training", times=2)
    assert "error" not in log.read_text()
    expected, found = (load_file(root / "build/sparse.safetensors") for root in (two_processes[0], folder))
    assert all(found[name].equal(expected[name]) for name in expected)

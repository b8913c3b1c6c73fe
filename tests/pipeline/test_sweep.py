import csv

import cv2
import pytest
from helpers import ROOT, run
from workspaces import ALWAYS, client_of, repro

from hmdnet import HmdnetError
from hmdnet.orchestration.grid import parse_grid
from hmdnet.orchestration.trade_offs import Point, best_trade_offs
from hmdnet.pipeline.params import edit_params


def test_settings_as_people_type_them():
    typed = ["budget.gflops = 0.5, 6e-1,null,0.5,", "finetune.distil=true", "benchmark.precisions=[fp32],[fp32, int8]"]
    grid = parse_grid(typed, ROOT / "params.yaml")
    assert [changes["budget.gflops"] for changes in grid] == [0.5, 0.5, 0.6, 0.6, None, None]
    assert grid[1] == {"budget.gflops": 0.5, "finetune.distil": True, "benchmark.precisions": ["fp32", "int8"]}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["budget.gflop=1"], "not a setting .* Did you mean budget.gflops"),
        (["gate.min_ap50=1,2"], "that a sweep can change"),
        (["budget.gflops"], "with commas between them"),
        (["budget.gflops=0.5,", "0.8"], "0.8: give a setting .* no spaces"),
        (["budget.gflops=1,2", "prune.ratio=0.5"], "budget.gflops would change nothing, since prune.ratio takes"),
        (["train_sparse.l1_lambda=0.1,0.2"], "would change nothing, since train_sparse.method is fade"),
        (["prune.method=normal,regular"], "would change nothing, since prune.ratio is null"),
        (["train_base.epochs=1,2", "train_base.start_from=1"], "would change nothing, since start_from is set"),
        (["budget.gflops=[1"], "with commas between them"),
        (["budget.gflops=1", "budget.gflops=2"], "given twice"),
        (["budget.gflops=1,-1"], "with budget.gflops=-1: budget.gflops is -1, but it should be greater than 0"),
        (["training.seed=" + ",".join(map(str, range(201)))], "201 experiments"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(typed, message):
    with pytest.raises(HmdnetError, match=message):
        parse_grid(typed, ROOT / "params.yaml")


def test_a_setting_that_matters_in_some_experiments_is_swept():
    assert len(parse_grid(["train_sparse.method=fade,l1", "train_sparse.l1_lambda=0.1,0.2"], ROOT / "params.yaml")) == 4


def test_the_best_trade_offs_are_those_that_nothing_faster_matches():
    figures = [("a", 1, 80), ("a", 2, 80), ("a", 3, 91), ("a", 3, 90), ("a", 4, 85), ("b", 9, 10)]
    points = [Point(number, "", "", device, "fp32", ap, 0, ms, 0, 0) for number, (device, ms, ap) in enumerate(figures)]
    assert [point.number for point in best_trade_offs(points)] == [0, 2, 5]


@pytest.mark.system
def test_experiments_share_the_base_outlive_a_failure_and_leave_the_workspace_alone(finished):
    edit_params(finished / "params.yaml", {"finetune.epochs": 1})
    status, params = run("git", "status", "--porcelain", cwd=finished).stdout, (finished / "params.yaml").read_bytes()
    result = run("hmdnet", "sweep", "budget.gflops=0.01,0.3,0.45", "training.seed=0", cwd=finished / "stages", status=1)

    assert "with budget.gflops=0.01 training.seed=0, preflight: the pruning budget cannot be met" in result.stderr
    assert "Running stage 'train_base'" not in result.stdout
    assert result.stdout.count("epoch 1/1 ") == 2
    assert run("git", "status", "--porcelain", cwd=finished).stdout == status
    assert (finished / "params.yaml").read_bytes() == params
    assert len(client_of(finished).search_model_versions()) == 1

    (folder,) = (finished / "build/sweeps").iterdir()
    with (folder / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["settings"], float(row["gflops"]) <= 0.3) for row in rows] == [
        ("budget.gflops=0.3", True),
        ("budget.gflops=0.45", False),
    ]
    assert cv2.imread(folder / "trade-offs.png").std() > 5
    assert all(row["experiment"] in run("dvc", "exp", "list", cwd=finished).stdout for row in rows)
    edit_params(finished / "params.yaml", {"budget.gflops": 0.45})
    assert repro(finished)[0] == ALWAYS

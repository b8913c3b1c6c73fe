"""The papers' methods and the time budget, through the real stages."""

import json
import re

import pytest
import torch
from helpers import ROOT, agent_command, background, run
from workspaces import repro

from hmdnet.models.network import Network
from hmdnet.orchestration.form import Form
from hmdnet.pipeline.budgets import budget_of, plan_notes
from hmdnet.pipeline.fingerprints import stage_fingerprint
from hmdnet.pipeline.params import Params, edit_params
from hmdnet.pipeline.time_used import describe_time
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.plan import Budget, plan_widths
from hmdnet.yaml_file import read_yaml

PRESETS = read_yaml(ROOT / "src/hmdnet/pipeline/presets.yaml")
ONLY_TIME = {"budget.parameters": None, "budget.gflops": None}


def use_preset(folder, name, **changes):
    preset = {key: value for key, value in PRESETS[name].items() if key != "data.source"}
    edit_params(folder / "params.yaml", preset | changes)


@pytest.mark.system
def test_the_obstacles_preset_runs_and_another_ratio_reuses_its_sparse_training(workspace):
    brief = {f"{stage}.epochs": 2 for stage in ("train_base", "train_sparse", "finetune")}
    use_preset(workspace, "obstacles", **brief, **{"data.size": 128, "train_base.model": "yolov5n"})
    assert "cut 30% of the channels" in repro(workspace)[1]
    edit_params(workspace / "params.yaml", {"prune.ratio": 0.5, "prune.method": "regular"})
    stages, output = repro(workspace, "prune")
    assert stages == ["preflight", "plan", "prune"]
    assert re.search(r"cut 4\d% of the channels", output)


def test_a_quick_update_or_a_typed_budget_takes_the_place_of_a_papers_ratio(workspace):
    use_preset(workspace, "paper")
    params = Params.load(workspace / "params.yaml")
    assert budget_of(params) is None
    assert Form(max_gflops=1).changes(params) == {"budget.gflops": 1, "prune.ratio": None}
    edit_params(workspace / "params.yaml", {"train_base.start_from": 1})
    assert budget_of(Params.load(workspace / "params.yaml")) == Budget()


@pytest.mark.parametrize(
    ("network_ms", "other_limits", "ending"),
    [
        (1.9, {}, "95% of budget.milliseconds."),
        (2.1, {}, "takes it again."),
        (1, {}, "set budget.parameters and budget.gflops to null."),
        (1, {"parameters": None, "gflops": None}, "50% of budget.milliseconds."),
    ],
)
def test_a_time_over_or_far_under_its_budget_is_explained(network_ms, other_limits, ending):
    budget = Params.load(ROOT / "params.yaml").budget.model_copy(update={"milliseconds": 2, **other_limits})
    assert describe_time(network_ms, budget).endswith(ending)


def changed(folder, changes):
    edit_params(folder / "params.yaml", changes)
    return Params.load(folder / "params.yaml")


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({}, "^$"),
        ({"train_base.model": "yolo-mobilenetv2", "budget.gflops": 0.6}, r"leaves \d% of the parameters"),
        ({"prune.ratio": 0.5}, "the budget's limits do not hold"),
        ({"prune.ratio": 0.5, "train_base.start_from": 1}, "not applied again"),
    ],
)
def test_the_plan_says_what_may_surprise(workspace, changes, note):
    params = changed(workspace, changes)
    graph = ChannelGraph.of(Network(params.train_base.model, 1, torch.ones(3, 3, 2)))
    assert re.search(note, "".join(plan_notes(graph, plan_widths(graph, budget_of(params)), params)))


def test_a_time_budget_is_planned_again_for_another_backend_but_not_for_another_device(workspace):
    steps = {"budget.milliseconds": 1}, {"benchmark.devices.orin": "auto"}, {"benchmark.devices.local": "onnxruntime"}
    first, with_orin, other_backend = (stage_fingerprint("plan", changed(workspace, step)) for step in steps)
    assert first == with_orin != other_backend


def test_an_unreachable_time_is_refused_before_any_training(workspace):
    edit_params(workspace / "params.yaml", {"budget.milliseconds": 0.001})
    result = run("dvc", "repro", status=255)
    assert re.search(r"time budget cannot be met.* takes \d+\.\d\d ms", result.stderr)
    assert "train_base" not in result.stdout


@pytest.mark.system
def test_candidates_are_timed_by_a_remote_agent(finished, site, device_python, tmp_path):
    device = site.enrol()
    name = device.config.name
    changes = {"benchmark.devices": {name: "onnxruntime"}, "budget.device": name, "budget.milliseconds": 1000}
    edit_params(finished / "params.yaml", ONLY_TIME | changes | {"promote.name": site.name})
    with background(*agent_command(device_python, device.file), log=tmp_path / "log"):
        output = repro(finished, "plan")[1]
    assert re.search(rf"0\.899 M parameters and 1\.83 GFLOPs: \d+\.\d\d ms on {name}", output)
    assert f"ms on {name} in fp32, 0% of budget.milliseconds" in output
    assert "measuring bundle" in (tmp_path / "log").read_text()
    assert json.loads((finished / "build/plan.json").read_text())["backbone.stages.5.0.expand"] == 960

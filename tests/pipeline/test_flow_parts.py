import logging
import os

import pytest
from helpers import commit, run

from hmdnet import HmdnetError
from hmdnet.orchestration.clone import Clone
from hmdnet.orchestration.form import Form
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Params, edit_params


def test_no_form_outlives_its_run_even_if_git_cannot_see_the_edit(workspace):
    clone = Clone(workspace)
    paths.state_folder().mkdir()
    clone.reset()
    file = clone.root / paths.PARAMS
    run("git", "config", "core.trustctime", "false", cwd=clone.root)
    os.utime(file, (1e9, 1e9))
    run("git", "update-index", "--refresh", cwd=clone.root)
    edit_params(file, {"finetune.epochs": 3})
    os.utime(file, (1e9, 1e9))
    assert not run("git", "status", "--porcelain", cwd=clone.root).stdout
    clone.reset()
    assert Params.load(file) == Params.load(paths.PARAMS)


@pytest.mark.parametrize(("status", "transient"), [(75, True), (1, False)])
def test_only_a_stage_that_asks_for_it_is_tried_again(workspace, status, transient):
    (workspace / "stages/wait_turn.py").write_text(f"print('error: the cause'); raise SystemExit({status})")
    commit(workspace)
    clone = Clone(workspace)
    paths.state_folder().mkdir()
    clone.reset()
    with pytest.raises(HmdnetError, match=r"^wait_turn: the cause$") as caught:
        clone.run_stage("wait_turn", logging.info)
    assert caught.value.transient == transient


def test_a_form_changes_what_it_names_and_what_depends_on_that(workspace):
    devices = {"benchmark.devices": {"local": "onnxruntime", "orin": "tensorrt"}, "gate.optional_devices": ["orin"]}
    edit_params(paths.PARAMS, devices)
    params = Params.load(paths.PARAMS)
    assert Form(data_source=" ", devices=[""]).changes(params) == {}
    edit_params(paths.PARAMS, Form(str(workspace / "data/raw/b"), devices=["local", "xavier"]).changes(params))
    changed = Params.load(paths.PARAMS)
    assert (str(changed.data.source), changed.gate.optional_devices) == ("data/raw/b", [])
    assert changed.benchmark.devices == {"local": "onnxruntime", "xavier": "auto"}
    for form, message in ((Form("../../b"), "must name a dataset in"), (Form(from_champion=True), "no model registry")):
        with pytest.raises(HmdnetError, match=message):
            form.changes(params)


def test_an_imported_dataset_needs_its_origin_for_no_step(workspace):
    pointer = workspace / "data/raw/tiny.dvc"
    origin = f"deps: [{{path: a, repo: {{url: {workspace}/gone, rev_lock: a{'0' * 39}}}}}]"
    pointer.write_text(f"frozen: true\n{origin}\n{pointer.read_text()}")
    commit(workspace)
    clone = Clone(workspace)
    paths.state_folder().mkdir()
    clone.reset()
    clone.take_data(paths.RAW_DATA / "tiny")
    clone.save_experiment("trial")
    assert "trial" in run("dvc", "exp", "list").stdout
    assert "gone" not in (clone.root / "data/raw/tiny.dvc").read_text()

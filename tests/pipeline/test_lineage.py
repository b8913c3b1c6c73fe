"""What a version says that it was made from is true, and brings it back."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import commit, run
from workspaces import ALWAYS, client_of, repro

from hmdnet import Detector, HmdnetError
from hmdnet.data.store import Store
from hmdnet.pipeline import paths
from hmdnet.pipeline.fingerprints import stage_fingerprint
from hmdnet.pipeline.inputs import steady_inputs
from hmdnet.pipeline.ledger import Ledger
from hmdnet.pipeline.origins import Origin
from hmdnet.pipeline.params import Params, edit_params
from hmdnet.pipeline.starts import registered_network
from hmdnet.registry.address import CHECKPOINT_TAG

LABELS = Path("data/raw/tiny/train/labels/synthetic-train-0003.txt")


@pytest.fixture
def here(finished, monkeypatch):
    monkeypatch.chdir(finished)
    return finished


def guarded(stage, action=lambda: None):
    with steady_inputs(stage, Params.load(paths.PARAMS)):
        action()


@pytest.mark.parametrize(
    ("stage", "action", "message"),
    [
        ("ingest", lambda: LABELS.write_text("0 0.5 0.5 0.1 0.1"), "synthetic-train-0003.txt changed"),
        ("ingest", LABELS.unlink, "synthetic-train-0003.txt changed"),
        ("ingest", LABELS.with_name("new.txt").touch, "new.txt changed"),
        ("plan", lambda: edit_params(paths.PARAMS, {"budget.gflops": 1}), "budget.gflops went from 0.42 to 1.0"),
        ("plan", lambda: paths.PARAMS.write_text("budget: ["), "is not valid now"),
    ],
)
def test_a_change_under_a_running_stage_fails_it(here, stage, action, message):
    with pytest.raises(HmdnetError, match=message):
        guarded(stage, action)


def test_a_later_stages_params_may_change_meanwhile_and_an_earlier_ones_stop_the_next(here):
    guarded("train_base", lambda: edit_params(paths.PARAMS, {"finetune.epochs": 9}))
    guarded("finetune")
    with pytest.raises(HmdnetError, match=r"since finetune ran, finetune\.epochs went from 2 to 9"):
        guarded("promote")


def test_code_that_changed_after_preflight_does_not_run(here):
    with Path("stages/plan.py").open("a") as script:
        script.write("print()\n")
    with pytest.raises(HmdnetError, match="changed after preflight"):
        guarded("plan")


def test_data_that_dvc_noted_before_it_changed_makes_no_version(here):
    LABELS.write_text("0 0.5 0.5 0.1 0.1")
    run("dvc", "add", "data/raw/tiny")
    with pytest.raises(HmdnetError, match="names other data than ingest read"):
        Origin.capture([Path("data/raw/tiny")])


@pytest.mark.parametrize("path", ["stages/plan.py", ".git/hooks/post-checkout", "/tmp/a.dvc", "data/raw/../../a.dvc"])
def test_an_origin_can_write_only_params_and_pointers(path):
    with pytest.raises(HmdnetError, match="neither params"):
        Origin.parse(json.dumps({"commit": None, "files": {path: ""}}), "origin")


@pytest.mark.system
def test_a_second_clone_gets_back_what_made_a_version(here, tmp_path):
    """The version is a quick update on new labels, and neither they nor its params were ever committed."""
    run("dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    Path("data/raw/lost.dvc").write_text(f"outs: [{{md5: a{'0' * 31}.dir, hash: md5, path: lost}}]")
    run("git", "add", "data/raw/lost.dvc")
    commit(here)
    made_at = run("git", "rev-parse", "HEAD").stdout
    labels = LABELS.read_text() + "0 0.5 0.5 0.2 0.2\n"
    LABELS.write_text(labels)
    edit_params(paths.PARAMS, {"train_base.start_from": 1, "finetune.epochs": 1})
    champion = paths.FINETUNED.read_bytes()
    output = repro(here)[1]
    assert output.count("epoch 1/") == 1
    assert paths.BASE.read_bytes() == champion != paths.FINETUNED.read_bytes()
    run("dvc", "push")
    params = paths.PARAMS.read_text()
    run("git", "reset", "--hard")
    edit_params(paths.PARAMS, {"finetune.epochs": 7})
    commit(here)

    clone, registry = tmp_path / "clone", {"MLFLOW_TRACKING_URI": f"sqlite:///{here}/mlflow.db"}
    run("git", "clone", here, clone)
    shutil.rmtree(".dvc/cache")
    (clone / "dvc.yaml").write_text((clone / "dvc.yaml").read_text() + "# mine\n")
    assert "dvc.yaml" in run("hmdnet", "restore", 2, cwd=clone, status=1, **registry).stderr
    LABELS.with_name("only copy.txt").write_text("mine")
    assert "commit these changes first" in run("hmdnet", "restore", 2, status=1).stderr
    assert LABELS.with_name("only copy.txt").exists()
    run("git", "checkout", "dvc.yaml", cwd=clone)
    run("hmdnet", "restore", 2, cwd=clone, **registry)

    assert run("git", "rev-parse", "HEAD", cwd=clone).stdout == made_at
    assert ((clone / paths.PARAMS).read_text(), (clone / LABELS).read_text()) == (params, labels)
    stages, output = repro(clone, **registry)
    assert stages == ALWAYS
    assert "Already registered as version 2" in output
    assert len(client_of(here).search_model_versions()) == 2


def test_a_version_to_start_from_must_exist_and_know_the_classes(here, store):
    with pytest.raises(HmdnetError, match=r"start_from is 9, but .* has no such version"):
        registered_network(Store.open(paths.STORE), "hmdnet", 9)
    with pytest.raises(HmdnetError, match=r"whose classes are marker\. .* full training"):
        registered_network(store, "hmdnet", 1)
    with pytest.raises(HmdnetError, match="hmdnet has no version 9"):
        Ledger(client_of(here), "hmdnet").approve("9")
    with pytest.raises(HmdnetError, match="lists the versions"):
        Detector.load("models:/hmdnet/9")


def test_a_version_older_than_the_remote_is_restored_from_it(here, tmp_path):
    run("dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    commit(here)
    run("dvc", "push")
    run("git", "clone", here, clone := tmp_path / "clone")
    output = run("hmdnet", "restore", 1, cwd=clone, MLFLOW_TRACKING_URI=f"sqlite:///{here}/mlflow.db").stdout
    assert "is the registered bundle" in output

    shutil.rmtree(clone / ".dvc/cache")  # as if the branch's own outputs were others
    run("sh", "-c", re.search("To go back afterwards: (.+)", output)[1], cwd=clone)
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""
    assert (clone / paths.BASE).read_bytes() == paths.BASE.read_bytes()


def test_a_start_is_taken_anew_where_its_number_means_other_weights(here, tmp_path, monkeypatch):
    def fingerprints():
        return [stage_fingerprint(stage, Params.load(paths.PARAMS)) for stage in ("plan", "train_base")]

    edit_params(paths.PARAMS, {"train_base.start_from": 1})
    repro(here, "train_base")
    taken = fingerprints()
    with monkeypatch.context() as elsewhere:  # a registry without that version asks for no new start
        elsewhere.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
        assert fingerprints() == taken
    client_of(here).set_model_version_tag("hmdnet", "1", CHECKPOINT_TAG, "of other weights")
    assert not set(fingerprints()) & set(taken)

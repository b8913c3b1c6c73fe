"""Real processes, really killed."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import background, environment, free_port, run
from proxy import proxy_to
from workspaces import client_of, copy_workspace, family, repro, runs_of, wait_for_line, wait_until_gone

from hmdnet.pipeline.abandoned import close_abandoned, signs_of_life
from hmdnet.pipeline.params import edit_params
from hmdnet.pipeline.tracking import Run, experiment_id
from hmdnet.yaml_file import read_yaml

SPARSE = ("dvc", "repro", "--single-item", "train_sparse")
EPOCHS = 12


def weights(folder, name="sparse"):
    return (folder / f"build/{name}.safetensors").read_bytes()


@pytest.fixture(scope="module")
def unbroken(first_run, tmp_path_factory):
    folder = copy_workspace(first_run[0], tmp_path_factory.mktemp("unbroken"))
    edit_params(folder / "params.yaml", {"train_sparse.epochs": EPOCHS})
    run(*SPARSE, cwd=folder)
    return folder


@pytest.fixture
def longer(finished):
    edit_params(finished / "params.yaml", {"train_sparse.epochs": EPOCHS})
    return finished


def test_a_stage_ends_with_dvc_and_resumes_after_a_power_cut_to_the_same_weights(longer, unbroken, tmp_path):
    log, client = tmp_path / "log", client_of(longer)
    with background(*SPARSE, cwd=longer, log=log) as dvc:
        wait_for_line(log, "epoch 2/")
        stage = family(dvc, "stages/train_sparse.py")
        dvc.kill()
        wait_until_gone(stage, seconds=5)
    assert runs_of(client, "tags.stage = 'train_sparse'")[0].info.status == "KILLED"

    with background(*SPARSE, cwd=longer, log=log):
        wait_for_line(log, "epoch 7/")
    assert runs_of(client, "attributes.status = 'RUNNING'")
    assert not (longer / "build/sparse.safetensors").exists()
    # After a reboot, the id in DVC's lock belongs to some other process.
    locks = json.loads((longer / ".dvc/tmp/rwlock").read_text())
    for holder in (*locks["write"].values(), *(holder for holders in locks["read"].values() for holder in holders)):
        holder["pid"] = os.getpid()
    (longer / ".dvc/tmp/rwlock").write_text(json.dumps(locks))

    output = repro(longer, "wait_turn", "train_sparse")[1]
    assert "resuming after epoch" in output
    assert "epoch 7/" not in output
    assert weights(longer) == weights(unbroken)
    assert not runs_of(client, "attributes.status = 'RUNNING'")
    resumed = runs_of(client, "tags.stage = 'train_sparse'")[0].info.run_id
    assert sorted(point.step for point in client.get_metric_history(resumed, "box_loss")) == [*range(1, EPOCHS + 1)]


def test_a_stage_whose_dvc_died_while_it_started_does_nothing(workspace):
    stage = [sys.executable, "stages/ingest.py"]
    assert subprocess.run(stage, env=environment(DVC_STAGE="ingest"), start_new_session=True, check=False).returncode
    assert not (workspace / "build").exists()


def test_other_params_and_a_forced_run_start_afresh(unbroken, tmp_path):
    folder, log = copy_workspace(unbroken, tmp_path), tmp_path / "log"
    (folder / "dvc.lock").touch()  # the copy's times are no longer in order
    with background(*SPARSE, "--force", cwd=folder, log=log):
        wait_for_line(log, "epoch 2/")
    edit_params(folder / "params.yaml", {"train_sparse.epochs": 3})
    assert "epoch 1/3" in run(*SPARSE, cwd=folder).stdout


def test_an_edit_during_a_stage_is_never_noted_as_its_params(longer, unbroken, tmp_path):
    log = tmp_path / "log"
    with background(*SPARSE, cwd=longer, log=log) as dvc:
        wait_for_line(log, "epoch 1/")
        edit_params(longer / "params.yaml", {"training.seed": 5})
        assert dvc.wait(120)
    assert "while train_sparse ran, training.seed went from 0 to 5" in log.read_text()
    noted = read_yaml(longer / "dvc.lock")["stages"]["train_sparse"]["params"]["params.yaml"]
    assert noted["training"]["seed"] == 0

    edit_params(longer / "params.yaml", {"training.seed": 0})
    assert f"resuming after epoch {EPOCHS} of {EPOCHS}" in run(*SPARSE, cwd=longer).stdout
    assert weights(longer) == weights(unbroken)


def test_an_outage_costs_no_training_and_no_log(longer, unbroken, site, server, tmp_path):
    edit_params(longer / "params.yaml", {"promote.name": site.name})
    log = tmp_path / "log"
    with (
        proxy_to(server["MLFLOW_TRACKING_URI"]) as proxy,
        background("dvc", "repro", cwd=longer, log=log, MLFLOW_TRACKING_URI=proxy.url) as dvc,
    ):
        wait_for_line(log, "epoch 2/")
        proxy.faults["/"] = "down"
        wait_for_line(log, "Running stage 'export'")
        proxy.faults.clear()
        assert dvc.wait(120) == 0, log.read_text()
    assert "going on without MLflow" in log.read_text()
    assert weights(longer) == weights(unbroken)
    runs = runs_of(site.client, experiment=site.name)
    assert {run.info.status for run in runs} == {"FINISHED"}
    for stage, epochs, file in (("train_sparse", EPOCHS, "sparse"), ("finetune", 2, "finetuned")):
        (run_id,) = (run.info.run_id for run in runs if run.info.run_name == stage)
        assert len(site.client.get_metric_history(run_id, "box_loss")) == epochs
        assert [found.path for found in site.client.list_artifacts(run_id)] == [f"{file}.safetensors"]


@pytest.mark.parametrize(("password", "status"), [(None, 75), ("wrong-secret", 1)], ids=["nobody there", "refused"])
def test_a_wrong_address_fails_in_seconds_before_any_work(workspace, server, password, status):
    address = server["MLFLOW_TRACKING_URI"] if password else f"http://me:secret@127.0.0.1:{free_port()}"
    variables = server | {"MLFLOW_TRACKING_URI": address, "MLFLOW_TRACKING_PASSWORD": password or ""}
    error = run("dvc", "repro", status=255, **variables).stderr
    assert "MLflow at http://127.0.0.1" in error
    assert f"stages/preflight.py, exited with {status}" in error
    assert "secret" not in error


def test_only_runs_that_cannot_be_alive_are_closed(finished, monkeypatch):
    monkeypatch.chdir(finished)
    client = client_of(finished)
    tags = {
        "ours": signs_of_life(),
        "elsewhere": signs_of_life() | {"workspace": "other"},
        "silent": {"workspace": "other", "alive_at": "2020-01-01T00:00:00+00:00"},
        "someone else's": {},
    }
    runs = {name: Run.create(client, experiment_id(client, "hmdnet"), name, own) for name, own in tags.items()}
    for has_turn, closed in ((False, {"silent"}), (True, {"silent", "ours"})):
        close_abandoned(client, has_turn)
        assert {name for name, run in runs.items() if client.get_run(run.id).info.status == "KILLED"} == closed


def test_a_second_dvc_repro_waits_for_the_whole_of_the_first(finished, tmp_path):
    logs = tmp_path / "first", tmp_path / "second"
    with background("dvc", "repro", cwd=finished, log=logs[0]) as first:
        wait_for_line(logs[0], "Running stage 'preflight'")
        with background("dvc", "repro", cwd=finished, log=logs[1]) as second:
            wait_for_line(logs[1], "Running stage 'preflight'")
            assert first.poll() == 0
            assert second.wait(120) == 0
    assert f"waiting for another run in this workspace to end (process {first.pid})" in logs[1].read_text()


@pytest.mark.system
def test_a_kill_in_every_stage_changes_nothing(workspace, first_run, tmp_path):
    """Each stage dies once it has begun to write."""
    log = tmp_path / "log"
    signs = {
        "ingest": "build/decoded/*.hashes",
        "plan": "build/plan.json",
        "train_base": "build/resume/train_base/*/state.safetensors",
        "train_sparse": "build/sparse.safetensors",
        "prune": "build/pruned.safetensors",
        "finetune": "build/resume/finetune/*/start.safetensors",
        "export": "build/bundle/*",
        "benchmark": "build/devices/*",
        "promote": "mlruns/hmdnet/*/artifacts/model",
        "report": "build/report.txt",
    }
    for stage, sign in signs.items():
        with background("dvc", "repro", log=log) as dvc:
            while not any(workspace.glob(sign)):
                assert dvc.poll() is None, f"{stage}: {log.read_text()}"
                time.sleep(0.002)
            os.killpg(dvc.pid, signal.SIGKILL)
    repro(workspace)
    assert weights(workspace, "finetuned") == weights(first_run[0], "finetuned")
    client = client_of(workspace)
    assert len(client.search_model_versions()) == 1
    assert not runs_of(client, "attributes.status = 'RUNNING'")

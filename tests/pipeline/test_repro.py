"""Real `dvc repro` runs on a tiny dataset."""

import json
import re
from contextlib import ExitStack

from helpers import agent_command, background, detect, mlflow_server, run, wait_for
from workspaces import ALWAYS, client_of, last_pass, repro

from hmdnet.pipeline.params import edit_params

LOGGED = [
    "ingest",
    "plan",
    "train_base",
    "train_sparse",
    "prune",
    "finetune",
    "export",
    "benchmark",
    "promote",
    "report",
]


def test_the_run_ends_with_a_table_and_a_champion(first_run):
    folder, stages, output = first_run
    assert stages == ["wait_turn", "preflight", "synthesize", *LOGGED]
    assert re.search(r"base +pytorch .* 0\.899 M +1\.83 .*\n +pruned .*\n +exported +onnxruntime .* 0\.1\d\d M", output)
    assert "SYNTHETIC" in output
    assert "Registered as version 1 of hmdnet. It passed the gate" in output
    assert run("git", "ls-files", "--others", "--exclude-standard", cwd=folder).stdout == ""
    assert str(folder.parent) not in (folder / "dvc.lock").read_text()


def test_every_stage_is_logged_under_one_parent(first_run):
    folder, client = first_run[0], client_of(first_run[0])
    parent = last_pass(client)
    runs = {name: client.get_run(parent.data.tags[f"run.{name}"]) for name in LOGGED}
    commit = run("git", "rev-parse", "HEAD", cwd=folder).stdout.strip()
    digest = json.loads((folder / "build/store/index.json").read_text())["digest"]
    for child in runs.values():
        assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    for each in (parent, *runs.values()):
        assert (each.info.status, each.data.tags["mlflow.source.git.commit"], each.data.tags["data.sha256"]) == (
            "FINISHED",
            commit,
            digest,
        )
    base = runs["train_base"]
    assert base.data.params["train_base.epochs"] == "3"
    assert len(client.get_metric_history(base.info.run_id, "box_loss")) == 3
    assert [file.path for file in client.list_artifacts(base.info.run_id)] == ["base.safetensors"]


def test_dvc_shows_metrics_and_plots(finished):
    assert "p95_ms" in run("dvc", "metrics", "show", cwd=finished).stdout
    assert set(json.loads(run("dvc", "plots", "show", "--json", cwd=finished).stdout)["data"]) == {
        "validation AP50",
        "box loss",
    }


def test_the_champion_gives_the_same_boxes_by_every_route(finished, picture):
    def boxes(model, **options):
        return detect(picture, "--model", model, "--score", 0.001, **options)[0]["detections"]

    expected = boxes(finished / "build/bundle")
    assert expected
    assert boxes("models:/hmdnet@champion", cwd=finished / "stages") == expected
    with mlflow_server(finished) as url:
        assert boxes("models:/hmdnet@champion", MLFLOW_TRACKING_URI=url) == expected
        assert boxes("models:/hmdnet/1", MLFLOW_TRACKING_URI=url) == expected
        assert (
            "is not in MLflow at"
            in run(
                "hmdnet", "detect", picture, "--model", "models:/hmdnet@other", status=1, MLFLOW_TRACKING_URI=url
            ).stderr
        )


def test_new_finetuning_params_rerun_from_there_and_the_cache_brings_the_old_back(finished):
    client = client_of(finished)
    first_pass = last_pass(client)
    edit_params(finished / "params.yaml", {"finetune.epochs": 1, "gate.min_ap50": 100})
    stages, output = repro(finished)
    assert stages == ["wait_turn", "preflight", "finetune", "export", "benchmark", "promote", "report"]
    assert re.search(r"below the floor of 100[\s\S]*version 2 .* REJECTED .* Version 1 stays", output)

    edit_params(finished / "params.yaml", {"finetune.epochs": 2, "gate.min_ap50": 0})
    stages, output = repro(finished)
    assert stages == ALWAYS
    assert "Already registered as version 1" in output
    assert last_pass(client).data.tags["run.finetune"] == first_pass.data.tags["run.finetune"]
    assert len(client.search_model_versions()) == 2


def test_stages_that_ran_elsewhere_reach_a_new_tracking_store(finished, tmp_path):
    assert repro(finished, MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/mlflow.db")[0] == ALWAYS
    client = client_of(tmp_path)
    restored = client.get_run(last_pass(client).data.tags["run.train_base"])
    assert restored.data.params["train_base.epochs"] == "3"
    assert len(client.get_metric_history(restored.info.run_id, "box_loss")) == 3
    assert [file.path for file in client.list_artifacts(restored.info.run_id)] == ["base.safetensors"]


def test_a_failed_stage_says_why_and_is_marked_failed(workspace):
    (workspace / "data/raw/tiny/train/labels/synthetic-train-0003.txt").write_text("0 1 2")
    assert "synthetic-train-0003.txt line 1" in run("python", "stages/ingest.py", status=1).stderr
    assert last_pass(client_of(workspace)).info.status == "FAILED"


def test_agents_on_python_38_serve_the_benchmark_and_then_pull_the_champion(
    finished, site, device_python, picture, tmp_path
):
    pc, jetson, other_jetson = (site.enrol() for _ in range(3))
    devices = {pc.config.name: "onnxruntime", jetson.config.name: "tensorrt"}
    settings = {
        "benchmark.offline_seconds": 20,
        "benchmark.precisions": ["fp32", "fp16", "int8"],
        "promote.name": site.name,
    }
    edit_params(finished / "params.yaml", {"benchmark.devices": {"local": "auto", **devices}, **settings})
    with ExitStack() as stack:
        for device, tensorrt in ((pc, None), (jetson, "8.5.2.2"), (other_jetson, "8.5.2.2")):
            stack.enter_context(background(*agent_command(device_python, device.file, tensorrt), log=tmp_path / "log"))
        stages, output = repro(finished)
        wait_for(lambda: all(device.versions() == ["1"] for device in (pc, jetson, other_jetson)))

    assert stages == ["wait_turn", "preflight", "benchmark", "promote", "report"]
    assert f"{jetson.config.name}: tensorrt 8.5.2.2 on Xavier" in output
    verdict = json.loads((finished / "build/verdict.json").read_text())["devices"]
    assert pc.installed().precision == verdict[pc.config.name]["precision"]
    measured = finished / "build/devices" / jetson.config.name / f"{verdict[jetson.config.name]['precision']}.plan"
    assert (other_jetson.state / "current/engine.plan").read_bytes() == measured.read_bytes()
    assert not (other_jetson.state / "timing.cache").exists()
    assert sum(tag.startswith("engine.") for tag in site.ledger.holder("champion").tags) == 3
    assert detect(
        picture, "--model", pc.state / "current", "--score", 0.001, program=device_python.with_name("hmdnet")
    )[0]["detections"]

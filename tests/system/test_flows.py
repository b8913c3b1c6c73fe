"""The flows, behind one real `hmdnet up`. The tests share its workspace and run in order."""

import json
import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import requests
from helpers import agent_command, background, commit, detect, free_port, run, wait_for
from playwright.sync_api import expect
from served_flows import hmdnet_up
from workspaces import client_of, copy_workspace, family, listening_on, runs_of, wait_for_line, wait_until_gone

from hmdnet.pipeline.params import Params, edit_params
from hmdnet.yaml_file import read_yaml

pytestmark = pytest.mark.system
PORTS = ("--mlflow-port", free_port(), "--prefect-port", free_port())
LONG = {"finetune_epochs": 5000}


@pytest.fixture(scope="module")
def flows(first_run, tmp_path_factory):
    folder = copy_workspace(first_run[0], tmp_path_factory.mktemp("up"))
    edit_params(folder / "params.yaml", {"gate.max_loss_to_champion": 100})  # models this brief differ by chance
    commit(folder)
    with hmdnet_up(folder, *PORTS) as served:
        yield served


def photograph(page, name):
    """For the docs: HMDNET_SCREENSHOTS=docs/pictures pytest -m system -k form."""
    if folder := os.environ.get("HMDNET_SCREENSHOTS"):
        page.screenshot(path=Path(folder, name))


def champion(flows):
    return int(client_of(flows.folder).get_model_version_by_alias("hmdnet", "champion").version)


def training(flows, flow_run):
    wait_for(lambda: re.search(r"epoch \d+/5000", flows.logs(flow_run)), 180)
    return family(flows.process, "stages/finetune.py")


def test_only_this_machines_own_pages_reach_the_servers(flows):
    assert listening_on(family(flows.process)) == {"127.0.0.1"}
    for address in (f"{flows.prefect}/api/admin/version", f"{flows.mlflow}/api/2.0/mlflow/registered-models/search"):
        assert requests.get(address, timeout=9).ok
        assert not requests.get(address, headers={"Host": "rebound.example"}, timeout=9).ok
        foreign = requests.get(address, headers={"Origin": "https://site.example"}, timeout=9)
        assert "access-control-allow-origin" not in foreign.headers
    assert "running in this workspace already" in run("hmdnet", "up", cwd=flows.folder, status=1).stderr


def test_an_agent_pulls_what_was_trained_without_a_server(flows, device_python, picture, tmp_path):
    run("hmdnet", "devices", "enrol", "pc", "--output", tmp_path / "pc.json", cwd=flows.folder)
    config = json.loads((tmp_path / "pc.json").read_text()) | {"state_folder": str(tmp_path / "state")}
    (tmp_path / "pc.json").write_text(json.dumps(config))
    run(*agent_command(device_python, tmp_path / "pc.json"), "--once")
    pulled, built = (
        detect(picture, "--score", 0.001, "--model", model)
        for model in (tmp_path / "state/current", flows.folder / "build/bundle")
    )
    assert pulled == built


def test_the_form_retrains_to_a_new_budget_and_mlflow_shows_the_version(flows, page):
    params = flows.folder / "params.yaml"
    params.write_text(mine := params.read_text() + "half: [finished\n")
    status = run("git", "status", "--porcelain", cwd=flows.folder).stdout

    page.goto(f"{flows.prefect}/deployments/deployment/{flows.deployment()['id']}/run")
    page.get_by_label("max_gflops").fill("0.5")
    photograph(page, "prefect-form.png")
    with closing(sqlite3.connect(flows.folder / ".hmdnet/prefect/prefect.db", timeout=30)) as other_writer:
        other_writer.execute("BEGIN IMMEDIATE")
        page.get_by_role("button", name="Submit").click()
        page.wait_for_timeout(1000)
    flow_run = wait_for(lambda: flows.call("flow_runs/filter", {}))[0]["id"]
    assert flows.outcome(flow_run)["type"] == "COMPLETED", flows.log.read_text()

    tasks = {name: task["state_name"] for name, task in flows.tasks(flow_run).items()}
    assert list(tasks) == ["prepare", *read_yaml(flows.folder / "dvc.yaml")["stages"], "record", "push"]
    assert [name for name, state in tasks.items() if state == "Cached"] == ["synthesize", "ingest", "train_base"]
    assert (params.read_text(), run("git", "status", "--porcelain", cwd=flows.folder).stdout) == (mine, status)
    assert "Look closer" not in flows.logs(flow_run)
    summary = flows.artifact(flow_run)
    assert re.search(
        r"Registered as version 2.*in place of version 1.*budget.gflops: 0.5.*not used.*params.yaml", summary, re.DOTALL
    )

    version, mlflow_run = re.findall(r"\]\((http.+?)\)", summary)
    page.goto(mlflow_run)
    expect(page.get_by_text("budget.gflops", exact=True)).to_be_attached()
    page.goto(version)
    expect(page.get_by_text("Version 2").first).to_be_visible()
    expect(page.get_by_text("origin.sha256")).to_be_visible()
    photograph(page, "mlflow-version.png")
    assert not page.foreign

    brought_back = flows.folder.parent / "copy"
    shutil.copytree(flows.folder, brought_back, ignore=shutil.ignore_patterns(".hmdnet"))
    run("git", "checkout", "params.yaml", cwd=flows.folder)
    run(*re.search(r"`(dvc exp apply .+?)`", summary)[1].split(), cwd=brought_back)
    assert Params.load(brought_back / "params.yaml").budget.gflops == 0.5
    assert json.loads((brought_back / "build/logs/prune/metrics.json").read_text())["gflops"] <= 0.5


def test_triggers_queue_behind_a_person_and_each_other_and_cancel_stops_training(flows, tmp_path):
    edit_params(flows.folder / "params.yaml", {"finetune.epochs": 5000})
    with background("dvc", "repro", cwd=flows.folder, log=tmp_path / "log"):
        wait_for_line(tmp_path / "log", "epoch 1/")
        first, second = flows.trigger(**LONG), flows.trigger("retrain-on-new-data")
        wait_for(lambda: "waiting for another run" in flows.logs(first))
        assert not family(flows.process, "dvc")
        # A rollback is urgent, and waits for nobody.
        assert "version 2 is withdrawn" in flows.outcome(flows.trigger("rollback"))["message"]
        assert champion(flows) == 1
    run("git", "checkout", "params.yaml", cwd=flows.folder)

    stage = training(flows, first)
    assert flows.state(second)["type"] == "SCHEDULED"
    flows.cancel(first)
    wait_until_gone(stage)
    assert flows.outcome(first)["type"] == "CANCELLED"
    assert flows.outcome(second)["name"] == "Unchanged"
    assert not runs_of(client_of(flows.folder), "attributes.status = 'RUNNING'")


def test_bad_labels_fail_at_once_with_their_line(flows):
    broken = shutil.copytree(flows.folder / "data/raw/tiny", flows.folder / "data/raw/new $(labels)")
    (broken / "train/labels/synthetic-train-0003.txt").write_text("0 1 2")
    flow_run = flows.trigger(data_source=" new $(labels)/")
    outcome = flows.outcome(flow_run)
    assert outcome["type"] == "FAILED"
    assert "synthetic-train-0003.txt line 1" in outcome["message"]
    assert flows.tasks(flow_run, last="ingest")["ingest"]["run_count"] == 1
    assert "Traceback" not in flows.logs(flow_run)
    with pytest.raises(requests.HTTPError):
        flows.trigger(finetune_epoch=3)


def test_new_labels_are_noticed_and_a_killed_service_leaves_nothing_running(flows):
    with (flows.folder / "data/raw/tiny/train/labels/synthetic-train-0003.txt").open("a") as labels:
        labels.write("0 0.5 0.5 0.2 0.2\n")
    noticed = flows.trigger("retrain-on-new-data")
    wait_for(lambda: "Running stage 'train_base'" in flows.logs(noticed), 180)
    flows.cancel(noticed)

    flow_run = flows.trigger(from_champion=True, **LONG)
    training(flows, flow_run)
    assert "taking the weights of version 1" in flows.logs(flow_run)
    everyone = family(flows.process)
    for process in (flows.process, *family(flows.process, "prefect.engine")):
        process.send_signal(signal.SIGKILL)
    wait_until_gone(everyone, seconds=60)

    with hmdnet_up(flows.folder, *PORTS) as again:
        assert again.state(flow_run)["type"] == "CRASHED"
        resumed = again.trigger(from_champion=True, **LONG)
        training(again, resumed)
        assert "resuming after epoch" in again.logs(resumed)
        everyone = family(again.process)
    assert again.process.returncode == 0
    wait_until_gone(everyone, seconds=1)
    assert not runs_of(client_of(flows.folder), "attributes.status = 'RUNNING'")

"""docker/: the compose file, and its servers for real."""

import json
import os
import re
import shutil

import boto3
import compose
import psycopg2
import pytest
import requests
from helpers import ROOT, agent_command, commit, detect, run
from served_flows import hmdnet_up

from hmdnet.pipeline.params import Params

pytestmark = pytest.mark.system


@pytest.mark.parametrize("secret", compose.SECRETS)
def test_no_secret_has_a_default(secret):
    others = dict.fromkeys(compose.SECRETS, "x") | {secret: ""}
    command = ("docker-compose", "--env-file", os.devnull, "--file", compose.FILE, "config")
    assert secret in run(*command, status=1, **others).stderr


def test_ports_open_on_loopback_unless_asked():
    def addresses(**variables):
        services = compose.resolved(**variables)["services"].values()
        return {port["host_ip"] for service in services for port in service.get("ports", [])}

    assert addresses() == {"127.0.0.1"}
    assert addresses(LISTEN_ON="10.0.0.5") == {"10.0.0.5"}


def test_the_images_are_given_all_that_they_need(tmp_path):
    """`docker-compose config` misses absent files, so the wheel is built from just what .dockerignore lets in."""
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    run("uv", "build", "--wheel", cwd=tmp_path)
    named = re.findall(r"/opt/hmdnet/([\w./-]+)", compose.FILE.read_text())
    assert [name for name in named if (tmp_path / name).is_file()] == named != []
    assert (ROOT / compose.resolved()["services"]["trainer"]["build"]["dockerfile"]).is_file()


def test_a_trainer_retrains_against_postgres_and_s3_and_a_second_clone_gets_it_all_back(
    finished, device_python, picture, tmp_path
):
    with compose.servers(tmp_path) as stack:
        for address in (f"{stack.url(5000)}/", f"{stack.url(4200)}/api/admin/version", f"{stack.url(8333)}/dvc/"):
            assert requests.get(address, timeout=9).status_code in (401, 403)
        trainer = {name: value for name, value in stack.variables("trainer").items() if name != "HOME"}
        run("dvc", "remote", "add", "--default", "team", "s3://dvc", cwd=finished)
        commit(finished)

        with hmdnet_up(finished, auth=tuple(trainer["PREFECT_API_AUTH_STRING"].split(":")), **trainer) as flows:
            flow_run = flows.trigger(finetune_epochs=1)
            assert flows.outcome(flow_run)["name"] == "Champion", flows.log.read_text()
        assert trainer["MLFLOW_TRACKING_PASSWORD"] not in flows.log.read_text() + flows.artifact(flow_run)

        database = stack.variables("mlflow")["MLFLOW_BACKEND_STORE_URI"].replace("+psycopg2", "")
        with psycopg2.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT alias, version FROM registered_model_aliases ORDER BY alias")
            assert cursor.fetchall() == [("canary", 1), ("champion", 1)]
        key = trainer["AWS_ACCESS_KEY_ID"], trainer["AWS_SECRET_ACCESS_KEY"]
        objects = boto3.Session(*key).client("s3", endpoint_url=stack.url(8333)).list_objects_v2(Bucket="mlflow")
        assert any(entry["Key"].endswith("model/bundle/fp32.onnx") for entry in objects["Contents"])

        clone = tmp_path / "clone"
        run("git", "clone", finished, clone)
        run("hmdnet", "restore", 1, cwd=clone, **trainer)
        assert Params.load(clone / "params.yaml").finetune.epochs == 1
        run("diff", "--recursive", clone / "data/raw/tiny", finished / "data/raw/tiny")

        run("hmdnet", "devices", "enrol", "pc", cwd=clone, **trainer)
        config = json.loads((clone / "pc.agent.json").read_text()) | {"state_folder": str(tmp_path / "state")}
        (clone / "pc.agent.json").write_text(json.dumps(config))
        run(*agent_command(device_python, clone / "pc.agent.json"), "--once")
        pulled, restored = (
            detect(picture, "--score", 0.001, "--model", model)
            for model in (tmp_path / "state/current", clone / "build/bundle")
        )
        assert pulled == restored

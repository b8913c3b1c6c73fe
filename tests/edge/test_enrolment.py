import re

import pytest
from fleet_site import Device, variant
from helpers import run

from hmdnet.edge.enrolment import files_experiment
from hmdnet.edge.fleet import device_experiment
from hmdnet.registry.current import open_server
from hmdnet.registry.rest import ServerError
from hmdnet.registry.runs import RemoteRun


def test_a_devices_life_from_enrolment_to_revocation(site, bundle, device_python, tmp_path, caplog):
    def hmdnet(*arguments, **options):
        return run(device_python.with_name("hmdnet"), "devices", *arguments, **options)

    hmdnet("enrol", "gate-3", "--name", site.name)
    device = Device(tmp_path / "gate-3.agent.json")
    assert device.file.stat().st_mode & 0o777 == 0o600
    assert re.search(r"gate-3 +never seen", hmdnet().stdout)
    assert "enrolled already" in hmdnet("enrol", "gate-3", status=1).stderr

    device.edit(state_folder=str(tmp_path / "state"))
    site.publish(bundle)
    assert device.once()
    assert re.search(rf"gate-3 +ok +0:00:\d\d ago +models:/{site.name}@champion +1 +fp32 +onnxruntime", hmdnet().stdout)

    hmdnet("revoke", "gate-3")
    site.publish(variant(bundle))
    assert not device.once()
    assert "not in the registry" not in caplog.text
    assert device.versions() == ["1"]
    assert "gate-3" not in hmdnet().stdout
    assert "File exists" in hmdnet("enrol", "gate-3", status=1).stderr
    hmdnet("enrol", "gate-3", "--output", "again.json")


def test_a_failed_enrolment_leaves_nothing(site, tmp_path):
    open_server().call("POST", "users/create", username="device-taken", password="a long enough password")
    run("hmdnet", "devices", "enrol", "taken", status=1)
    assert not (tmp_path / "taken.agent.json").exists()
    assert "taken" not in run("hmdnet", "devices").stdout


def test_a_device_may_write_to_its_own_experiment_and_change_nothing_else(site, bundle):
    admin, device, other = open_server(), site.enrol(), site.enrol()
    version = site.publish(bundle)
    site.publish(variant(bundle))
    agent = device.config.connect()
    model = {"name": site.name, "version": version.number}

    def as_agent(run):
        return RemoteRun(agent, run.id, run.experiment_id, run.artifact_uri, {})

    own = RemoteRun.create(agent, device_experiment(agent, device.config.name), "mine", {})
    own.upload("result.json", b"mine")
    theirs = as_agent(RemoteRun.create(admin, device_experiment(admin, other.config.name), "theirs", {}))
    files = as_agent(RemoteRun.create(admin, files_experiment(admin), "files", {}))
    registered = as_agent(RemoteRun.fetch(admin, site.client.get_model_version(**model).run_id))
    for forbidden in [
        lambda: agent.call("POST", "registered-models/alias", alias="champion", **model),
        lambda: agent.call("DELETE", "registered-models/alias", name=site.name, alias="champion"),
        lambda: agent.call("POST", "model-versions/set-tag", key="bundle.sha256", value="0", **model),
        lambda: agent.call("POST", "model-versions/create", name=site.name, source=own.artifact_uri, run_id=own.id),
        lambda: registered.upload("model/bundle/fp32.onnx", b"overwritten"),
        lambda: files.upload("fp32.onnx", b"overwritten"),
        lambda: theirs.upload("result.json", b"overwritten"),
        lambda: theirs.log({"state": "done"}),
        lambda: RemoteRun.create(agent, theirs.experiment_id, "forged", {}),
    ]:
        with pytest.raises(ServerError) as refusal:
            forbidden()
        assert refusal.value.status == 403
    assert site.ledger.holder("champion").number == "2"

"""An agent against a real MLflow server with accounts, through every fault that we can stage."""

import base64
import itertools
import json
import logging
import resource
import shutil
import signal
import ssl
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
from fleet_site import misplaced, variant
from helpers import ROOT, agent_command, background, detect, run, wait_for
from proxy import proxy_to

from hmdnet import Detector
from hmdnet.edge import disk, trials
from hmdnet.edge.bench import Bench
from hmdnet.edge.updater import Updater
from hmdnet.errors import HmdnetError
from hmdnet.runtime import files
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.checks import run_checks
from hmdnet.runtime.platforms import Platform
from hmdnet.runtime.runnable import READY_FOLDER, Runnable
from hmdnet.runtime.tensorrt_build import build_engine

SMALL = Bundle.load(READY_FOLDER)  # for the tests that download a model dozens of times


def assert_works(device):
    model = Runnable.load(device.state / "current")
    run_checks(model, Detector.of(model))


@pytest.fixture
def proxy(server):
    with proxy_to(server["MLFLOW_TRACKING_URI"]) as proxy:
        yield proxy


@pytest.fixture
def device(site, bundle, proxy, caplog):
    """Behind the proxy, and already on version 1."""
    caplog.set_level(logging.INFO, "hmdnet")
    device = site.enrol(url=proxy.url)
    site.publish(bundle)
    assert device.once()
    proxy.seen.clear()
    return device


def downloads(proxy, name="get-artifact"):
    return sum(name in path for path in proxy.seen)


def test_it_follows_its_alias_keeps_two_versions_and_goes_back_without_a_download(site, device, bundle, proxy, caplog):
    canary = site.enrol(alias="canary")
    assert canary.once()
    assert "@canary names no version yet" in caplog.text
    site.publish(variant(bundle), "canary")
    assert (canary.once(), device.once()) == (True, True)
    assert (canary.versions(), device.versions(), downloads(proxy)) == (["2"], ["1"], 0)

    for _ in range(2):
        site.publish(variant(bundle))
        assert device.once()
    assert (device.versions(), len(list((device.state / "models").iterdir()))) == (["4", "3"], 2)

    proxy.seen.clear()
    site.ledger.roll_back()
    assert device.once()
    assert (device.versions(), downloads(proxy)) == (["3", "4"], 0)


def test_it_runs_the_precision_chosen_for_its_kind_and_otherwise_fp32(site, device, bundle, picture):
    for platform, precision in [
        (Platform.here(), "int8"),
        (Platform.here().model_copy(update={"module": "z80"}), "fp32"),
    ]:
        site.publish(variant(bundle), platform=platform, precision="int8")
        assert device.once()
        expected = Detector.of(Runnable(bundle, precision))(picture).to_json()
        assert detect(picture, "--model", device.state / "current")[0]["detections"] == expected


def test_kill_9_at_every_step_of_an_update(site, device, device_python, tmp_path):
    site.publish(variant(SMALL))
    assert device.once()
    site.publish(variant(SMALL))
    before = shutil.copytree(device.state, tmp_path / "before", symlinks=True)
    left_with = []
    command = [device_python, ROOT / "tests/die_at_step.py", device.state, "agent", "--once", "--config", device.file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        for step in itertools.count(1):
            shutil.rmtree(device.state)
            shutil.copytree(before, device.state, symlinks=True)
            print(step, file=killer.stdin, flush=True)
            if (status := int(killer.stdout.readline())) == 0:
                break
            assert status == -signal.SIGKILL
            assert_works(device)
            left_with.append(device.installed().version)

            assert device.once()
            assert (device.versions(), len(list((device.state / "models").iterdir()))) == (["3", "2"], 2)
    assert len(left_with) > 20
    assert left_with == sorted(left_with)
    assert set(left_with) == {"2", "3"}


@pytest.mark.parametrize(
    ("file", "fault", "cause"),
    [
        ("fp32.onnx", "cut", "cannot reach"),
        ("fp32.onnx", "corrupt", "fp32.onnx does not match"),
        ("manifest.json", "corrupt", "manifest.json does not match"),
    ],
)
def test_a_bad_download_changes_nothing_and_is_tried_again(site, device, bundle, proxy, caplog, file, fault, cause):
    site.publish(variant(bundle))
    proxy.faults[file] = fault
    assert not device.once()
    assert cause in caplog.text
    assert device.versions() == ["1"]
    proxy.faults.clear()
    assert device.once()
    assert device.versions() == ["2", "1"]


def test_lasting_corruption_is_set_aside_for_a_day_but_an_outage_never_is(site, device, bundle, proxy, monkeypatch):
    site.publish(variant(bundle))
    for fault, tries in [("cut", 5), ("corrupt", trials.MAX_ATTEMPTS)]:
        proxy.faults["fp32.onnx"] = fault
        proxy.seen.clear()
        assert not any(device.once() for _ in range(5))
        assert downloads(proxy, "fp32.onnx") == tries
    proxy.faults.clear()
    monkeypatch.setattr(trials, "REST_SECONDS", 0)
    assert device.once()


def test_a_model_that_detects_wrongly_never_goes_live_and_is_fetched_once(site, device, bundle, proxy):
    site.publish(misplaced(bundle))
    assert not any(device.once() for _ in range(3))
    assert (device.versions(), downloads(proxy, "fp32.onnx")) == (["1"], 1)
    assert "version 2 of " + site.name + " is set aside for a day: in check-1.jpg" in run("hmdnet", "devices").stdout
    site.publish(variant(bundle))
    assert device.once()
    assert device.versions() == ["3", "1"]


def test_a_version_that_kills_the_agent_is_set_aside(site, device, bundle, monkeypatch, caplog):
    def crash(*_):
        raise SystemExit  # like a segmentation fault, it passes every handler

    site.publish(variant(bundle))
    monkeypatch.setattr(Updater, "_pull", crash)
    for _ in range(trials.MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            device.once()
    assert not device.once()
    assert "the agent died while installing it" in caplog.text


def test_no_path_in_a_manifest_is_trusted(site, device, bundle, caplog):
    hashes = {**bundle.manifest.sha256, "../../outside.jpg": bundle.manifest.sha256["check-1.jpg"]}
    hostile = variant(bundle, sha256=hashes)
    version = site.publish(variant(bundle))
    run_id = site.client.get_model_version(site.name, version.number).run_id
    site.client.log_text(run_id, hostile.files["manifest.json"].decode(), "model/bundle/manifest.json")
    site.ledger.tag(version, {"bundle.sha256": hostile.id})
    assert not device.once()
    assert "not the plain name" in caplog.text
    assert (device.versions(), list(site.folder.rglob("outside.jpg"))) == (["1"], [])


def test_a_disk_that_is_nearly_full_or_fills_midway(site, device, bundle, monkeypatch, caplog):
    site.publish(variant(bundle))
    with monkeypatch.context() as patch:
        patch.setattr(disk, "RESERVE_BYTES", 1 << 60)
        assert not device.once()
    assert "MB are free" in caplog.text

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))  # the kernel now cuts each network's file short
    try:
        assert not any(device.once() for _ in range(trials.MAX_ATTEMPTS))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in caplog.text
    assert (device.versions(), len(list((device.state / "models").iterdir()))) == (["1"], 1)
    assert_works(device)
    assert device.once()
    assert device.versions() == ["2", "1"]


def test_with_the_server_down_it_keeps_its_model_or_falls_back_on_the_previous(site, device, bundle, proxy, caplog):
    site.publish(variant(bundle))
    assert device.once()
    proxy.faults[""] = "down"
    caplog.clear()
    assert not device.once()
    assert "now running version 2" in caplog.text

    (device.state / "current/fp32.onnx").write_bytes(b"worn flash")
    assert not device.once()
    assert device.installed().version == "1"
    assert_works(device)
    proxy.faults.clear()
    assert device.once()
    assert device.versions() == ["2", "1"]


@pytest.mark.parametrize("engine", ["matching", "for another TensorRT", "mislabelled", "detects wrongly", "corrupt"])
def test_an_engine_is_pulled_only_if_it_works_and_else_is_built(site, bundle, nvidia, proxy, tmp_path, engine):
    nvidia("10.3.0" if engine in ("for another TensorRT", "mislabelled") else "8.5.2.2")
    plan, builder = build_engine(bundle.network("fp16"), "fp16", tmp_path / "timings"), Platform.here()
    trt, _ = nvidia("8.5.2.2")
    if engine == "detects wrongly":
        plan = plan.replace(b'"shift": 0', b'"shift": 9')
    if engine == "corrupt":
        proxy.faults[".plan"] = "corrupt"
    site.publish(
        bundle, platform=Platform.here() if engine == "mislabelled" else builder, precision="fp16", engine=plan
    )

    device = site.enrol(url=proxy.url)
    assert device.once()
    assert (device.installed().precision, len(trt.builds)) == ("fp16", 0 if engine == "matching" else 1)
    assert downloads(proxy, ".plan") == (engine != "for another TensorRT")
    assert Detector.load(device.state / "current").backend.name == "tensorrt"
    assert_works(device)


def test_after_a_jetpack_upgrade_it_rebuilds_its_engine_without_the_server(site, bundle, nvidia, proxy):
    nvidia("8.5.2.2")
    site.publish(bundle, platform=Platform.here(), precision="int8")
    device = site.enrol(url=proxy.url)
    assert device.once()
    nvidia("10.3.0")
    proxy.faults[""] = "down"
    device.once()
    assert (device.installed().platform.version, device.installed().precision) == ("10.3.0", "int8")
    assert_works(device)


def test_a_proxys_outage_is_no_reason_to_build_an_engine(site, bundle, nvidia, proxy, tmp_path, caplog):
    trt, _ = nvidia("10.3.0")
    site.publish(bundle, platform=Platform.here(), engine=build_engine(bundle.network("fp32"), "fp32", tmp_path / "t"))
    proxy.faults[".plan"] = "bad gateway"
    assert not site.enrol(url=proxy.url).once()
    assert (len(trt.builds), "answered 502 Bad Gateway" in caplog.text) == (1, True)


def test_a_rebuild_that_kills_the_agent_is_given_up(site, bundle, nvidia, monkeypatch):
    nvidia("8.5.2.2")
    site.publish(bundle)
    device = site.enrol()
    assert device.once()
    nvidia("10.3.0")
    site.publish(variant(bundle))
    with monkeypatch.context() as patch:
        patch.setattr(Bench, "build", lambda *_: sys.exit())
        for _ in range(trials.MAX_ATTEMPTS):
            with pytest.raises(SystemExit):
                device.once()
    assert device.once()
    assert device.installed().version == "2"


def test_a_rollback_works_on_a_disk_that_takes_no_more_data(site, device, bundle, monkeypatch):
    site.publish(variant(bundle))
    assert device.once()
    site.ledger.roll_back()
    monkeypatch.setattr(
        files, "_partial", lambda path: path.with_name(".link") if path.is_symlink() else Path("/dev/full/x")
    )
    assert device.once()
    assert device.versions() == ["1", "2"]


def test_a_running_agent_repairs_its_model_and_an_orderly_stop_is_no_crash(
    site, device, bundle, proxy, device_python, tmp_path
):
    log = tmp_path / "log"
    with background(*agent_command(device_python, device.file), log=log) as agent:
        wait_for(lambda: "now running" in log.read_text())
        assert "another agent" in run(*agent_command(device_python, device.file), "--once", status=1).stderr
        (device.state / "current/fp32.onnx").write_bytes(b"worn flash")
        wait_for(lambda: log.read_text().count("now running") == 2)
        assert_works(device)

        proxy.seen.clear()
        proxy.faults["manifest.json"] = "stall"
        site.publish(variant(bundle))
        wait_for(lambda: downloads(proxy))
        assert json.loads((device.state / "trial.json").read_text())["attempts"] == 1
        agent.terminate()
        assert agent.wait(10) == 0
    assert json.loads((device.state / "trial.json").read_text())["attempts"] == 0


def test_https_and_tokens_and_no_secret_in_the_log(site, bundle, server, device_python, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    site.publish(bundle)
    with proxy_to(server["MLFLOW_TRACKING_URI"], tls) as proxy:
        device = site.enrol(url=proxy.url)
        account = json.loads(device.file.read_text())
        basic = base64.b64encode(f"{account['username']}:{account['password']}".encode()).decode()
        proxy.tokens["Bearer right-token"] = f"Basic {basic}"

        def log(status, **changes):
            device.edit(**changes)
            return run(*agent_command(device_python, device.file), "--once", status=status).stderr

        untrusted = log(1)
        refused = log(1, ca_file=str(tmp_path / "ca.pem"), username=None, password=None, token="wrong-token")
        accepted = log(0, token="right-token")
    assert ("cannot trust" in untrusted, "401" in refused, "now running version 1" in accepted) == (True, True, True)
    assert not any(secret in untrusted + refused + accepted for secret in (account["password"], basic, "-token"))


@pytest.mark.parametrize(("route", "tries"), [("runs/search", 3), ("runs/log-batch", 3), ("runs/create", 1)])
def test_a_post_on_a_connection_that_closes_is_repeated_if_that_does_no_harm(site, proxy, route, tries):
    server = site.enrol(url=proxy.url).config.connect()
    proxy.faults[route] = "down"
    with pytest.raises(HmdnetError, match="cannot reach"):
        server.call("POST", route)
    assert len(proxy.seen) == tries


def test_twenty_agents_all_reach_a_new_champion(site, device_python, tmp_path):
    devices = [site.enrol(poll_seconds=8) for _ in range(20)]
    with ExitStack() as stack:
        for device in devices:
            stack.enter_context(background(*agent_command(device_python, device.file), log=tmp_path / "log"))
        for expected in (["1"], ["2", "1"]):
            site.publish(variant(SMALL))
            wait_for(lambda expected=expected: all(device.versions() == expected for device in devices), 180)
    assert "ERROR" not in (tmp_path / "log").read_text()

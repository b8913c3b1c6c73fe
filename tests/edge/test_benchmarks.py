"""Benchmark requests between the pipeline and an agent, through a real server."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fleet_site import misplaced, variant
from helpers import agent_command, background, run, wait_for
from proxy import proxy_to

from hmdnet import Detector, HmdnetError
from hmdnet.data.scoring import score_detector
from hmdnet.edge import jobs
from hmdnet.edge.bench import Bench, timed_files
from hmdnet.edge.fleet import device_experiment
from hmdnet.pipeline.devices import benchmark
from hmdnet.pipeline.params import Benchmark
from hmdnet.pipeline.remote import Question
from hmdnet.registry.current import open_server
from hmdnet.registry.runs import search_runs
from hmdnet.runtime.platforms import Platform
from hmdnet.runtime.runnable import Runnable
from hmdnet.runtime.timing import quietest_median, step_times_ms


def ask(device, bundle, pack, backend="auto", offline=60, timeout=60):
    return Question(open_server(), device.config.name, backend, bundle, pack, ["fp32"], 0, offline, timeout)


def requests_of(device):
    server = open_server()
    return search_runs(server, [device_experiment(server, device.config.name)], "tags.key != ''")


@pytest.fixture
def device(site):
    device = site.enrol()
    assert device.once()
    return device


def test_the_networks_time_is_that_of_its_quietest_stretch_and_not_of_one_lucky_frame():
    assert quietest_median(np.array([1.4] * 400 + [0.8] * 100 + [0.1] + [1.3] * 499)) == 0.8


def test_a_timing_has_all_its_frames_and_all_its_seconds(bundle, pack):
    detector, files = Detector.of(Runnable(bundle)), timed_files(pack)
    assert len(step_times_ms(detector, files, 5)) == 5
    started = time.perf_counter()
    step_times_ms(detector, files, 5, seconds=0.3)
    assert time.perf_counter() - started >= 0.3


def test_a_bench_measures_the_engines_own_accuracy_alarms_and_steps(bundle, pack, store, tmp_path):
    bench = Bench(Platform.here(), tmp_path / "timings")
    engine = bench.run(bundle, pack, ["int8"], 0).result.engines["int8"]
    assert engine.ap50_95 == pytest.approx(
        score_detector(Detector.of(Runnable(bundle, "int8")), store.splits["val"]).ap50_95
    )
    assert list(engine.step_ms) == ["decode", "preparation", "inference", "nms"]
    assert 0 < engine.step_ms["inference"].p50 < engine.frame_ms.p50 <= engine.frame_ms.p95 <= engine.frame_ms.p99
    assert 0 < engine.network_ms <= engine.step_ms["inference"].p95
    assert engine.check_failure is None

    jumpy = variant(misplaced(bundle), score_threshold=0.005, classes=(*store.classes[::-1],))
    wrong = bench.run(jumpy, pack, ["fp32"], 0).result.engines["fp32"]
    assert (
        wrong.empty_pictures
        == sum(not len(labels) for labels in pack.labels)
        >= wrong.false_alarms
        > engine.false_alarms
    )
    assert (wrong.ap50, wrong.ap50_any_class > 80, "misses" in wrong.check_failure) == (None, True, True)


def test_asking_twice_is_harmless_and_each_file_is_fetched_once(site, bundle, pack, server):
    with proxy_to(server["MLFLOW_TRACKING_URI"]) as proxy:
        device = site.enrol(url=proxy.url)
        device.once()
        for asked in (bundle, bundle, variant(bundle)):
            assert ask(device, asked, pack).answer() is None
        assert device.once()
    assert ask(device, bundle, pack).answer().result.platform == Platform.here()
    assert [request.tags["state"] for request in requests_of(device)] == ["done", "done"]
    assert sum("pack.zip" in path for path in proxy.seen) == 1


@pytest.mark.parametrize("seen_before", [False, True])
def test_an_offline_device_ends_the_stage_by_name(site, bundle, pack, seen_before):
    device = site.enrol()
    name = device.config.name
    if seen_before:
        device.once()
    settings = Benchmark(
        devices={name: "auto"}, precisions=["fp32"], timed_seconds=0, offline_seconds=0.5, timeout_minutes=9
    )
    with pytest.raises(HmdnetError, match=rf"device {name}: it is offline: no heartbeat in 0.5 s.*retrains nothing"):
        benchmark(bundle, pack, {name: ["fp32"]}, settings)
    assert [request.tags["state"] for request in requests_of(device)] == ["failed"] * seen_before


def test_a_device_that_is_slow_unknown_or_on_the_wrong_backend(device, bundle, pack):
    with pytest.raises(HmdnetError, match=r"it runs onnxruntime, but .* must use tensorrt"):
        ask(device, bundle, pack, backend="tensorrt").answer()
    with pytest.raises(HmdnetError, match="no answer in"):
        ask(device, bundle, pack, timeout=0).answer()
    with pytest.raises(HmdnetError, match="stranger is not enrolled"):
        Question(open_server(), "stranger", "auto", bundle, pack, ["fp32"], 0, 1, 1).answer()


def test_a_request_that_nobody_waits_for_any_more_is_not_served(device, bundle, pack):
    ask(device, bundle, pack, timeout=0.3).answer()
    time.sleep(2.5)  # the server's Date header has whole seconds
    device.once()
    assert "past its deadline" in requests_of(device)[0].tags["reason"]


def test_a_devices_failure_is_told_and_asking_again_recovers(site, bundle, pack, server):
    with proxy_to(server["MLFLOW_TRACKING_URI"]) as proxy:
        device = site.enrol(url=proxy.url)
        device.once()
        proxy.faults["pack.zip"] = "corrupt"
        (question := ask(device, bundle, pack)).answer()
        device.once()
        with pytest.raises(HmdnetError, match="it failed: the validation pack does not match"):
            question.answer()
        proxy.faults.clear()
        (question := ask(device, bundle, pack)).answer()
        device.once()
        assert question.answer().result.engines["fp32"].ap50 > 80


def test_an_agent_killed_while_measuring_says_so_on_its_return(device, bundle, pack, device_python, tmp_path):
    question = Question(open_server(), device.config.name, "auto", bundle, pack, ["fp32", "fp16", "int8"], 0, 60, 60)
    question.answer()
    with background(*agent_command(device_python, device.file), log=tmp_path / "log"):
        wait_for(lambda: "measuring" in (tmp_path / "log").read_text())
    run(*agent_command(device_python, device.file), "--once")
    with pytest.raises(HmdnetError, match="it failed: the agent was stopped"):
        question.answer()


def test_a_request_that_was_already_lost_is_made_anew(device, bundle, pack):
    ask(device, bundle, pack).answer()
    requests_of(device)[0].log({"state": "claimed"})
    question = ask(device, bundle, pack)
    for _ in range(3):
        assert question.answer() is None
        device.once()
    assert question.answer()


def test_a_short_outage_costs_no_measurement_and_a_second_benchmark_measures_again(
    site, bundle, pack, server, monkeypatch
):
    monkeypatch.setattr(jobs, "RETRY_SECONDS", 0.1)
    with proxy_to(server["MLFLOW_TRACKING_URI"]) as proxy, ThreadPoolExecutor() as pool:
        device = site.enrol(url=proxy.url)
        device.once()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.url)
        name = device.config.name
        settings = Benchmark(
            devices={name: "auto"}, precisions=["fp32"], timed_seconds=0, offline_seconds=60, timeout_minutes=1
        )
        for count in (1, 2):
            proxy.seen.clear()
            proxy.faults["result.json"] = "bad gateway"
            stage = pool.submit(benchmark, bundle, pack, {name: ["fp32"]}, settings)
            wait_for(lambda count=count: len(requests_of(device)) == count)
            agent = pool.submit(device.once)
            wait_for(lambda: any("result.json" in path for path in proxy.seen))
            proxy.faults = {"": "bad gateway"}
            time.sleep(1.5)
            proxy.faults = {}
            assert (agent.result(), list(stage.result())) == (True, [name])

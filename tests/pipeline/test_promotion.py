import threading
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pandas as pd
import pytest
from fleet_site import new_run, variant
from helpers import ROOT, detect, mlflow_server, run

from hmdnet import Detector, HmdnetError
from hmdnet.edge.bench import Bench, Outcome
from hmdnet.edge.messages import DeviceResult, EngineResult, Percentiles, Sensors
from hmdnet.pipeline.gate import Rival, judge
from hmdnet.pipeline.ledger import Ledger
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.promotion import Promotion
from hmdnet.pipeline.tracking import connect
from hmdnet.runtime.platforms import Platform

PARAMS = Params.load(ROOT / "params.yaml")
GATE = PARAMS.gate.model_copy(update={"min_ap50": 50, "max_p95_ms": 100, "max_false_alarms": 0.1})


def engine(ap50=99.0, ms=10, **changes):
    fields = {"ap50_95": 50, "ap50_any_class": ap50, "empty_pictures": 20, "false_alarms": 0, "check_failure": None}
    times = {"frame_ms": Percentiles(p50=ms, p95=2 * ms, p99=3 * ms), "step_ms": {}, "frames_per_second": 1000 / ms}
    return EngineResult(ap50=ap50, network_ms=ms, sensors=Sensors(), engine_sha256=None, **times, **fields | changes)


def result(bundle_id="0" * 64, pack_sha256="0" * 64, **engines):
    return DeviceResult(platform=Platform.here(), bundle_id=bundle_id, pack_sha256=pack_sha256, engines=engines)


@pytest.mark.parametrize(
    ("int8", "champion", "objection"),
    [
        (engine(89, ms=5), None, None),
        (engine(90, ms=5, false_alarms=2), engine(90), None),
        (engine(49, ms=5), None, "below the floor of 50"),
        (engine(88.9, ms=5), None, "loses 1.10 AP50 to FP32"),
        (engine(90, ms=5, false_alarms=3), None, "false alarms in 3 of 20"),
        (engine(90, ms=51), None, "p95 is 102.0 ms"),
        (engine(90, ms=5, check_failure="misses a box"), None, "misses a box"),
        (engine(89.5, ms=5), engine(89.6), "89.50, against 89.60 for the champion, version 7"),
        (engine(90, ms=5, ap50_any_class=80), engine(None, ap50_any_class=85), "all classes as one is 80.00"),
    ],
)
def test_a_device_gets_the_fastest_precision_that_passes(int8, champion, objection):
    measured = result(fp32=engine(90, ms=20), fp16=engine(90, ms=10), int8=int8)
    verdict = judge("local", measured, Rival("7", champion) if champion else None, GATE)
    assert verdict.precision == ("fp16" if objection else "int8")
    assert objection in verdict.objections["int8"][0] if objection else not verdict.objections["int8"]


def test_a_device_can_have_its_own_time_limit():
    gate = GATE.model_copy(update={"max_p95_ms_on": {"orin": 15}})
    assert [judge(name, result(fp32=engine()), None, gate).precision for name in ("xavier", "orin")] == ["fp32", None]


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    with connect() as client:
        yield Ledger(client, "hmdnet")


@pytest.fixture
def promote(ledger, pack):
    """With made-up results for the candidate. A champion is really measured, unless `compare` is off."""

    def promote(bundle, approval=False, compare=False, open_pack=lambda: pack, optional=(), others=None, **ap50s):
        gate = GATE.model_copy(update={"max_loss_to_champion": 0 if compare else 100, "optional_devices": optional})
        params = PARAMS.model_copy(
            update={"gate": gate, "promote": PARAMS.promote.model_copy(update={"approval": approval})}
        )
        outcomes = {
            device: Outcome(result(bundle.id, pack.sha256, fp32=engine(ap50), **(others or {})), {})
            for device, ap50 in (ap50s or {"local": 100}).items()
        }
        return Promotion(new_run(ledger.client), bundle, outcomes, params, open_pack).decide()

    return promote


def aliases(ledger):
    return {alias: str(number) for alias, number in ledger.client.get_registered_model("hmdnet").aliases.items()}


def test_a_rejection_is_recorded_and_can_be_reconsidered(ledger, promote, bundle):
    rejected = promote(bundle, local=99, orin=49.9)
    assert (rejected.outcome, rejected.champion, aliases(ledger)) == ("rejected", None, {})
    assert "orin, fp32: AP50 is 49.90, below the floor of 50" in ledger.version("1").tags["gate.reasons"]
    with pytest.raises(HmdnetError, match="models:/hmdnet@champion is not in"):
        Detector.load("models:/hmdnet@champion")
    assert "did not pass the gate" in run("hmdnet", "approve", 1, status=1).stderr

    passed = promote(bundle, local=99, orin=49.9, optional=["orin"])
    assert (passed.version, passed.outcome, passed.newly_registered) == ("1", "champion", False)
    assert [tag for tag in ledger.version("1").tags if tag.startswith("device.")] == ["device.local"]


def test_the_champion_is_measured_again_and_its_old_figure_does_not_count(promote, bundle, pack, tmp_path):
    today = Bench(Platform.here(), tmp_path / "timings").run(bundle, pack, ["fp32"], 0).result.engines["fp32"].ap50
    promote(bundle, local=51)
    worse = promote(variant(bundle), compare=True, local=today - 0.1)
    assert (worse.outcome, worse.champion) == ("rejected", "1")
    assert f"against {today:.2f} for the champion" in worse.explain()
    assert promote(variant(bundle), compare=True, local=today).champion == "3"


def test_the_sample_never_replaces_a_real_champion(promote, bundle):
    promote(variant(bundle, synthetic=False))
    assert promote(bundle).champion == "1"


def test_with_approval_a_version_waits_as_the_canary(ledger, promote, bundle):
    promote(bundle)
    assert "waiting for approval" in run("hmdnet", "approve", status=1).stderr
    candidate = variant(bundle)
    for _ in range(2):
        assert promote(candidate, approval=True).outcome == "awaits approval"
        promote(bundle, approval=True)
        assert aliases(ledger) == {"champion": "1", "canary": "2"}
    promote(variant(bundle), approval=True)
    run("hmdnet", "approve")
    assert aliases(ledger) == {"champion": "3", "canary": "3"}
    with pytest.raises(HmdnetError, match="not measured against today's champion"):
        ledger.approve("2")


def test_a_champion_keeps_its_precision_and_its_record(ledger, promote, bundle):
    assert promote(bundle, others={"int8": engine(100, ms=5)}).devices["local"].precision == "int8"
    tags = ledger.version("1").tags
    assert promote(bundle, others={"int8": engine(100, ms=20)}).devices["local"].precision == "int8"
    failing = promote(bundle, others={"int8": engine(10, ms=5)})
    assert (failing.outcome, failing.reasons) == ("failing champion", ["int8 fails on local"])
    assert ledger.version("1").tags == tags


def test_a_canary_can_be_withdrawn_for_good_and_a_rollback_points_it_out(ledger, promote, bundle):
    promote(bundle)
    promote(variant(bundle))
    promote(candidate := variant(bundle), approval=True)
    assert "Canary devices stay on version 3" in run("hmdnet", "rollback").stdout
    run("hmdnet", "rollback", "--canary")
    assert promote(candidate, approval=True).outcome == "rolled back"
    assert aliases(ledger) == {"champion": "1", "canary": "1"}


def test_a_rollback_outlasts_the_next_run_and_goes_back_one_champion_at_a_time(ledger, promote, bundle):
    promote(bundle)
    promote(variant(bundle))
    promote(variant(bundle), local=0)
    promote(last := variant(bundle))
    assert "The champion is version 2 of hmdnet again" in run("hmdnet", "rollback").stdout
    assert promote(last).outcome == "rolled back"
    assert aliases(ledger) == {"champion": "2", "canary": "2"}

    ledger.approve("4")
    assert (promote(last).outcome, [ledger.roll_back()[1].number for _ in range(2)]) == ("champion", ["2", "1"])
    with pytest.raises(HmdnetError, match="no earlier champion"):
        ledger.roll_back()


def test_a_rollback_cut_short_is_finished_by_running_it_again(ledger, promote, bundle, monkeypatch):
    for _ in range(3):
        promote(variant(bundle))
    with monkeypatch.context() as patch:
        patch.setattr(ledger.client, "set_registered_model_alias", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            ledger.roll_back()
    assert ledger.roll_back()[1].number == "2"


def test_two_promoters_of_one_bundle_register_it_once(ledger, promote, bundle):
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(promote, [bundle] * 4))
    assert sorted((verdict.version, verdict.newly_registered) for verdict in verdicts) == [("1", False)] * 3 + [
        ("1", True)
    ]


def test_of_two_promoters_at_once_the_second_is_judged_against_the_first(ledger, promote, bundle, pack):
    promote(bundle)
    both_measuring, calls = threading.Barrier(2, timeout=60), []

    def open_pack():
        calls.append(1)
        if len(calls) <= 2:
            both_measuring.wait()
        return pack

    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda each: promote(each, compare=True, open_pack=open_pack), [variant(bundle), variant(bundle)])
        )
    champion = ledger.holder("champion")
    other = ({"2", "3"} - {champion.number}).pop()
    assert (champion.tags["gate.champion"], ledger.version(other).tags["gate.champion"]) == (other, "1")
    assert [ledger.roll_back()[1].number for _ in range(2)] == [other, "1"]


def test_an_overwritten_version_is_refused(promote, bundle, tmp_path):
    promote(bundle)
    (manifest,) = tmp_path.rglob("manifest.json")
    manifest.write_bytes(variant(bundle).files["manifest.json"])
    with pytest.raises(HmdnetError, match=r"manifest\.json does not match"):
        Detector.load("models:/hmdnet@champion")


def test_a_registry_follows_its_workspace_when_that_moves(promote, bundle, tmp_path, monkeypatch):
    promote(bundle)
    moved = tmp_path / "new place"
    moved.mkdir()
    for name in ("mlflow.db", "mlruns"):
        (tmp_path / name).rename(moved / name)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{moved}/mlflow.db")
    assert Detector.load("models:/hmdnet@champion").classes == bundle.manifest.classes
    with connect() as client:
        client.log_text(new_run(client).id, "text", "report.txt")
        assert client.get_model_version_download_uri("hmdnet", "1").startswith(moved.as_uri())
    assert not (tmp_path / "mlruns").exists()


def test_pyfunc_gives_the_boxes_of_hmdnet_detect(promote, bundle, picture):
    promote(bundle)
    expected = detect(picture, "--model", "models:/hmdnet@champion")[0]["detections"]
    model = mlflow.pyfunc.load_model("models:/hmdnet@champion")
    assert expected
    for pictures in (str(picture), [picture], [picture.read_bytes()], pd.DataFrame({"image": [str(picture)]})):
        assert model.predict(pictures) == [expected]


def test_an_experiment_made_through_a_server_takes_files_without_it_later(ledger, tmp_path):
    with mlflow_server(tmp_path) as url:
        earlier = new_run(served := mlflow.MlflowClient(url, url))
        served.log_text(earlier.id, "served", "a.txt")
    ledger.client.log_text(later := new_run(ledger.client).id, "direct", "a.txt")
    for run_id, text in ((earlier.id, "served"), (later, "direct")):
        folder = tmp_path / "mlruns/hmdnet" / run_id / "artifacts"
        assert ledger.client.get_run(run_id).info.artifact_uri == folder.as_uri()
        assert (folder / "a.txt").read_text() == text

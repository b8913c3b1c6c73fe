import mlflow
import pandas as pd
import pytest
from helpers import detect

from hmdnet import Detector, HmdnetError
from hmdnet.pipeline.evidence import Evidence, Measurement, Scores
from hmdnet.pipeline.params import Promote
from hmdnet.pipeline.promotion import promote
from hmdnet.pipeline.tracking import connect, current_pass
from hmdnet.runtime.bundle import Bundle

FLOOR = Promote(name="hmdnet", min_ap50=80)


@pytest.fixture
def tracked(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace}/mlflow.db")
    with connect() as client:
        yield current_pass(client, "hmdnet")


def variant(bundle, **changes):
    return Bundle.of(bundle.manifest.model_copy(update=changes), bundle.files)


def evidence(bundle, val, test=99.0):
    val, test = (Scores(ap50=ap50, ap50_95=ap50 / 2, ap50_interval=(0, 100)) for ap50 in (val, test))
    row = Measurement(backend="onnxruntime", parameters=1, gflops=1, val=val, test=test, p50_ms=1, p95_ms=2)
    return Evidence(bundle_id=bundle.id, device="local", base=row, pruned=row, exported=row)


def test_the_gate_judges_validation_data_and_can_change_its_mind(tracked, bundle):
    rejected = promote(tracked, bundle, evidence(bundle, val=79.9, test=99), FLOOR)
    assert (rejected.champion, rejected.reasons) == (None, ["validation AP50 is 79.90, below the floor of 80"])
    with pytest.raises(HmdnetError, match="models:/hmdnet@champion is not in"):
        Detector.load("models:/hmdnet@champion")
    passed = promote(tracked, bundle, evidence(bundle, val=80, test=0), FLOOR)
    assert (passed.version, passed.champion, passed.newly_registered) == ("1", "1", False)


def test_the_sample_never_replaces_a_real_champion(tracked, bundle):
    real = variant(bundle, synthetic=False)
    promote(tracked, real, evidence(real, 85), FLOOR)
    verdict = promote(tracked, bundle, evidence(bundle, 100), FLOOR)
    assert (verdict.version, verdict.champion) == ("2", "1")


def test_evidence_of_another_bundle_is_refused(tracked, bundle):
    with pytest.raises(HmdnetError, match="measured another bundle"):
        promote(tracked, bundle, evidence(variant(bundle, score_threshold=0.9), 99), FLOOR)


def test_pyfunc_gives_the_boxes_of_hmdnet_detect(tracked, bundle, picture):
    promote(tracked, bundle, evidence(bundle, 99), FLOOR)
    expected = detect(picture, "--model", "models:/hmdnet@champion")[0]["detections"]
    model = mlflow.pyfunc.load_model("models:/hmdnet@champion")
    assert expected
    for pictures in (str(picture), [picture], [picture.read_bytes()], pd.DataFrame({"image": [str(picture)]})):
        assert model.predict(pictures) == [expected]

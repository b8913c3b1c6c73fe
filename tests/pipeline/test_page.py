"""The HTML report, and the analysis behind it."""

import base64
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import run
from workspaces import client_of, last_pass

from hmdnet.data.scoring import score_detector
from hmdnet.pipeline import paths
from hmdnet.pipeline.analysis import analyse
from hmdnet.pipeline.evidence import Analysis, Mistake
from hmdnet.runtime.accuracy import Accuracy
from hmdnet.runtime.detections import ANY_CLASS, Detections, Labels
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.letterbox import Placement
from hmdnet.runtime.runnable import Runnable


def square(left, side):
    return [left, 0, left + side, side]


def test_sizes_and_mistakes_as_worked_out_on_paper(store):
    """The picture is twice the input's size. One small marker is found; of three large ones, one is found surely."""
    crowd = [True, False, False, False, False]
    true = [square(330, 40), square(0, 20), square(30, 80), square(120, 70), square(200, 90)]
    labels = Labels.of(true, [ANY_CLASS, 0, 0, 0, 0], crowd)
    found = {0.95: square(335, 30), 0.9: square(300, 24), 0.8: square(0, 20), 0.7: square(30, 80), 0.2: square(120, 70)}
    detections = Detections(np.array([*found.values()], np.float32), np.array([*found]), np.zeros(5, int), ("a", "b"))
    split = store.splits["val"]
    width, height = store.input_wh
    split = replace(
        split, names=["one"], labels=[labels], placements=[Placement((2 * width, 2 * height), (width, height))]
    )

    analysis = analyse(Accuracy([labels], [detections], ("a", "b")), split, threshold=0.5)
    assert [(band.pixels, band.boxes) for band in analysis.sizes] == [("0 to 16", 1), ("32 to 96", 3)]
    assert [band.ap50 for band in analysis.sizes] == pytest.approx([50, 100 * 67 / 101])
    assert [miss.score for miss in analysis.misses] == [0, 0.2]
    assert [alarm.score for alarm in analysis.false_alarms] == [0.9]
    assert analysis.at_threshold == pytest.approx((200 / 3, 50))
    assert (analysis.recall[-1], analysis.precision[-1]) == (75, 75)


def test_a_tile_shows_the_missed_marker_in_red(bundle, store):
    split = store.splits["val"]
    analysis = analyse(score_detector(Detector.of(Runnable(bundle)), split), split, threshold=1.0)
    assert len(analysis.misses) == 8
    for miss in analysis.misses:
        tile = cv2.imdecode(np.frombuffer(base64.b64decode(miss.jpeg_base64), np.uint8), cv2.IMREAD_COLOR)
        assert (np.abs(tile.astype(int) - (60, 60, 255)).max(axis=2) < 70).sum() > 50


def test_the_page_is_in_mlflow(first_run):
    client = client_of(first_run[0])
    files = client.list_artifacts(last_pass(client).data.tags["run.report"])
    assert [file.path for file in files] == ["report.html", "report.txt"]


@pytest.mark.system
def test_in_a_browser_the_page_is_whole_and_names_stay_text(finished, page):
    analysis = Analysis.model_validate_json((finished / paths.ANALYSIS).read_bytes())
    name = '"><script>document.title = "run"</script>.jpg'
    analysis.false_alarms = [Mistake(**analysis.misses[0].model_dump() | {"picture": name, "label": "<i>3</i>"})]
    (finished / paths.ANALYSIS).write_text(analysis.model_dump_json())
    run("python", "stages/report.py", cwd=finished)

    page.set_content((finished / paths.REPORT_PAGE).read_text())
    assert page.title() == "hmdnet, version 1"
    assert page.locator("h2").all_inner_texts()[2:6] == ["Stages", "Training", "Gammas", "Widths"]
    assert page.locator("figcaption").last.inner_text().startswith("<i>3</i>")
    assert name in page.locator("figcaption").last.inner_text()
    widths = page.eval_on_selector_all("img", "pictures => pictures.map(picture => picture.naturalWidth)")
    assert len(widths) == 4 + len(analysis.misses) + 1
    assert min(widths) > 0
    assert not page.foreign

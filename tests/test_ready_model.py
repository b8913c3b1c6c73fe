import json
import re
import shutil

import pytest
from helpers import ROOT, detect, run

from hmdnet import Detector
from hmdnet.runtime.checks import run_checks
from hmdnet.runtime.runnable import READY_FOLDER, Runnable


def test_it_is_a_small_whole_bundle_that_its_card_describes():
    bundle = Runnable.load("ready").bundle
    assert sum(file.stat().st_size for file in READY_FOLDER.iterdir()) <= 2_000_000
    assert bundle.id[:12] in (ROOT / "docs/ready-model.md").read_text()
    for precision in ("fp32", "fp16", "int8"):
        run_checks(Runnable(bundle, precision), Detector.of(Runnable(bundle, precision)))


def test_it_is_the_default_and_says_so_only_beside_a_workspaces_own(bundle_folder, tmp_path):
    picture = READY_FOLDER / "check-1.jpg"
    alone = run("hmdnet", "detect", picture, cwd=tmp_path)
    assert json.loads(alone.stdout)["detections"] == Detector.load()(picture).to_json() != []
    assert alone.stderr == ""
    shutil.copytree(bundle_folder, tmp_path / "build/bundle")
    beside = run("hmdnet", "detect", picture, cwd=tmp_path)
    assert (beside.stdout, "--model build/bundle" in beside.stderr) == (alone.stdout, True)


def test_the_base_install_has_it(base_install, tmp_path):
    (ours,), (theirs,) = (
        detect(READY_FOLDER / "check-1.jpg", program=program, cwd=tmp_path)
        for program in ("hmdnet", base_install / "hmdnet")
    )
    assert theirs["detections"][0]["xyxy"] == pytest.approx(ours["detections"][0]["xyxy"], abs=0.5)


def test_it_finds_real_placards(shared):
    output = run("hmdnet", "evaluate", shared / "data/placards", "--split", "val").stdout
    assert float(re.search(r"marker +\d+ +([\d.]+)", output)[1]) > 80

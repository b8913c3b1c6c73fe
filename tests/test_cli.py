import os
import re
import shutil
import sys
from pathlib import Path

import cv2
import pytest
from helpers import detect, free_port, run, write_files
from small_datasets import boxes, voc_xml

from hmdnet import Detector
from hmdnet.data.reader import read_dataset
from hmdnet.data.scoring import score_detector


def write_video(path, pixels, frames):
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 5, pixels.shape[1::-1])
    for _ in range(frames):
        video.write(pixels)
    video.release()
    return path


def test_help_loads_no_heavy_library():
    imported = run(
        sys.executable, "-X", "importtime", "-c", "from hmdnet.cli.main import main; main()", "--help"
    ).stderr
    assert "typer" in imported
    assert not re.search(r"\b(numpy|cv2|pydantic|onnxruntime|torch)\b", imported)


def test_detect_prints_a_line_a_frame_in_the_sources_pixels(bundle_folder, picture, tmp_path):
    pixels = cv2.imread(picture)
    cv2.imwrite(tmp_path / '危险 "large".jpg', cv2.resize(pixels, None, fx=4, fy=4))
    write_video(tmp_path / "clip.avi", pixels, 2)

    plain, *others = detect(picture, tmp_path, "--model", bundle_folder)
    assert plain == {"source": str(picture), "frame": 0, "detections": Detector.load(bundle_folder)(picture).to_json()}
    assert [(Path(line["source"]).name, line["frame"]) for line in others] == [
        ("clip.avi", 0),
        ("clip.avi", 1),
        ('危险 "large".jpg', 0),
    ]
    best = [4 * edge for edge in plain["detections"][0]["xyxy"]]
    # The enlarged picture is resampled twice, so another anchor may win.
    assert pytest.approx(best, abs=(best[2] - best[0]) / 8) in [box["xyxy"] for box in others[2]["detections"]]
    assert detect(picture, "--model", bundle_folder, "--score", 1)[0]["detections"] == []


def test_a_bad_file_is_named_and_the_others_are_still_done(bundle_folder, tmp_path):
    write_files(tmp_path, {"a.jpg": "text", "b.mp4": "text", "c.jpg": (64, 64)})
    result = run("hmdnet", "detect", tmp_path / "z.jpg", tmp_path, "--model", bundle_folder, status=1)
    assert re.findall(r"error: .*/(\w\.\w+):", result.stderr) == ["z.jpg", "a.jpg", "b.mp4"]
    assert "c.jpg" in result.stdout


def test_a_video_that_is_cut_short_says_so(bundle_folder, picture, tmp_path):
    clip = write_video(tmp_path / "clip.avi", cv2.imread(picture), 20)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert "of about 20 frames" in run("hmdnet", "detect", clip, "--model", bundle_folder, status=1).stderr


def test_drawings_inside_the_source_are_not_detected_again(bundle_folder, picture, tmp_path):
    shutil.copy(picture, tmp_path)
    assert [len(detect(".", "--model", bundle_folder, "--draw", "drawn", cwd=tmp_path)) for _ in range(2)] == [1, 1]


def test_a_dataset_that_cannot_be_trained_on_is_told_before_it_is_copied(tmp_path):
    write_files(tmp_path / "set", {"a.jpg": (8, 8), "a.txt": "", "classes.txt": "marker"})
    assert "cannot be trained on" in run("hmdnet", "check", "set", "--sheet", "a.jpg", cwd=tmp_path).stdout
    assert "cannot be trained on" in run("hmdnet", "init", "new", "--data", "set", cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "new").exists()


def test_pictures_that_would_share_their_labels_are_named(bundle_folder, picture, tmp_path):
    for name in ("a.jpg", "a.png"):
        cv2.imwrite(tmp_path / name, cv2.imread(picture))
    error = run("hmdnet", "detect", tmp_path, "--model", bundle_folder, "--labels", tmp_path, status=1).stderr
    assert "a.jpg: would share a.xml with a.png" in error
    assert not (tmp_path / "a.xml").exists()


def test_drawing_never_overwrites_a_picture(bundle_folder, picture, tmp_path):
    shutil.copy(picture, tmp_path / "a.jpg")
    detect(tmp_path, "--model", bundle_folder, "--draw", tmp_path)
    assert (tmp_path / "a.jpg").read_bytes() == picture.read_bytes()
    assert cv2.absdiff(cv2.imread(tmp_path / "a-2.jpg"), cv2.imread(picture)).max() > 100


@pytest.mark.parametrize(
    ("model", "address", "message"),
    [
        ("nowhere", "", "nowhere: not a bundle"),
        ("models:/hmdnet", "", "models:/NAME@ALIAS"),
        ("models:/hmdnet@champion", "", "there is no model registry"),
        ("models:/hmdnet@champion", f"http://me:secret@127.0.0.1:{free_port()}", "cannot reach MLflow at http://127"),
    ],
)
def test_a_model_that_cannot_be_had_says_why(picture, tmp_path, model, address, message):
    result = run("hmdnet", "detect", picture, "--model", model, cwd=tmp_path, status=1, MLFLOW_TRACKING_URI=address)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_evaluate_agrees_with_the_pipelines_own_score(bundle_folder, dataset, store):
    output = run("hmdnet", "evaluate", dataset, "--model", bundle_folder).stdout
    accuracy = score_detector(Detector.load(bundle_folder), store.splits["test"])
    assert "12 synthetic pictures (test)" in output
    assert re.search(rf"diamond +\d+ +{accuracy.ap50_by_class[2]:.1f} ", output)
    assert re.search(rf"all +\d+ +{accuracy.ap50:.1f} +{accuracy.ap50_95:.1f} ", output)


def test_check_shows_class_names_as_they_are(tmp_path):
    write_files(tmp_path, {"a.jpg": (8, 8), "a.txt": "0 .5 .5 1 1", "classes.txt": "[red]:truck:[/b]"})
    assert re.search(
        r"\[red\]:truck:\[/b\] +1", run("hmdnet", "check", tmp_path, "--sheet", tmp_path / ".sheet").stdout
    )
    write_files(tmp_path, {"classes.txt": "é"})
    assert "\\xe9" in run("hmdnet", "check", tmp_path, "--sheet", tmp_path / ".other", PYTHONIOENCODING="ascii").stdout
    assert "never changed" in run("hmdnet", "check", tmp_path, "--coco", tmp_path / "a.txt", status=1).stderr


def test_init_makes_a_committed_workspace_even_for_a_user_unknown_to_git(tmp_path):
    run("hmdnet", "init", tmp_path / "new", GIT_CONFIG_GLOBAL=os.devnull)
    assert run("git", "status", "--porcelain", cwd=tmp_path / "new").stdout == ""
    assert "stages/ingest.py" in run("git", "ls-tree", "-r", "HEAD", cwd=tmp_path / "new").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["."], "not an empty folder"),
        (["new", "--preset", "x"], "Choose from"),
        (["new", "--data", "."], "inside the dataset"),
        (["new", "--data", "absent"], "no such folder"),
    ],
)
def test_a_refused_init_touches_nothing(tmp_path, arguments, message):
    write_files(tmp_path, {"mine.txt": "mine"})
    assert message in run("hmdnet", "init", *arguments, cwd=tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_the_base_install_runs_a_bundle_on_python_38(base_install, bundle_folder, dataset, picture):
    (ours,) = detect(picture, "--model", bundle_folder)
    (theirs,) = detect(picture, "--model", bundle_folder, program=base_install / "hmdnet")
    assert len(theirs["detections"]) == len(ours["detections"]) > 0
    for old, new in zip(theirs["detections"], ours["detections"], strict=True):
        assert (old["label"], old["xyxy"]) == (new["label"], pytest.approx(new["xyxy"], abs=0.5))
    assert "needs Python 3.14" in run(base_install / "hmdnet", "check", dataset, status=1).stderr


def test_every_device_module_imports_on_python_38(base_install):
    script = (
        "import importlib, importlib.util, pkgutil\n"
        "for package in ('hmdnet.registry', 'hmdnet.runtime', 'hmdnet.edge'):\n"
        "    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):\n"
        "        print(importlib.import_module(package + '.' + module.name).__name__)\n"
        "assert not importlib.util.find_spec('torch')"
    )
    assert "hmdnet.runtime.accuracy" in run(base_install / "python", "-c", script).stdout


def test_drafted_labels_are_a_dataset_and_corrections_are_never_overwritten(bundle_folder, picture, tmp_path):
    pixels = cv2.imread(picture)
    write_files(
        tmp_path, {"in/north/<a&b>.jpg": picture.read_bytes(), "in/empty.png": (64, 64), "other/empty.jpg": (9, 9)}
    )
    write_video(tmp_path / "in/clip.avi", pixels, 2)
    command = ("in", "other/empty.jpg", "--model", bundle_folder, "--labels", "in/drafts")
    found = detect(*command, cwd=tmp_path)

    dataset = read_dataset(tmp_path / "in/drafts")
    drafts = boxes(dataset)
    assert sorted(drafts) == ["clip-000000.jpg", "clip-000001.jpg", "empty-2.jpg", "empty.png", "north/<a&b>.jpg"]
    expected = next(line["detections"] for line in found if "north" in line["source"])
    assert drafts["north/<a&b>.jpg"] == [pytest.approx((box["label"], *box["xyxy"]), abs=0.6) for box in expected] != []
    assert sum("model-labelled" in repair for repair in dataset.findings.repairs) == 5

    (tmp_path / "in/drafts/north/<a&b>.xml").write_text(voc_xml())
    assert "5 pictures had labels" in run("hmdnet", "detect", *command, cwd=tmp_path).stderr
    assert boxes(read_dataset(tmp_path / "in/drafts")) == drafts | {"north/<a&b>.jpg": []}


def test_init_and_evaluate_take_a_zip(bundle_folder, dataset, tmp_path):
    archive = shutil.make_archive(tmp_path / "My set", "zip", dataset)
    run("hmdnet", "init", tmp_path / "new", "--data", archive)
    assert (tmp_path / "new/data/raw/my-set.zip.dvc").exists()
    assert "12 synthetic pictures (test)" in run("hmdnet", "evaluate", archive, "--model", bundle_folder).stdout

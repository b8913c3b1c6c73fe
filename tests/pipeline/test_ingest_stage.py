import json
import shutil

from helpers import run
from small_datasets import coco_json, scene, write_pictures
from workspaces import client_of, repro, runs_of

from hmdnet.data.store import Store
from hmdnet.edge.pack import Pack
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import edit_params


def sides():
    return {name: side for side, split in Store.open(paths.STORE).splits.items() for name in split.names}


def test_merged_sources_grow_without_moving_a_picture_and_check_gives_the_same_report(workspace, tmp_path):
    north = write_pictures(paths.RAW_DATA / "north", {str(seed): scene(seed) for seed in range(20)})
    export = write_pictures(tmp_path / "export", {"a": scene(99, (128, 96))})
    (export / "a.txt").unlink()
    (export / "c.json").write_text(coco_json(categories=[{"id": 1, "name": 3}]))
    shutil.make_archive(paths.RAW_DATA / "export", "zip", export)
    run("dvc", "add", north, "data/raw/export.zip")
    merge = {"data.source": "data/raw", "data.merge": ["north", "export.zip"], "data.rename": {3: "marker"}}
    edit_params(paths.PARAMS, merge | {"data.one_class": False})

    assert "Decoded 21 new pictures" in repro(workspace, "ingest")[1]
    before = sides()
    assert Store.open(paths.STORE).classes == ("marker",)
    assert len(Pack.open(paths.VALIDATION_PACK, "").labels) == list(before.values()).count("val") == 3
    assert f"A  {paths.SPLIT_RECORD}" in run("git", "status", "--porcelain").stdout

    write_pictures(north, {str(seed): scene(seed) for seed in range(20, 27)})
    (paths.state_folder() / "splits-0.jsonl").unlink()  # as in another clone
    checked = run("hmdnet", "check", "data/raw", "--sheet", tmp_path / "sheet.jpg").stdout
    assert "Decoded 7 new pictures" in repro(workspace, "ingest")[1]
    assert before.items() <= sides().items()
    assert checked.startswith(paths.DATA_REPORT.read_text())
    assert (tmp_path / "sheet.jpg").read_bytes() == paths.CONTACT_SHEET.read_bytes()
    recorded = map(json.loads, paths.SPLIT_RECORD.read_text().splitlines()[1:])
    assert {name: side for side, *_, name in recorded} == sides()


def test_a_class_of_any_name_can_be_renamed_and_logged(workspace):
    (workspace / "data/raw/tiny/classes.txt").write_text("light (roof)\nplate+\ndiamond")
    run("dvc", "add", "data/raw/tiny")
    edit_params(paths.PARAMS, {"data.rename": {"light (roof)": "a", "plate+": "b"}, "data.size": [160, 64]})
    repro(workspace, "ingest")
    (logged,) = runs_of(client_of(workspace), "attributes.run_name = 'ingest'")
    assert logged.data.params["data.rename"] == "{'light (roof)': 'a', 'plate+': 'b'}"
    assert Store.open(paths.STORE).input_wh == (160, 64)

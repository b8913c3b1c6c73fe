from pathlib import Path

import pytest
from helpers import ROOT, run

from hmdnet import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.fingerprints import fingerprint, reached_files
from hmdnet.pipeline.params import Params, edit_params
from hmdnet.pipeline.preflight import preflight
from hmdnet.yaml_file import read_yaml


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch_size:", "batchsize:", "training.batchsize is not a setting. Did you mean training.batch_size?"),
        ("finetune:", "fine_tune:", "fine_tune is not a setting. Did you mean finetune?"),
        ("size: 320", "size: 300", "data.size is 300, but it should be a multiple of 32"),
        ("gflops: 0.42", "gflops: -1", "budget.gflops is -1, but it should be greater than 0"),
        ("gflops: 0.42", "gflops: 1,2", "budget.gflops is '1,2', but it should be a plain number"),
        ("ratio: null", "ratio: 70%", "with no unit, as in 0.5, or null for none"),
        ("gflops: 0.42", "gflops: .nan", "budget.gflops is nan"),
        ("multiple: 16", "multiple:", "budget.multiple is empty"),
        ("ratio: null", "ratio: 70", "prune.ratio is 70, but it should be a share below 1, as in 0.7"),
        ("model: hmdnet-patch", "model: yolov8", "train_base.model is 'yolov8', but it should be 'hmdnet', 'hmdnet-"),
        ("shape: 0", "shape: 50", "training.augment.shape is 50, but it should be a multiple of 32"),
        ("gflops: 0.42", "gflops: true", "budget.gflops cannot be true"),
        ("gflops: 0.42", "", "budget.gflops is missing"),
        ("[fp32, fp16, int8]", "[int8]", "benchmark.precisions must name"),
        ("optional_devices: []", "optional_devices: [orin]", "names orin, which is not in benchmark.devices"),
        ("optional_devices: []", "optional_devices: [local]", "would let any model pass"),
        ("min_ap50: 90", "min_ap50: 0.9", "gate.min_ap50 is 0.9, but AP50 runs to 100. Write 90."),
        ("device: auto", "device: gpu", "training.device is 'gpu', but it should be 'auto', 'cpu' or 'cuda'"),
        ("processes: 1", "processes: 3", "training.batch_size is 8, but the 3 processes need equal shares"),
        ("weights: {}", "weights: {'(': 2}", "training.weights has (, which is not a regular expression"),
        ("backgrounds: []", "backgrounds: [roads]", "data.backgrounds lie inside data.source"),
        (
            "size: 320",
            "size: 640x384",
            "data.size is '640x384', but it should be a multiple of 32 from 64 to 2048, or two",
        ),
        ("drop: []", "drop: car", "data.drop is 'car', but it should be a list"),
        ("group_by: null", "group_by: cam(", "data.group_by is not a regular expression"),
        ("merge: []", "merge: [a, a/b]", "would count its pictures twice"),
        ("merge: []", "merge: [../a]", "takes paths inside data.source"),
        ("seed: 0\n  b", "seed: 0\n  seed: 1\n  b", 'duplicate key "seed"'),
    ],
)
def test_a_bad_setting_names_itself_once(tmp_path, old, new, message):
    (tmp_path / "params.yaml").write_text((ROOT / "params.yaml").read_text().replace(old, new))
    with pytest.raises(HmdnetError) as caught:
        Params.load(tmp_path / "params.yaml")
    (line,) = str(caught.value).splitlines()
    assert line.startswith(str(tmp_path / "params.yaml"))
    assert message in line


def test_params_as_people_type_and_save_them(tmp_path):
    text = (ROOT / "params.yaml").read_text().replace("150000", "1.5e5").replace("one_class: true", "one_class: yes")
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Params.load(tmp_path / "params.yaml") == Params.load(ROOT / "params.yaml")


@pytest.mark.parametrize("preset", read_yaml(ROOT / "src/hmdnet/pipeline/presets.yaml").values())
def test_presets_are_valid(workspace, preset):
    edit_params(paths.PARAMS, preset)
    assert Params.load(paths.PARAMS).data.source == Path(preset["data.source"])


def test_every_setting_is_some_stages_dependency():
    watched = {key for stage in read_yaml(ROOT / "dvc.yaml")["stages"].values() for key in stage.get("params", [])}
    assert set(Params.model_fields) <= watched


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.source": "../pictures"}, "datasets live in data/raw/"),
        ({"data.source": "data/raw/absent"}, "no such folder"),
        ({"data.source": "data/raw/untracked"}, "Run `dvc add data/raw/untracked`"),
        ({"benchmark.devices": {"orin": "tensorrt"}}, "reached through an MLflow server"),
        ({"budget.parameters": 1000}, "budget cannot be met"),
        ({"prune.ratio": 0.99}, "prune.ratio` cannot be met"),
        ({"budget.milliseconds": 5, "budget.device": "orin"}, "budget.device is orin, which is not in benchmark"),
        ({"budget.milliseconds": 5, "budget.precision": "int8"}, "budget.precision is int8, which is not in"),
        ({"budget.milliseconds": 5, "prune.ratio": 0.5}, "prune.ratio takes the budget's place"),
        (
            {"train_base.model": "yolov5n", "train_base.backbone": "dvc.yaml", "budget.gflops": None},
            "yolov5n takes no pretrained weights",
        ),
        ({"train_base.backbone": "imagnet"}, "train_base.backbone is 'imagnet'"),
    ],
)
def test_what_would_fail_later_fails_first(workspace, changes, message):
    (workspace / "data/raw/untracked").mkdir()
    edit_params(paths.PARAMS, changes)
    with pytest.raises(HmdnetError, match=message):
        preflight()


def test_dvc_repro_does_no_work_on_a_misspelt_key(workspace):
    edit_params(paths.PARAMS, {"finetune.epoch": 3})
    result = run("dvc", "repro", status=255)
    assert "finetune.epoch is not a setting" in result.stderr
    assert not paths.STORE.exists()


def test_new_local_weights_retrain_the_base(workspace):
    edit_params(paths.PARAMS, {"train_base.backbone": "weights"})
    hashes = set()
    for content in ("first", "second"):
        Path("weights").write_text(content)
        preflight()
        hashes.add((paths.CODE / "train_base").read_text())
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("training/loss.py", {"train_base", "train_sparse", "finetune"}),
        ("pruning/importance.py", {"plan", "train_sparse", "prune"}),
        ("pipeline/mirror.py", set()),
        ("data/formats/coco.py", {"ingest"}),
        ("export/onnx.py", {"plan", "export"}),
        ("edge/agent.py", set()),
        ("pipeline/gate.py", {"promote"}),
        ("pipeline/report.py", {"report"}),
        ("cli/detect.py", set()),
    ],
)
def test_code_reruns_only_the_stages_that_run_it(module, stages):
    scripts = set((ROOT / "stages").glob("*.py")) - {ROOT / "stages/preflight.py"}  # which runs every time
    assert {script.stem for script in scripts if ROOT / "src/hmdnet" / module in reached_files(script)} == stages


def test_a_comment_is_no_change_of_code(tmp_path):
    for name, text in {"plain": "x = 1", "commented": "x  =  1  # one", "changed": "x = 2"}.items():
        (tmp_path / name).write_text(text)
    assert fingerprint(tmp_path / "plain") == fingerprint(tmp_path / "commented") != fingerprint(tmp_path / "changed")


def test_after_a_run_it_loads_torch_only_for_new_settings_and_still_refuses_those(finished):
    assert "torch" not in run("python", "-X", "importtime", "stages/preflight.py", cwd=finished).stderr.split()
    edit_params(finished / "params.yaml", {"budget.gflops": 0.01})
    assert "budget cannot be met" in run("python", "stages/preflight.py", cwd=finished, status=1).stderr

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import write_files

from hmdnet import HmdnetError
from hmdnet.data.dataset import Dataset, Sample
from hmdnet.data.reader import read_dataset
from hmdnet.data.splits import complete_split
from hmdnet.data.store import Store, fit_input, write_store
from hmdnet.data.synthetic import write_synthetic
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import read_picture


def labelled(folder, names, **others):
    files = {f"{name}.jpg": (64, 48) for name in names} | {f"{name}.txt": "0 .5 .5 .5 .5" for name in names}
    return write_files(folder, {"classes.txt": "marker", **files, **others})


@pytest.mark.parametrize(
    ("names", "others"),
    [
        (["train/a", "Valid/b", "test/c"], {}),
        (["x/a", "y/b", "z/c"], {"data.yaml": "names: [m]\ntrain: ../x\nval: C:\\old\\y\ntest: [z]"}),
        (["x/a", "y/b", "z/c"], {"data.yaml": "names: [m]\npath: /gone/set\ntrain: x\nval: y\ntest: z"}),
        (
            ["images/train/a", "images/valid/b", "images/test/c"],
            {"data.yaml": "names: [m]\ntrain: ../train/images\nval: ../valid/images"},
        ),
        (["train/a", "valid/b", "test/c"], {"data.yaml": "names: [m]\ntrain: trian\nval: valid"}),
        (["a", "b", "c"], {"Main/trainval.txt": "a\nb", "Main/val.txt": "b\r\n", "Main/test.txt": "c"}),
        (["x/a", "y/a", "z/a"], {"train.txt": "/old/x/a.jpg", "valid.txt": "./y/a.jpg", "test.txt": "z\\a.JPG"}),
    ],
)
def test_a_given_split_is_kept(tmp_path, names, others):
    dataset = complete_split(read_dataset(labelled(tmp_path, names, **others)))
    assert {sample.split: sample.name[:-4] for sample in dataset.samples} == dict(
        zip(("train", "val", "test"), names, strict=True)
    )


def test_validation_that_is_the_training_set_is_not_believed(tmp_path):
    dataset = read_dataset(labelled(tmp_path, ["x/a"], **{"data.yaml": "names: [m]\ntrain: x\nval: x"}))
    assert [sample.split for sample in dataset.samples] == ["train"]
    assert "both train and val" in dataset.notes[0]


def test_validation_that_doubles_as_the_test_set_stays_validation(tmp_path):
    dataset = read_dataset(labelled(tmp_path, ["x/a", "y/b"], **{"data.yaml": "names: [m]\ntrain: x\nval: y\ntest: y"}))
    assert [sample.split for sample in dataset.samples] == ["train", "val"]
    assert "both val and test" in dataset.notes[0]


def split_of(names, given=lambda name: None):
    samples = [Sample(name, (8, 8), Labels.of(), given(name)) for name in names]
    return {sample.name: sample.split for sample in complete_split(Dataset(Path(), "yolo", (), samples)).samples}


def test_a_made_split_has_its_shares_and_survives_new_pictures():
    names = [f"{number}.jpg" for number in range(2000)]
    before, after = split_of(names[:1000]), split_of(names)
    assert Counter(after.values()) == pytest.approx({"train": 1400, "val": 300, "test": 300}, abs=60)  # 3 sigma
    assert before.items() <= after.items()


def test_validation_is_carved_from_train_and_never_from_test():
    split = split_of(
        [f"{side}{n}.jpg" for side in "ab" for n in range(100)], lambda name: "test" if "b" in name else "train"
    )
    assert {side for name, side in split.items() if "a" in name} == {"train", "val"}
    assert {side for name, side in split.items() if "b" in name} == {"test"}


def test_augmented_copies_stay_together():
    assert len(set(split_of([f"truck_jpg.rf.{number}.jpg" for number in range(50)]).values())) == 1


@pytest.mark.parametrize(
    ("size", "expected"),
    [((1280, 720), (640, 384)), ((4096, 2160), (640, 352)), ((500, 500), (640, 640)), ((3, 4), (480, 640))],
)
def test_input_fits_the_pictures(size, expected):
    assert fit_input([Sample("", size, Labels.of(), None)], 640) == expected


def test_the_store_holds_what_a_device_would_see(store, dataset):
    split = store.splits["test"]
    assert isinstance(split.pixels, np.memmap)
    assert store.synthetic
    for name, pixels in zip(split.names, split.pixels, strict=True):
        assert (pixels == letterbox(read_picture(dataset / name, store.input_wh), store.input_wh)[0]).all()


def test_a_damaged_picture_is_reported_and_shifts_no_other(tmp_path):
    folder = labelled(tmp_path / "set", ["train/a", "train/b", "val/c"])
    (folder / "train/a.jpg").write_bytes((folder / "train/a.jpg").read_bytes()[:-30])
    dataset = write_store(read_dataset(folder), 64, tmp_path / "store")
    store = Store.open(tmp_path / "store")
    assert (store.splits["train"].names, list(store.splits)) == (["train/b.jpg"], ["train", "val"])
    assert "a.jpg: the picture is damaged" in dataset.notes[0]


def test_a_split_without_boxes_stops_ingest(tmp_path):
    folder = labelled(tmp_path / "set", ["train/a", "val/b"], **{"val/b.txt": ""})
    with pytest.raises(HmdnetError, match="its val split has 1 usable pictures and no box"):
        write_store(read_dataset(folder), 64, tmp_path / "store")


def test_the_digest_follows_the_data_and_the_sample_follows_its_seed(tmp_path):
    def digest(name, seed):
        write_synthetic(tmp_path / name, train=6, val=6, test=0, seed=seed)
        write_store(read_dataset(tmp_path / name), 64, tmp_path / f"{name}-store")
        return Store.open(tmp_path / f"{name}-store").digest

    assert digest("a", 0) == digest("b", 0) != digest("c", 1)

import cv2
import numpy as np
import pytest
from small_datasets import scene, store_of, taken_in, write_pictures

from hmdnet.data.contact_sheet import contact_sheet
from hmdnet.data.dataset import Sample
from hmdnet.data.intake import fit_input
from hmdnet.data.synthetic import write_synthetic
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import read_picture


@pytest.mark.parametrize(
    ("size", "expected"),
    [((1280, 720), (640, 384)), ((4096, 2160), (640, 352)), ((500, 500), (640, 640)), ((3, 4), (480, 640))],
)
def test_input_fits_the_pictures(size, expected):
    assert fit_input([Sample("", "", size, Labels.of())], 640) == expected


def test_the_store_holds_what_a_device_would_see(store, dataset):
    split = store.splits["test"]
    assert store.synthetic
    for name, pixels in zip(split.names, split.pixels, strict=True):
        assert (pixels == letterbox(read_picture(dataset / name, store.input_wh), store.input_wh)[0]).all()


@pytest.fixture
def folder(tmp_path):
    return write_pictures(
        tmp_path / "set", {name: scene(seed) for seed, name in enumerate(["train/a", "train/b", "val/c"])}
    )


def test_a_damaged_picture_shifts_no_other_and_too_many_stop_ingest(folder, tmp_path):
    (folder / "train/a.jpg").write_bytes((folder / "train/a.jpg").read_bytes()[:-300])
    store = store_of(folder, tmp_path / "store")
    assert (store.splits["train"].names, list(store.splits)) == (["train/b.jpg"], ["train", "val"])
    with taken_in(folder) as strict, taken_in(folder, max_unusable=0.4) as lenient:
        assert "a.jpg: the picture is damaged" in strict.dataset.findings.unusable[0]
        assert "1 files (33%) are unusable, and data.max_unusable allows 5%" in strict.obstacle()
        assert lenient.obstacle() is None


def test_a_split_without_boxes_stops_ingest(folder):
    (folder / "val/c.txt").write_text("")
    with taken_in(folder) as intake:
        assert "its val split has 1 usable pictures and no box" in intake.obstacle()


def test_only_new_and_changed_pictures_are_decoded_and_a_damaged_shard_is_not_believed(folder, tmp_path):
    def decoded():
        with taken_in(folder, cache=tmp_path / "cache") as intake:
            return intake.decoded.newly_decoded

    assert [decoded(), decoded()] == [3, 0]
    write_pictures(folder, {"train/0": scene(5), "train/b": scene(6)})
    assert decoded() == 2
    (shard,) = tmp_path.glob("cache/*.pixels")
    patched = shard.read_bytes()
    shard.write_bytes(patched[:-1])
    assert (decoded(), shard.read_bytes()) == (4, patched)


def test_new_pictures_leave_the_other_shards_as_they_are(tmp_path):
    def shards(name):
        store_of(folder, tmp_path / name, size=64)
        return {file.name for file in (tmp_path / name).glob("*.pixels")}

    folder = write_pictures(tmp_path / "set", {f"day1-{seed}": scene(seed, (64, 36)) for seed in range(900)})
    before = shards("before")
    write_pictures(folder, {f"day2-{seed}": scene(1000 + seed, (64, 36)) for seed in range(20)})
    assert len(before - shards("after")) == 1 < len(before)


def test_the_contact_sheet_draws_each_box_where_it_is(tmp_path):
    with taken_in(write_pictures(tmp_path, {"a": np.zeros((96, 128, 3), np.uint8)})) as intake:
        sheet = cv2.imdecode(np.frombuffer(contact_sheet(intake), np.uint8), cv2.IMREAD_GRAYSCALE)
    left, top, width, height = cv2.boundingRect((sheet[35:288] > 100).astype(np.uint8))
    assert (left - 2, top + 35, width, height) == pytest.approx((48, 36, 96, 72), abs=2)


def test_the_digest_follows_the_data_and_the_sample_follows_its_seed(tmp_path):
    def digest(name, seed):
        write_synthetic(tmp_path / name, train=6, val=6, test=0, seed=seed)
        return store_of(tmp_path / name, tmp_path / f"{name}-store").digest

    assert digest("a", 0) == digest("b", 0) != digest("c", 1)

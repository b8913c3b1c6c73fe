from collections import Counter

import numpy as np
import pytest
from helpers import write_files
from hypothesis import given
from hypothesis import strategies as st
from small_datasets import scene, split_of, taken_in, write_pictures

from hmdnet import HmdnetError
from hmdnet.data.dataset import SPLITS, Sample
from hmdnet.data.reader import read_dataset
from hmdnet.data.split_record import SplitRecord
from hmdnet.data.splits import Splitter
from hmdnet.data.summary import summarise
from hmdnet.runtime.detections import Labels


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
        (["X/a", "y/b", "z/c"], {"data.yaml": "names: [m]\ntrain: x\nval: Y\ntest: z"}),
        (["train/a", "valid/b", "test/c"], {"data.yaml": "names: [m]\ntrain: trian\nval: valid"}),
        (["a", "b", "c"], {"Main/trainval.txt": "a\nb", "Main/val.txt": "b\r\n", "Main/test.txt": "c"}),
        (["x/a", "y/a", "z/a"], {"train.txt": "/old/x/a.jpg", "valid.txt": "./y/a.jpg", "test.txt": "z\\a.JPG"}),
    ],
)
def test_a_given_split_is_kept(tmp_path, names, others):
    dataset = read_dataset(labelled(tmp_path, names, **others))
    assert {sample.split: sample.name[:-4] for sample in dataset.samples} == dict(
        zip(("train", "val", "test"), names, strict=True)
    )


def test_validation_that_is_the_training_set_is_not_believed(tmp_path):
    dataset = read_dataset(labelled(tmp_path, ["x/a"], **{"data.yaml": "names: [m]\ntrain: x\nval: x"}))
    assert [sample.split for sample in dataset.samples] == [None]
    assert "both train and val" in dataset.findings.notes[0]


def test_validation_that_doubles_as_the_test_set_stays_validation(tmp_path):
    dataset = read_dataset(labelled(tmp_path, ["x/a", "y/b"], **{"data.yaml": "names: [m]\ntrain: x\nval: y\ntest: y"}))
    assert [sample.split for sample in dataset.samples] == ["train", "val"]
    assert "both val and test" in dataset.findings.notes[0]


def scenes(seeds, name="{}"):
    return {name.format(seed): scene(seed) for seed in seeds}


def drawn(count, links=(), keys=None, known=()):
    samples = [Sample(f"{index}.jpg", "", (8, 8), Labels.of([0, 0, 4, 4], [0])) for index in range(count)]
    splitter = Splitter(samples, list(links), keys or [None] * count)
    splitter.draw(dict(known), [sample.name for sample in samples])
    return splitter


@pytest.mark.parametrize(("count", "slack"), [(2, 0.8), (3, 1.2), (20, 0), (4000, 90)])  # the last is 3 sigma
def test_a_made_split_has_its_shares(count, slack):
    found = Counter(drawn(count).sides.values())
    assert len(found) == min(count, 3)
    assert [found[name] for name in SPLITS] == pytest.approx([0.7 * count, 0.15 * count, 0.15 * count], abs=slack)


@given(
    st.lists(st.tuples(st.integers(0, 59), st.integers(0, 59)), max_size=60),
    st.lists(st.sampled_from([None] * 12 + ["a", "b"]), min_size=60, max_size=60),
    st.integers(1, 39),
)
def test_new_pictures_move_no_old_one_and_join_no_two_splits(links, keys, old):
    before = drawn(old, [link for link in links if max(link) < old], keys[:old])
    after = drawn(60, links, keys, known=before.sides)
    assert before.sides.items() <= after.sides.items()
    assert sorted([*after.sides, *after.bridges]) == list(range(60))
    assert not after.leaks()


def test_validation_is_carved_from_train_and_never_from_test(tmp_path):
    split = split_of(write_pictures(tmp_path, scenes(range(20), "train/{}") | scenes(range(20, 25), "test/{}")))
    assert Counter((name.partition("/")[0], side) for name, side in split.items()) == {
        ("train", "train"): 17,
        ("train", "val"): 3,
        ("test", "test"): 5,
    }


def test_a_given_split_is_told_its_leak_and_its_missing_test(tmp_path):
    pictures = scenes(range(4), "train/{}") | {"val/new": scene(9), "val/seen": scene(2)[:, ::-1]}
    with taken_in(write_pictures(tmp_path, pictures)) as intake:
        assert Counter(sample.split for sample in intake.dataset.samples) == {"train": 4, "val": 2}
        report = summarise(intake)
    for text in ("1 of 2 val pictures go with", "val/seen.jpg (val) goes with train/2.jpg", "there is no test split"):
        assert text in report


def test_a_pattern_keeps_each_camera_on_one_side(tmp_path):
    write_pictures(tmp_path, {f"cam{seed % 6}/{seed}": scene(seed) for seed in range(48)})
    sides = {(name[:4], side) for name, side in split_of(tmp_path, group_by=r"cam\d+").items()}
    assert (len(sides), {side for _, side in sides}) == (6, set(SPLITS))
    with pytest.raises(HmdnetError, match="is in no picture's name, such as cam0/0"):
        split_of(tmp_path, group_by="camera")


def test_the_record_holds_through_additions_renaming_and_saving_again(tmp_path):
    folder, file, record = tmp_path / "set", tmp_path / "splits.jsonl", SplitRecord(0)
    before = split_of(write_pictures(folder, scenes(range(20), "a{}")), record)
    record.save(file)
    held_out = [name for name, side in before.items() if side != "train"]
    for suffix in ("jpg", "txt"):
        (folder / f"{held_out[0]}.{suffix}").rename(folder / f"renamed.{suffix}")
    write_pictures(folder, {name: scene(int(name[1:]), (512, 288)) for name in held_out[1:]} | scenes(range(20, 50)))

    after = split_of(folder, SplitRecord(0, [file]))
    after[held_out[0]] = after["renamed"]
    assert before.items() <= after.items()
    redrawn = split_of(folder, SplitRecord(1, [file]), split_seed=1)
    assert any(redrawn[name] != before[name] for name in held_out[1:])


def test_a_new_picture_that_bridges_two_splits_is_left_out_and_named(tmp_path):
    record, days = SplitRecord(0), {"group_by": r"day\d"}
    before = split_of(write_pictures(tmp_path, scenes(range(6), "day{}")), record, **days)
    train, val = (next(name for name in before if before[name] == side) for side in ("train", "val"))
    write_pictures(tmp_path, {f"{train}-bridge": scene(int(val[3:]), (512, 288)), f"{val}-later": scene(7)})
    with taken_in(tmp_path, record, **days) as intake:
        assert {one.name[:-4]: one.split for one in intake.dataset.samples} == before | {f"{val}-later": "val"}
        assert "bridge.jpg: belongs with pictures in both train and val" in summarise(intake)


def test_one_unbroken_video_is_cut_by_time(tmp_path):
    road = np.hstack([scene(seed) for seed in range(6)])
    frames = {f"frame{number}": road[:, 8 * number :][:, :256] for number in range(150)}
    split = split_of(write_pictures(tmp_path, frames))
    times = [[int(name[5:]) for name in split if split[name] == side] for side in SPLITS]
    assert min(map(len, times)) >= 10
    assert max(times[0]) + 1 < min(times[1]) <= max(times[1]) < min(times[2]) - 1


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_version": 2}', "newer hmdnet"), ('{"format_version": 1, "seed": 0}\n<<<<', "line 2")],
)
def test_a_record_that_cannot_be_read_is_never_drawn_over(tmp_path, text, message):
    with pytest.raises(HmdnetError, match=message):
        SplitRecord(0, [write_files(tmp_path, {"record": text}) / "record"])


def test_a_later_batch_with_its_own_split_moves_no_old_picture_and_a_dataset_that_does_is_told(tmp_path):
    record = SplitRecord(0)
    before = split_of(write_pictures(tmp_path, scenes(range(20))), record)
    write_pictures(tmp_path, {"new/train/a": scene(30), "new/valid/b": scene(31)})
    assert split_of(tmp_path, record) == before | {"new/train/a": "train", "new/valid/b": "val"}

    for file in tmp_path.glob("new/valid/*"):
        file.rename(tmp_path / "new/train" / file.name)
    write_pictures(tmp_path, {"new/valid/c": scene(32)})
    for told in (True, False):
        with taken_in(tmp_path, record) as intake:
            assert ("b.jpg: was in val, but the dataset's own split moves it" in summarise(intake)) == told

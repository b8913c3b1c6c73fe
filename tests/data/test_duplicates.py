import re
from collections import Counter

import cv2
import numpy as np
import pytest
from small_datasets import scene, split_of, taken_in, write_pictures

from hmdnet.data.duplicates import find_links, groups_of
from hmdnet.data.looks import Looks
from hmdnet.data.neighbours import nearest
from hmdnet.data.synthetic import write_synthetic


def groups(folder, pictures):
    with taken_in(write_pictures(folder, pictures), size=256) as intake:
        decoded, count = intake.decoded, len(intake.decoded.samples)
        numbers = groups_of(count, find_links(decoded, Looks.of(map(decoded.thumbnail, range(count)), count)))
    return {sample.name[:-4]: number for sample, number in zip(decoded.samples, numbers, strict=True)}


def turned(pixels, degrees):
    return cv2.warpAffine(
        pixels, cv2.getRotationMatrix2D((128, 72), degrees, 1), (256, 144), borderMode=cv2.BORDER_REFLECT
    )


def test_altered_copies_are_found_under_any_name(tmp_path):
    original, noise = scene(0), np.random.default_rng(0).normal(0, 10, (144, 256, 3))
    copies = {
        "same": original,
        "smaller": cv2.resize(original, (160, 90), interpolation=cv2.INTER_AREA),
        "squared": cv2.resize(original, (200, 200)),
        "mirrored": original[:, ::-1],
        "on its side": np.rot90(original),
        "brighter": cv2.convertScaleAbs(original, alpha=1.3, beta=10),
        "grey": cv2.cvtColor(original, cv2.COLOR_BGR2GRAY),
        "noisy": (original + noise).clip(0, 255).astype(np.uint8),
        "cropped": original[4:-4, 8:-8],
        "turned": turned(original, 3),
    }
    others = {f"other {seed}": scene(seed) for seed in range(1, 40)}
    for name, copy in copies.items():
        found = groups(tmp_path / name, {"original": original, name: copy, **others})
        assert found[name] == found["original"], name
        assert len(set(found.values())) == len(others) + 1


@pytest.mark.parametrize("names", [("a_jpg.rf.01", "sub/a_jpg.rf.ff"), ("a", "a_aug_3"), ("a-flipped", "a - Copy")])
def test_copies_are_known_by_their_names_whatever_was_done_to_them(tmp_path, names):
    found = groups(tmp_path, {names[0]: scene(1), names[1]: scene(2), "a (2)": scene(3)})
    assert found[names[0]] == found[names[1]] != found["a (2)"]


@pytest.mark.parametrize("width", [16, 60, 130])
def test_a_fixed_cameras_vehicles_are_no_duplicates_but_a_copy_of_one_is(tmp_path, width):
    random, pictures = np.random.default_rng(0), {}
    for number in range(80):
        pixels, (left, top) = scene(0), random.integers((60, 30), (100, 45))
        pixels[top : top + width * 2 // 3, left : left + width] = scene(number + 1, (width, width * 2 // 3))
        daylight = 0.9 + 0.2 * np.sin(number / 20)
        pictures[f"gate_{number:04}"] = (
            (pixels * daylight + random.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
        )
    found = groups(tmp_path, {**pictures, "copy": cv2.resize(pictures["gate_0007"], (512, 288))})
    assert found["copy"] == found["gate_0007"]
    assert len(set(found.values())) == 80


@pytest.mark.parametrize("is_labelled", [True, False])
def test_a_vehicle_that_crosses_a_fixed_cameras_video_stays_together(tmp_path, is_labelled):
    for vehicle in range(12):
        for step in range(6):
            pixels, left = scene(0), 60 + (12 if is_labelled else 4) * step
            pixels[40:100, left : left + 90] = scene(vehicle + 1, (90, 60))
            line = f"0 {(left + 45) / 256} {70 / 144} {50 / 256} {36 / 144}"
            write_pictures(tmp_path, {f"frame{6 * vehicle + step}": pixels}, line if is_labelled else "")
    found = groups(tmp_path, {})
    assert sorted(Counter(found.values()).values()) == [6] * 12


def test_two_bursts_of_one_scene_are_one_group(tmp_path):
    random = np.random.default_rng(0)
    pictures = {
        "".join(random.choice(list("abcdefgh"), 12)): (view + random.normal(0, 2, view.shape))
        .clip(0, 255)
        .astype(np.uint8)
        for view in (scene(0), turned(scene(0), 3))
        for _ in range(25)
    }
    assert len(set(groups(tmp_path, pictures).values())) == 1


def test_other_vehicles_on_similar_roads_are_no_leak(tmp_path):
    write_synthetic(tmp_path, train=150, val=50, test=0)
    with taken_in(tmp_path, size=320) as intake:
        assert not intake.leaks


def test_pictures_of_noise_are_not_alike(tmp_path):
    random = np.random.default_rng(0)
    pictures = {str(number): random.integers(0, 256, (720, 1280, 3), np.uint8) for number in range(6)}
    assert len(set(groups(tmp_path, pictures).values())) == 6


def test_neighbours_are_found_among_more_vectors_than_are_compared_in_full():
    random = np.random.default_rng(0)
    vectors = np.repeat(random.normal(size=(4000, 78)), 2, axis=0) + random.normal(0, 0.05, (8000, 78))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    assert (nearest(vectors, 4)[:, 0] == np.arange(8000) ^ 1).mean() > 0.995


def test_most_dashcam_frames_stay_with_the_next_second(shared):
    frames = {}
    for name, side in split_of(shared / "data/plates", size=640).items():
        video, second = re.fullmatch(r"(.+)#t=(\d+)", name).groups()
        frames[video, int(second)] = side
    together = [
        side == frames[video, second + 1] for (video, second), side in frames.items() if (video, second + 1) in frames
    ]
    assert np.mean(together) > 0.9  # 0.54 by chance
    assert len(set(frames.values())) == 3

import math
import os
import time
from itertools import islice

import cv2
import numpy as np
import pytest
from drawn_markers import passing, scene, write_clip
from looks import GREY, look

from hmdnet import HmdnetError
from hmdnet.roadside.drop_folder import DropFolder
from hmdnet.roadside.eyesight import Eyesight
from hmdnet.roadside.sampler import Sampler
from hmdnet.roadside.video_file import VideoFile
from hmdnet.runtime.pictures import to_jpeg

PHOTO = to_jpeg(scene(200))


@pytest.fixture
def folders(tmp_path):
    """The camera's, and inside it the watcher's own."""
    (tmp_path / "events").mkdir()
    return tmp_path, tmp_path / "events"


def taken(shots, steps=None):
    return [shot.file for shot in islice(shots, steps) if shot]


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_half_written_photo_is_waited_for_and_holds_up_no_other(folders, suffix):
    data, slow = cv2.imencode(suffix, scene(200))[1].tobytes(), folders[0] / f"slow{suffix}"
    source = DropFolder(*folders, (640, 384), once=False)
    slow.write_bytes(data[:-200])
    (folders[0] / "whole.jpg").write_bytes(PHOTO)
    shots = source.shots()
    assert taken(shots, 5) == ["whole.jpg"]
    slow.write_bytes(data)
    assert (taken(shots, 5), source.skipped) == ([slow.name], 0)


def test_a_photo_that_changes_while_it_waits_its_turn_is_watched_once(folders):
    for name in ("a.jpg", "b.jpg"):
        (folders[0] / name).write_bytes(PHOTO)
    shots = DropFolder(*folders, (640, 384), once=False).shots()
    assert next(filter(None, shots)).file == "a.jpg"
    (folders[0] / "b.jpg").write_bytes(PHOTO + bytes(9))
    assert taken(shots, 6) == ["b.jpg"]


def test_after_a_restart_only_photos_that_are_new_changed_or_unsettled_are_watched(folders):
    def put(name, moment):
        (folders[0] / name).parent.mkdir(exist_ok=True)
        (folders[0] / name).write_bytes(PHOTO)
        os.utime(folders[0] / name, (moment, moment))

    for moment, name in enumerate(["z.jpg", "latest.jpg", "day/a.jpg", "events/snapshot.jpg"], 1000):
        put(name, moment)
    first = DropFolder(*folders, (640, 384), once=True)
    assert taken(first.shots()) == ["z.jpg", "latest.jpg", "day/a.jpg"]
    first.settle(2)
    put("latest.jpg", 2000)
    put("copied with its old time.jpg", 5)
    second = DropFolder(*folders, (640, 384), once=True)
    assert taken(second.shots()) == ["copied with its old time.jpg", "day/a.jpg", "latest.jpg"]
    second.settle(math.inf)
    assert taken(DropFolder(*folders, (640, 384), once=True).shots()) == []


def test_a_photo_that_stays_damaged_is_named_and_counted(folders, caplog):
    (folders[0] / "cut.jpg").write_bytes(PHOTO[:300])
    source = DropFolder(*folders, (640, 384), once=True)
    assert (taken(source.shots()), source.skipped, "cut.jpg" in caplog.text) == ([], 1, True)


def test_a_folder_among_the_events_is_refused(folders):
    with pytest.raises(HmdnetError, match="lies in the folder for events"):
        DropFolder(folders[1], folders[1], (640, 384), once=True)


def test_a_recording_is_taken_to_end_when_its_file_last_changed(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", passing(10, 40))
    os.utime(clip, (1000, 1000))
    assert [shot.time for shot in VideoFile(clip).shots()] == pytest.approx(998 + np.arange(50) / 25)


@pytest.mark.parametrize(
    ("pixels_at", "seconds", "blindness"),
    [
        (lambda n: scene(n % 300), 400, None),
        (lambda n: scene(), 200, None),
        (lambda n: scene(), 400, "frozen"),
        (lambda n: cv2.putText(GREY // 20, f"12:00:{n}", (20, 40), 0, 1, (255,) * 3, 2), 20, "blank"),
        (lambda n: scene() if n < 5 else None, 40, "no frame for over 30 s"),
    ],
)
def test_a_blind_camera_is_told_from_a_quiet_road(monkeypatch, pixels_at, seconds, blindness):
    clock = [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    eyesight = Eyesight(30)
    for clock[0] in range(0, seconds, 5):
        if (pixels := pixels_at(clock[0])) is not None:
            eyesight.see(look(0, pixels=pixels).shot)
        verdict = eyesight.blindness()
    assert verdict is None if blindness is None else blindness in verdict


def test_samples_are_wavering_frames_spread_out_and_some_random_ones_up_to_a_days_worth(tmp_path):
    def kept(a_day, score, minutes):
        folder = tmp_path / f"{a_day} {score}"
        sampler = Sampler(folder, a_day)
        for minute in range(minutes):
            sampler.see(look(minute, [(300, 300, 30, score)], rate=1 / 60))
        return [len(list(folder.glob(f"*-{reason}.json"))) for reason in ("uncertain", "random")]

    assert kept(36, 0.45, 60)[0] == 6
    uncertain, at_random = kept(100, 0.95, 1440)
    assert (uncertain, 2 < at_random < 60) == (0, True)
    assert sum(kept(5, 0.45, 2880)) == 5

"""The command, as a device runs it."""

import json
import os
import signal
import threading

import cv2
import pytest
from drawn_markers import TABLE, passing, scene, write_clip
from fleet_site import variant
from helpers import background, detect, free_port, run, wait_for
from looks import look
from receiver import receiver

from hmdnet.data.reader import read_dataset
from hmdnet.edge.camera import CameraStatus
from hmdnet.roadside.sampler import Sampler
from hmdnet.roadside.stream import Stream
from hmdnet.runtime.pictures import to_jpeg
from hmdnet.runtime.runnable import Runnable


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Two trucks, and between them a placard that shows for one frame."""
    frames = [*passing(), scene(300), *passing(frames=0), *passing(empty=0)]
    return write_clip(tmp_path_factory.mktemp("clip") / "two trucks.mp4", frames)


def watch(*arguments, program="hmdnet", **options):
    return [json.loads(line) for line in run(program, "watch", *arguments, **options).stdout.splitlines()]


def test_a_video_gives_one_event_for_each_vehicle_with_the_same_ids_each_time(clip, tmp_path, device_python):
    program, got = device_python.with_name("hmdnet"), []
    down = f"http://127.0.0.1:{free_port()}"
    first = watch(clip, "--camera", "north", "--webhook", down, program=program, cwd=tmp_path, status=1)
    with receiver(lambda body, _: got.append(body) or 200) as url:
        assert watch(clip, "--camera", "north", "--webhook", url, program=program, cwd=tmp_path) == first
    assert {body["id"] for body in got} == {event["id"] for event in first}
    assert [(event["file"], event["cargo"]) for event in first] == [(clip.name, None)] * 2

    event = first[0]
    assert event["model"]["bundle_id"] == Runnable.load("ready").bundle.id
    (snapshot,) = (tmp_path / "hmdnet-events/north/snapshots").glob(f"*{event['id']}.jpg")
    assert cv2.absdiff(cv2.imread(str(snapshot)), scene(40 + 20 * event["frame"])).mean() < 4
    assert event["markers"][0]["xyxy"][0] == pytest.approx(40 + 20 * event["frame"], abs=15)
    assert watch(clip, "--region", "0.7,0 1,1", cwd=tmp_path) == []


def test_cargo_is_read_at_full_resolution_in_events_and_detections(clip, tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    event, _ = watch(clip, "--cargo-table", "table.csv", cwd=tmp_path, TZ="UTC")
    assert event["summary"].endswith(f"passed two-trucks at {event['time'][11:16]} UTC: UN 1203, Gasoline, class 3")
    assert event["id"] not in {again["id"] for again in watch(clip, cwd=tmp_path)}
    (stored,) = (tmp_path / "hmdnet-events/two-trucks/waiting").glob(f"*{event['id']}.json")
    assert json.loads(stored.read_text()) == event

    (tmp_path / "photos").mkdir()
    cv2.imwrite(str(tmp_path / "photos/large.jpg"), cv2.resize(scene(200), None, fx=4, fy=4))
    (event,) = watch("photos", "--once", "--cargo", cwd=tmp_path)
    (line,) = detect("photos", "--cargo", cwd=tmp_path)
    bare = {"un_number": "1203", "hazard_number": None, "names": [], "classes": []}
    assert event["cargo"] == [line["detections"][0]["cargo"]] == [bare]


def test_snapshots_and_drawings_are_not_taken_for_new_photos(tmp_path):
    (tmp_path / "truck.jpg").write_bytes(to_jpeg(scene(200)))
    assert len(detect(".", "--draw", "drawn", cwd=tmp_path)) == 1
    for camera in ("north", "south"):
        assert [event["file"] for event in watch(".", "--once", "--camera", camera, cwd=tmp_path)] == ["truck.jpg"]
    assert len(detect(".", cwd=tmp_path)) == len(detect("drawn", cwd=tmp_path)) == 1


def test_a_file_of_cameras_needs_no_agent_and_a_stop_delivers_the_last_event(tmp_path):
    (tmp_path / "photos").mkdir()
    for minute in (1, 2):
        (photo := tmp_path / f"photos/{minute}.jpg").write_bytes(to_jpeg(scene(200)))
        os.utime(photo, (1.7e9 + 60 * minute,) * 2)
    (tmp_path / "table.csv").write_text(TABLE)
    got, config, log = [], tmp_path / "cameras.json", tmp_path / "watch.log"
    with receiver(lambda body, _: got.append(body) or 200) as url:
        north = {"source": "photos", "cargo_table": "table.csv", "webhook": url}
        config.write_text(json.dumps({"cameras": {"north": north}}))
        with background("hmdnet", "watch", "north", "--config", config, log=log, cwd=tmp_path / "photos") as watcher:
            wait_for(lambda: got)  # so it has seen the second truck, and waits for more photos of that
            watcher.send_signal(signal.SIGTERM)
            assert watcher.wait() == 0
    assert [body["cargo"][0]["names"] for body in got] == [["Gasoline"]] * 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "missing.mp4: no such file or folder"),
        (["notes.mp4"], "notes.mp4: the video is damaged"),
        (["rtp://user:hush@127.0.0.1/a"], "a stream starts with rtsp://"),
        (["videotestsrc ! appsink"], "built without GStreamer"),
        ([".", "--region", "0,0 640,360"], "fractions of the picture, from 0 to 1, and not pixels"),
        ([".", "--webhook", "127.0.0.1/hush"], "write the webhook as"),
        ([".", "--camera", "../up"], "a camera's name"),
        ([".", "--cargo-table", "notes.mp4"], "notes.mp4: the first line must name the columns"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, arguments, cause):
    (tmp_path / "notes.mp4").write_text("notes")
    error = run("hmdnet", "watch", *arguments, cwd=tmp_path, status=1).stderr
    assert cause in error
    assert "hush" not in error


def test_a_live_source_skips_to_its_newest_frames_and_opens_again(clip, monkeypatch):
    stream = Stream("0")
    monkeypatch.setattr(stream, "_open", lambda: cv2.VideoCapture(str(clip)))  # for the camera that we lack
    shots = filter(None, stream.shots())
    next(shots)
    wait_for(lambda: stream.skipped > 100)
    assert next(shots).number > 100


def test_a_device_takes_up_new_models_reports_its_cameras_and_uploads_frames(site, tmp_path, device_python):
    ready, photos = Runnable.load("ready").bundle, tmp_path / "photos"
    photos.mkdir()
    north = {"source": str(photos), "uploads_a_day": 2, "max_silence_seconds": 3}
    device = site.enrol(cameras={"north": north, "south": {"source": "0"}})
    site.publish(ready)
    assert "installed no model yet" in run("hmdnet", "watch", "north", "--config", device.file, status=1).stderr
    assert device.once()
    folder, log, done = device.state / "cameras/north", tmp_path / "watch.log", threading.Event()

    def versions():
        return [json.loads(file.read_text())["model"]["version"] for file in sorted(folder.glob("waiting/*.json"))]

    def take_photos():
        while not done.wait(0.1):
            taken.append(tmp_path / f"{len(taken)}.jpg")
            taken[-1].write_bytes(to_jpeg(scene(200)))
            os.utime(taken[-1], (1.7e9 + 5 * len(taken),) * 2)
            taken[-1].rename(photos / taken[-1].name)

    command = device_python.with_name("hmdnet"), "watch", "north", "--config", device.file
    with background(*command, log=log) as watcher:
        taken, camera = [], threading.Thread(target=take_photos, daemon=True)
        camera.start()
        wait_for(versions)
        assert "another watcher" in run(*command, status=1).stderr
        site.publish(variant(ready))
        assert device.once()
        wait_for(lambda: "2" in versions())
        done.set()
        camera.join()
        wait_for(lambda: CameraStatus.read(folder).health == "blind")
        assert versions() == sorted(versions())
        assert len(versions()) == len(taken)

        assert device.once()
        rows = {line.split()[0]: line for line in run("hmdnet", "devices").stdout.splitlines() if line.strip()}
        name = device.config.name
        assert rows[f"{name}/north"].split()[1] == "blind"
        assert rows[f"{name}/north"].split()[-2] == str(len(taken))
        assert "never started" in rows[f"{name}/south"]
        assert "no frame for over 3 s" in rows[f"{name}/north:"]
        watcher.send_signal(signal.SIGTERM)
        assert watcher.wait() == 0
    assert CameraStatus.read(folder).health == "stopped"


def test_frames_are_uploaded_within_the_daily_cap_and_collected_as_model_labelled(site, tmp_path):
    device = site.enrol(cameras={"north": {"source": "0", "uploads_a_day": 2}})
    (device.state / "cameras/north").mkdir(parents=True)
    samples = device.state / "cameras/north/samples"
    sampler = Sampler(samples, a_day=10)
    for hour in range(3):
        sampler._keep(look(hour, [(300, 200, 40, 0.4)], rate=1 / 3600), "uncertain")
    assert device.once()
    assert device.once()
    assert len(list(samples.iterdir())) == 2

    drafts = tmp_path / "drafts"
    run("hmdnet", "devices", "collect", drafts, "--since", "2999-01-01")
    assert not drafts.exists()
    run("hmdnet", "devices", "collect", drafts)
    run("hmdnet", "devices", "revoke", device.config.name)
    run("hmdnet", "devices", "collect", tmp_path / "later")
    assert sorted(file.name for file in (tmp_path / "later").iterdir()) == sorted(
        file.name for file in drafts.iterdir()
    )
    ours = [sample for sample in read_dataset(drafts).samples if sample.name.startswith(device.config.name)]
    assert [sample.labels.xyxy.ravel().tolist() for sample in ours] == [pytest.approx([280, 180, 320, 220], abs=1)] * 2
    corrected = min(drafts.glob(f"{device.config.name}*.xml"))
    assert "model-labelled" in corrected.read_text()
    corrected.write_text("corrected")
    assert "0 new frames" in run("hmdnet", "devices", "collect", drafts).stdout
    assert corrected.read_text() == "corrected"

    (tmp_path / "dvc.yaml").touch()
    assert "Collect them elsewhere" in run("hmdnet", "devices", "collect", "data/raw/dataset/new", status=1).stderr

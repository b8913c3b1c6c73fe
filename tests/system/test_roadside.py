"""A real RTSP server, a receiver and `watch`, each killed in turn."""

import json
import signal
import sys
from contextlib import ExitStack

import pytest
from drawn_markers import passing, write_clip
from helpers import ROOT, background, free_port, run, wait_for

from hmdnet.edge.camera import CameraStatus

pytestmark = pytest.mark.system


def test_no_stored_event_is_lost_and_the_password_is_never_shown(tmp_path, device_python):
    clip, folder, hook_port, port = tmp_path / "h264.mp4", tmp_path / "events", free_port(), free_port()
    run("ffmpeg", "-i", write_clip(tmp_path / "clip.mp4", passing()), "-c:v", "libx264", "-g", 10, "-bf", 0, clip)
    address = f"rtsp://viewer:hush@127.0.0.1:{port}/road"
    publish = f"ffmpeg -re -stream_loop -1 -i {clip} -c copy -f rtsp -rtsp_transport tcp {address}"
    account = {"user": "viewer", "pass": "hush", "permissions": [{"action": "publish"}, {"action": "read"}]}
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [account],
        "paths": {"road": {"runOnInit": publish, "runOnInitRestart": False}},
    }
    (tmp_path / "mediamtx.yml").write_text(json.dumps(settings))
    options = "--events", folder, "--webhook", f"http://127.0.0.1:{hook_port}"
    commands = {
        "camera": ["mediamtx", tmp_path / "mediamtx.yml"],
        "receiver": [sys.executable, ROOT / "tests/receiver.py", hook_port],
        "watch": [device_python.with_name("hmdnet"), "watch", address, *options],
    }

    def ids(pattern):
        return {file.stem[-36:] for file in folder.glob(f"{pattern}/*.json")}

    def logged(name):
        lines = (tmp_path / name).read_text().splitlines(keepends=True)
        return {json.loads(line)["id"] for line in lines if line.startswith("{") and line.endswith("}\n")}

    def another(pattern):
        before = ids(pattern)
        wait_for(lambda: ids(pattern) - before)

    with ExitStack() as running:

        def start(name):
            return running.enter_context(background(*commands[name], log=tmp_path / name, cwd=tmp_path))

        def kill(process):
            process.kill()
            process.wait()

        camera, receiver, watcher = map(start, commands)
        another("delivered")
        kill(receiver)
        wait_for(lambda: len(ids("waiting")) >= 2)
        kill(watcher)
        stored = ids("*")
        watcher = start("watch")
        another("waiting")
        kill(camera)
        wait_for(lambda: CameraStatus.read(folder).health == "blind")
        start("receiver")
        start("camera")
        another("*")
        stored |= ids("*") | logged("watch")
        wait_for(lambda: stored <= ids("delivered"))
        assert stored <= logged("receiver")
        watcher.send_signal(signal.SIGTERM)
        assert watcher.wait() == 0
    assert "hush" not in (tmp_path / "watch").read_text() + (folder / "status.json").read_text()

"""`hmdnet watch`."""

from __future__ import annotations

import json
import os
import re
import signal
import threading
from pathlib import Path
from typing import Any

from hmdnet.cli.service import read_cameras, start_logging
from hmdnet.edge.camera import Camera
from hmdnet.edge.config import AgentConfig, Cameras
from hmdnet.edge.disk import claim
from hmdnet.errors import HmdnetError
from hmdnet.registry.address import NAME_PATTERN
from hmdnet.roadside.stream import is_stream
from hmdnet.roadside.watcher import Watcher
from hmdnet.runtime.documents import Document
from hmdnet.runtime.pictures import is_picture

_DEFAULT_CAMERA, _DEFAULT_FOLDER = "camera", Path("hmdnet-events")


class _Options(Document, Camera):
    """For the messages that a config file's faults get."""


def run(
    source: str,
    config_file: Path | None,
    name: str | None,
    model: str | None,
    folder: Path | None,
    once: bool,
    **options: Any,
) -> None:
    """`options` are a camera's settings, which override those in the config file where they are given."""
    config = read_cameras(config_file) if config_file else Cameras()
    device, cameras = config if isinstance(config, AgentConfig) else None, config.cameras
    name = name or (source if source in cameras else _name_of(source))
    if not re.fullmatch(NAME_PATTERN, name):
        raise HmdnetError("a camera's name is up to 64 letters, digits, dots, dashes and underscores")
    known = {key: _settings(camera, config_file.parent) for key, camera in cameras.items()} if config_file else {}
    settings = {**known.get(name, {}), "source": known[source]["source"] if source in known else source}
    if options["region"] is not None:
        options["region"] = _corners(options["region"])
    settings.update({key: value for key, value in options.items() if value is not None and value is not False})
    camera = _Options.parse(json.dumps(settings, default=str), "the options")
    _require_watchable(camera.source, list(cameras))

    if device and not model:
        model = str(device.folder / "current")
        if not Path(model).exists():
            raise HmdnetError(f"{model}: the agent has installed no model yet. Meanwhile, `--model ready` is one.")
    folder = folder or (device.cameras_folder if device else _DEFAULT_FOLDER) / name
    start_logging()
    stop = _stop_on_signal()
    with claim(folder, "watcher"):
        is_complete = Watcher(device.name if device else None, name, camera, model or "ready", folder, once).run(stop)
    # A stream's thread may be deep in native code, which Python's own shutdown would pull the ground from under.
    os._exit(0 if is_complete else 1)


def _name_of(source: str) -> str:
    """A recording's events must not wait in a live camera's folder, whose webhook would get them as its own."""
    stem = "" if is_stream(source) else Path(source).expanduser().resolve().stem
    return "-".join(re.findall(r"[A-Za-z0-9]+", stem))[:64] or _DEFAULT_CAMERA


def _settings(camera: Camera, folder: Path) -> dict[str, Any]:
    """With paths taken from the config file's folder, as a service has no useful current one."""
    settings = camera.model_dump()
    for key in ("cargo_table", "webhook_ca_file", "source"):
        if settings[key] and not (key == "source" and (is_stream(camera.source) or _looks_like_stream(camera.source))):
            settings[key] = folder / Path(settings[key]).expanduser()
    return settings


def _looks_like_stream(source: str) -> bool:
    return "://" in source or " ! " in source


def _stop_on_signal() -> threading.Event:
    """The first signal lets vehicles in view have their events. A second one ends the process at once."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)
    return stop


def _corners(text: str) -> list[tuple[str, str]]:
    numbers = re.findall(r"[^\s,;()\[\]]+", text)
    if len(numbers) % 2:
        raise HmdnetError("write --region as corners in fractions of the picture, as in '0.5,0 1,1' for its right half")
    return list(zip(numbers[::2], numbers[1::2]))


def _require_watchable(source: str, cameras: list[str]) -> None:
    if is_stream(source):
        return
    if _looks_like_stream(source):  # not quoted, as it may hold a password
        raise HmdnetError("a stream starts with rtsp://, rtsps://, http:// or https://, and a pipeline ends in appsink")
    path = Path(source).expanduser()
    if not path.exists():
        others = f", nor one of the cameras {', '.join(cameras)}" if cameras else ""
        raise HmdnetError(f"{source}: no such file or folder{others}")
    if is_picture(path) and not path.is_dir():
        raise HmdnetError(f"{source}: is one picture. Watch its folder, with --once, or use `hmdnet detect`.")

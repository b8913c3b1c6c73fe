"""The service for one camera. It may be killed at any moment."""

from __future__ import annotations

import logging
import threading
import time
from pathlib import Path
from typing import Iterator

from hmdnet.cargo.reader import CargoReader
from hmdnet.edge.camera import SAMPLES_FOLDER, STATUS_FILE, STATUS_SECONDS, Camera, CameraStatus
from hmdnet.edge.chores import Chore
from hmdnet.roadside.drop_folder import DropFolder
from hmdnet.roadside.eyesight import Eyesight
from hmdnet.roadside.models import CurrentModel, Look
from hmdnet.roadside.outbox import SNAPSHOTS_FOLDER, Outbox
from hmdnet.roadside.passages import Passage, Passages
from hmdnet.roadside.recorder import Recorder
from hmdnet.roadside.region import Region
from hmdnet.roadside.sampler import Sampler
from hmdnet.roadside.source import Source
from hmdnet.roadside.stream import Stream, is_stream
from hmdnet.roadside.video_file import VideoFile
from hmdnet.roadside.webhook import Webhook
from hmdnet.runtime.ahead import run_ahead
from hmdnet.runtime.files import write_atomically
from hmdnet.runtime.pictures import mark_as_output
from hmdnet.runtime.scanning import VIDEO_WORKERS

log = logging.getLogger(__name__)

_IDLE_SECONDS = 2.0  # without a frame, after which no vehicle is waited for
_VIDEO_MIN_FRAMES = 3
_LONGEST_PAUSE_SECONDS = 30
_PARTING_SECONDS = 5  # for the last events to be delivered, once it is told to stop


class Watcher:
    """The caller has claimed `folder`."""

    def __init__(self, device: str | None, name: str, camera: Camera, model: str, folder: Path, once: bool) -> None:
        self._folder, self._earlier = folder, CameraStatus.read(folder)
        self._region = Region(camera.region) if camera.region else None
        path = Path(camera.source).expanduser()
        is_video = not is_stream(camera.source) and not path.is_dir()
        self._model = CurrentModel(model, camera.score, side_by_side=is_video)
        self._source: Source
        if is_stream(camera.source):
            self._source = Stream(camera.source)
        else:
            self._source = VideoFile(path) if is_video else DropFolder(path, folder, self._model.input_wh, once)

        table = camera.cargo_table and camera.cargo_table.expanduser()
        reader = CargoReader(table) if camera.cargo or table else None
        min_frames = camera.min_frames or (1 if self._source.has_photos else _VIDEO_MIN_FRAMES)
        self._passages = Passages(min_frames, self._source.has_photos, keeps_views=reader is not None)
        for own in (SNAPSHOTS_FOLDER, SAMPLES_FOLDER):
            mark_as_output(folder / own)
        self._outbox = Outbox(folder, camera.max_megabytes * 1e6)
        self._recorder = Recorder(device, name, self._outbox, reader, may_wait=not self._source.is_live)
        self._sampler = Sampler(folder / SAMPLES_FOLDER, camera.uploads_a_day) if camera.uploads_a_day else None
        self._eyesight = Eyesight(camera.max_silence_seconds or self._source.max_silence_seconds)
        self._blindness: str | None = None

        self._status = Chore("status", self._report, STATUS_SECONDS, STATUS_SECONDS)
        self._refresh = Chore("model", self._model.refresh, 1, _LONGEST_PAUSE_SECONDS)
        deliver = Webhook(camera, self._outbox).deliver if camera.webhook else lambda: None
        self._delivery = Chore("delivery", deliver, 0.25, _LONGEST_PAUSE_SECONDS)

    def run(self, stop: threading.Event) -> bool:
        """Until the source ends or `stop` is set. Returns False if it ended with some of it unread or undelivered."""
        started, done = time.monotonic(), threading.Event()
        status, _, courier = (chore.start(done) for chore in (self._status, self._refresh, self._delivery))
        try:
            self._watch(stop)
        finally:
            self._record(self._passages.flush())
            self._recorder.finish()
            done.set()
            last_round = threading.Thread(target=self._deliver_after, args=[courier], daemon=True)
            last_round.start()
            last_round.join(_PARTING_SECONDS if stop.is_set() else None)
            status.join()
            self._report(has_stopped=True)
            frames, seconds = self._eyesight.frames, time.monotonic() - started
            log.info(
                "%d frames in %.1f s, %d skipped; %d events; %d wait for a webhook in %s",
                *(frames, seconds, self._source.skipped, self._recorder.events, self._outbox.undelivered, self._folder),
            )
        return stop.is_set() or not (self._delivery.problem or self._source.problem or self._source.skipped)

    def _deliver_after(self, courier: threading.Thread) -> None:
        courier.join()
        self._delivery.run()

    def _watch(self, stop: threading.Event) -> None:
        last_frame = time.monotonic()
        for look in self._looks():
            if look:
                last_frame = time.monotonic()
                self._eyesight.see(look.shot)
                if self._sampler:
                    self._sampler.see(look)
                self._record(self._passages.see(self._region(look) if self._region else look))
            elif time.monotonic() - last_frame > _IDLE_SECONDS:
                self._record(self._passages.flush())
            if stop.is_set():
                return

    def _looks(self) -> Iterator[Look | None]:
        if isinstance(self._source, VideoFile):
            return (job.result() for _, job in run_ahead(self._model, self._source.shots(), VIDEO_WORKERS))
        return (self._model(shot) if shot else None for shot in self._source.shots())

    def _record(self, passages: list[Passage]) -> None:
        for passage in passages:
            self._recorder.record(passage)
        self._source.settle(self._passages.first_open_frame)

    def _report(self, has_stopped: bool = False) -> None:
        blindness = self._eyesight.blindness()
        if blindness != self._blindness:
            log.log(logging.ERROR if blindness else logging.INFO, "%s", blindness or "the camera sees again")
        self._blindness = blindness
        problem = "; ".join(
            filter(None, (blindness, self._source.problem, self._delivery.problem, self._refresh.problem))
        )
        is_blind = blindness or self._source.problem
        status = CameraStatus(
            health="stopped" if has_stopped else "blind" if is_blind else "problem" if problem else "ok",
            time=time.time(),
            last_frame=self._eyesight.last_time or self._earlier.last_frame,
            last_event=self._recorder.last_time or self._earlier.last_event,
            frames_per_second=0 if has_stopped else round(self._eyesight.frames_per_second(), 1),
            skipped_frames=self._source.skipped,
            undelivered=self._outbox.undelivered,
            dropped_events=self._outbox.dropped.events,
            dropped_snapshots=self._outbox.dropped.snapshots,
            problem=problem[:250] or None,
        )
        write_atomically(self._folder / STATUS_FILE, [status.encode()])

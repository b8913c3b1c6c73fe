"""From a passage to a stored and printed event."""

from __future__ import annotations

import json
import logging
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timezone

import numpy as np

from hmdnet.cargo.reader import CargoReader
from hmdnet.errors import describe
from hmdnet.roadside.event import Event, Marker
from hmdnet.roadside.outbox import Outbox
from hmdnet.roadside.passages import Passage
from hmdnet.roadside.tracks import Track

log = logging.getLogger(__name__)

_MOST_UNREAD = 16  # events that wait for their cargo to be read


@dataclass
class Recorder:
    """An event is stored before its cargo is read, so a crash in between costs only the cargo."""

    device: str | None
    camera: str
    outbox: Outbox
    reader: CargoReader | None
    may_wait: bool  # for the reader, which a live source cannot
    events: int = 0
    last_time: float | None = None
    _reading: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "cargo"))
    _places: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_MOST_UNREAD))

    def record(self, passage: Passage) -> None:
        event = self._event_of(passage)
        reader = self.reader if self.reader and self._places.acquire(blocking=self.may_wait) else None
        self.outbox.add(event, passage.look.shot.jpeg(), held=reader is not None)
        self.events, self.last_time = self.events + 1, event.time.timestamp()
        if reader:
            self._reading.submit(self._read, reader, event, passage.views)
            return
        if self.reader:
            log.warning("events come faster than cargo can be read, so that of %s is unread", event.id)
        _print(event)

    def finish(self) -> None:
        self._reading.shutdown()

    def _read(self, reader: CargoReader, event: Event, views: list[list[np.ndarray]]) -> None:
        try:
            event = event.with_cargo(list(map(reader, views)))
        except Exception as error:  # the event matters more than its cargo
            log.error("cannot read the cargo of %s: %s", event.id, describe(error))
        self._places.release()
        self.outbox.release(event)
        _print(event)

    def _event_of(self, passage: Passage) -> Event:
        shot, first = passage.look.shot, passage.tracks[0]
        markers = [_marker_of(track, shot.number) for track in passage.tracks]
        # Under one id, a run without cargo would replace a stored one with it, and a receiver would keep the first.
        reading = self.reader and self.reader.has_table
        identity = ascii((self.device, self.camera, first.identity, f"{first.first.place:.0f}", reading))
        return Event(
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, identity)),
            time=datetime.fromtimestamp(round(first.time, 3), timezone.utc),
            device=self.device,
            camera=self.camera,
            score=max(marker.score for marker in markers),
            markers=markers,
            cargo=[] if self.reader else None,
            model=passage.look.model,
            file=shot.file,
            frame=0 if shot.encoded else shot.number,
        ).summarised()


def _marker_of(track: Track, frame: int) -> Marker:
    xyxy = None
    if frame in track.spots:
        left, top, right, bottom = (round(edge, 1) for edge in track.spots[frame].xyxy)
        xyxy = left, top, right, bottom
    return Marker(label=track.clearest.label, score=round(track.score, 4), frames=track.sure_frames, xyxy=xyxy)


def _print(event: Event) -> None:
    sys.stdout.write(json.dumps(event.model_dump(mode="json")) + "\n")  # in one piece, as two threads print
    sys.stdout.flush()

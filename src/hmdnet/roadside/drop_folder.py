"""A folder into which a camera writes photos. It is only ever read."""

from __future__ import annotations

import hashlib
import logging
import os
import sqlite3
import time
from collections import deque
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Iterator, NamedTuple

from hmdnet.errors import HmdnetError, describe, printable
from hmdnet.roadside.source import Shot, Source
from hmdnet.runtime.pictures import decode, is_picture, list_files, read_header

log = logging.getLogger(__name__)

_PAUSE_SECONDS, _PAUSE_TO_SCAN = 0.25, 10  # so that listing a huge folder takes a tenth of a core at most
_PATIENCE_SECONDS = 30.0  # with a file that is not whole, and no longer grows


class _Photo(NamedTuple):
    time: float
    path: Path


class DropFolder(Source):
    """Each state of a file, by its name, size and time, is watched once, also across restarts."""

    has_photos = True
    max_silence_seconds = 3600.0

    def __init__(self, folder: Path, own_folder: Path, fit_wh: tuple[int, int], once: bool) -> None:
        self._folder, self._own_folder, self._fit_wh, self._once = folder.resolve(), own_folder.resolve(), fit_wh, once
        if self._own_folder in (self._folder, *self._folder.parents):
            raise HmdnetError(f"{folder}: lies in the folder for events, whose snapshots would be watched in turn")
        self._record = own_folder / "watched-1.sqlite"  # the number is its format's version
        self._watched = {stamp for (stamp,) in self._execute("SELECT stamp FROM watched")}
        self._unsettled: deque[tuple[int, str]] = deque()
        self._numbers = count()

    def shots(self) -> Iterator[Shot | None]:
        log.info("watching %s for photos; a video there is passed over", self._folder)
        noticed: dict[str, float] = {}
        while True:
            started = time.monotonic()
            photos = self._new_photos()
            next_scan = time.monotonic() + max(_PAUSE_SECONDS, _PAUSE_TO_SCAN * (time.monotonic() - started))
            noticed = {stamp: noticed.get(stamp, started) for stamp in photos}
            for stamp in sorted(photos, key=photos.__getitem__):
                # Only a file that is as it was in the last scan.
                if self._once or noticed[stamp] < started:
                    last_chance = self._once or started - noticed[stamp] > _PATIENCE_SECONDS
                    yield self._take(stamp, photos[stamp], last_chance)
            if self._once:
                return
            while (left := next_scan - time.monotonic()) > 0:
                time.sleep(min(left, _PAUSE_SECONDS))
                yield None

    def settle(self, before: float) -> None:
        stamps = []
        while self._unsettled and self._unsettled[0][0] < before:
            stamps.append(self._unsettled.popleft()[1])
        self._change("INSERT OR IGNORE INTO watched VALUES (?)", stamps)

    def _new_photos(self) -> dict[str, _Photo]:
        try:
            files, self.problem = list_files(self._folder, with_output=False), None
        except OSError as error:
            if describe(error) != self.problem:
                log.error("%s", describe(error))
            self.problem = describe(error)
            return {}
        photos, own = {}, f"{self._own_folder}{os.sep}"
        for file in files:
            if is_picture(file) and not str(file).startswith(own):
                with suppress(FileNotFoundError):
                    stat = file.stat()
                    photos[_stamp(file, stat)] = _Photo(stat.st_mtime, file)
        if photos:  # an empty folder may be a disk that is not mounted yet
            gone = self._watched - photos.keys()
            self._watched -= gone
            self._change("DELETE FROM watched WHERE stamp = ?", list(gone))
        return {stamp: photo for stamp, photo in photos.items() if stamp not in self._watched}

    def _take(self, stamp: str, photo: _Photo, last_chance: bool) -> Shot | None:
        name = printable(str(photo.path.relative_to(self._folder)))
        try:
            is_jpeg = read_header(photo.path, name).is_jpeg
            data = photo.path.read_bytes()
            if _stamp(photo.path, photo.path.stat()) != stamp:
                return None  # the next scan will find it as it is now
            # Some decoders fill in what is missing, so the mark that ends the last scan is looked for.
            if is_jpeg and not last_chance and b"\xff\xd9" not in data[data.rfind(b"\xff\xda") :]:
                return None
            picture = decode(data, name, self._fit_wh)
        except (HmdnetError, OSError) as error:
            if last_chance:
                log.error("skipped %s", describe(error))
                self.skipped += 1
                self._watched.add(stamp)
            return None
        self._watched.add(stamp)
        self._unsettled.append((number := next(self._numbers), stamp))
        return Shot(picture, number, photo.time, photo.time, stamp, name, data)

    def _change(self, statement: str, stamps: list[str]) -> None:
        try:
            if stamps:
                self._execute(statement, stamps)
        except HmdnetError as error:  # at worst, photos are watched again after a restart
            log.error("%s", error)

    def _execute(self, statement: str, stamps: list[str] | None = None) -> list[tuple[str]]:
        try:
            with closing(sqlite3.connect(self._record)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS watched (stamp TEXT PRIMARY KEY) WITHOUT ROWID")
                cursor = database.executemany(statement, zip(stamps)) if stamps else database.execute(statement)
                return cursor.fetchall()
        except sqlite3.Error as error:
            raise HmdnetError(f"{self._record}: {error}. Without it, all photos are watched again.") from None


def _stamp(file: Path, stat: os.stat_result) -> str:
    return hashlib.sha256(os.fsencode(f"{file} {stat.st_size} {stat.st_mtime_ns}")).hexdigest()[:32]

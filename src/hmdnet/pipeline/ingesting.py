"""What a workspace keeps from one ingest to the next: the split's record, and the decoded pictures."""

import shutil
from contextlib import suppress
from pathlib import Path

import cv2

from hmdnet.data.decoding import Cache
from hmdnet.data.settings import DataSettings
from hmdnet.data.shards import LISTING, PIXELS
from hmdnet.data.split_record import SplitRecord
from hmdnet.data.store import FORMAT_VERSION, STORE_INDEX
from hmdnet.pipeline import paths
from hmdnet.pipeline.fingerprints import fingerprint
from hmdnet.pipeline.git import git
from hmdnet.pipeline.params import Data
from hmdnet.runtime import letterbox


def data_settings(data: Data) -> DataSettings:
    return DataSettings(**dict(data))


def load_record(seed: int, root: Path = Path()) -> SplitRecord:
    return SplitRecord(seed, [root / paths.SPLIT_RECORD, _machines_record(seed)])


def save_record(record: SplitRecord) -> None:
    """It is no DVC output: one that persists turns off the run cache, and any other is deleted before the stage."""
    if record:
        record.save(_machines_record(record.seed))
        record.save(paths.SPLIT_RECORD)
        git("add", paths.SPLIT_RECORD, check=False)  # as DVC does with dvc.lock


def picture_cache() -> Cache:
    return Cache(paths.DECODED, f"{FORMAT_VERSION} {cv2.__version__} {fingerprint(Path(letterbox.__file__))}")


def keep_decoded_pictures() -> None:
    """Give the store's shards a second name, as DVC deletes the store before ingest could take them up again."""
    shards = {file.name for file in paths.STORE.glob("*") if file.suffix in (LISTING, PIXELS)}
    paths.DECODED.mkdir(parents=True, exist_ok=True)
    kept = {file.name for file in paths.DECODED.iterdir()}
    for name in shards - kept:
        with suppress(OSError):  # on a disk without hard links, ingest only takes longer
            (paths.DECODED / name).hardlink_to(paths.STORE / name)
    for name in kept - shards if (paths.STORE / STORE_INDEX).exists() else ():
        (paths.DECODED / name).unlink()


def empty_scratch() -> Path:
    """For unpacked zips. It is emptied first, as a killed stage cleans up nothing."""
    folder = paths.state_folder() / "scratch"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def _machines_record(seed: int) -> Path:
    """A copy that the workspace shares with the flows, whose own file is back at the last commit on every run."""
    return paths.state_folder() / f"splits-{seed}.jsonl"

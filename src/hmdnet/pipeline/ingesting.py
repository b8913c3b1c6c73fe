"""What a workspace keeps from one ingest to the next: the split's record, and the decoded pictures."""

import shutil
from pathlib import Path

import cv2

from hmdnet.data import decoding
from hmdnet.data.settings import DataSettings
from hmdnet.data.split_record import SplitRecord
from hmdnet.pipeline import paths
from hmdnet.pipeline.fingerprints import fingerprint
from hmdnet.pipeline.git import git
from hmdnet.pipeline.params import Data


def data_settings(data: Data) -> DataSettings:
    return DataSettings(**dict(data))


def load_record(seed: int, root: Path = Path()) -> SplitRecord:
    return SplitRecord(seed, [root / paths.SPLIT_RECORD, _machines_record()])


def save_record(record: SplitRecord) -> None:
    """It is no DVC output: one that persists turns off the run cache, and any other is deleted before the stage."""
    if record:
        record.save(_machines_record())
        record.save(paths.SPLIT_RECORD)
        git("add", paths.SPLIT_RECORD, check=False)  # as DVC does with dvc.lock


def picture_cache(size: int) -> Path:
    """Pictures that were decoded to another size, or by other code, are cleared."""
    folder = paths.state_folder() / "pictures" / f"{size}-{cv2.__version__}-{fingerprint(Path(decoding.__file__))[:12]}"
    for other in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(other)
    return folder


def empty_scratch() -> Path:
    """For unpacked zips. It is emptied first, as a killed stage cleans up nothing."""
    folder = paths.state_folder() / "scratch"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def _machines_record() -> Path:
    """A copy that the workspace shares with the flows, whose own file is back at the last commit on every run."""
    return paths.state_folder() / paths.SPLIT_RECORD.name

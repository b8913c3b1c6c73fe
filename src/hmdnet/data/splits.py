"""Making the splits that a dataset does not give."""

import hashlib
from dataclasses import replace
from pathlib import PurePosixPath

from hmdnet.data.dataset import Dataset, Sample, SplitName
from hmdnet.errors import HmdnetError

HELD_OUT_SHARE = 0.15  # for validation, and again for test


def complete_split(dataset: Dataset) -> Dataset:
    """Keep a given split. Carve validation from train where it is missing; split an undivided set three ways."""
    given = {sample.split for sample in dataset.samples}
    if "val" in given:
        return dataset

    def place(sample: Sample) -> SplitName:
        if sample.split == "test":
            return "test"
        lot = _lot(sample.name)
        if lot < HELD_OUT_SHARE:
            return "val"
        return "test" if "test" not in given and lot < 2 * HELD_OUT_SHARE else "train"

    made = "validation pictures were taken from train" if "test" in given else "train, val and test were drawn"
    return replace(
        dataset,
        samples=[replace(sample, split=place(sample)) for sample in dataset.samples],
        notes=[*dataset.notes, f"no validation split is given, so {made} by file name"],
    )


def require_trainable(dataset: Dataset) -> None:
    for name in ("train", "val"):
        samples = [sample for sample in dataset.samples if sample.split == name]
        if not any(len(sample.labels) for sample in samples):
            raise HmdnetError(
                f"{dataset.root}: cannot be trained on, as its {name} split has {len(samples)} usable pictures and "
                "no box. Add labelled pictures, or mend what `hmdnet check` lists as left out."
            )


def _lot(name: str) -> float:
    """A number in 0..1 from the name alone, so that adding pictures moves no old one."""
    # Roboflow names each augmented copy ORIGINAL.rf.HASH: they stay together.
    original = PurePosixPath(name).stem.partition(".rf.")[0]
    return int.from_bytes(hashlib.sha256(original.encode(errors="surrogateescape")).digest()[:4]) / 2**32

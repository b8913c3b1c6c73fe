"""Taking a dataset in: what `hmdnet check` and the ingest stage both do, once its labels are read."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from hmdnet.data.dataset import SPLITS, Dataset, Sample, SplitName
from hmdnet.data.decoding import Cache, Decoded, decode_dataset
from hmdnet.data.duplicates import find_links
from hmdnet.data.looks import Looks
from hmdnet.data.settings import DataSettings
from hmdnet.data.split_record import Entry, SplitRecord
from hmdnet.data.splits import Splitter
from hmdnet.errors import HmdnetError

SIZE_STEP = 32  # the networks' coarsest stride


@dataclass(frozen=True)
class Intake:
    dataset: Dataset  # whose samples are those in use, each with its split
    settings: DataSettings
    decoded: Decoded  # every whole picture
    rows: list[int]  # each sample's index in `decoded`
    leaks: list[tuple[Sample, Sample]]  # a held-out picture, and its near-duplicate in an earlier split

    def obstacle(self) -> str | None:
        """Why this cannot be trained on, if anything."""
        dataset, lost = self.dataset, len(self.dataset.findings.unusable)
        if (share := lost / (lost + len(self.decoded.samples))) > self.settings.max_unusable:
            return (
                f"{dataset.source}: cannot be trained on, as {lost} files ({share:.0%}) are unusable, and "
                f"data.max_unusable allows {self.settings.max_unusable:.0%}. Mend or remove them, or raise that."
            )
        for name in SPLITS[:2]:
            samples = [sample for sample in dataset.samples if sample.split == name]
            if not any(sample.labels.counted for sample in samples):
                return (
                    f"{dataset.source}: cannot be trained on, as its {name} split has {len(samples)} usable pictures "
                    "and no box. Add labelled pictures that are unlike the others, or mend what was left out."
                )
        return None


def take_in(dataset: Dataset, settings: DataSettings, record: SplitRecord, cache: Cache) -> Intake:
    """Decode the pictures and split them. The record gains the new ones."""
    if not dataset.samples:
        raise HmdnetError(f"{dataset.source}: has no usable picture. " + "".join(dataset.findings.unusable[:1]))
    decoded = decode_dataset(dataset, fit_input(dataset.samples, settings.size), cache)
    samples = decoded.samples
    looks = Looks.of(map(decoded.thumbnail, range(len(samples))), len(samples))
    splitter = Splitter(samples, find_links(decoded, looks), _group_keys(dataset, samples, settings.group_by))
    sketches = list(map(looks.sketch, range(len(samples))))
    known = _known_sides(dataset, decoded, sketches, record)
    splitter.draw(known, [f"{settings.split_seed} {digest}" for digest in decoded.hashes])
    drawn = {index for index, sample in enumerate(samples) if sample.split is None}
    if drawn or not dataset.synthetic:
        for index, side in sorted(splitter.sides.items()):
            record.add(Entry(side, decoded.hashes[index], f"{sketches[index]:016x}", samples[index].name))

    _explain(dataset, samples, splitter, len(drawn), len(drawn & known.keys()))
    placed = {index: replace(samples[index], splits=(splitter.sides[index],)) for index in sorted(splitter.sides)}
    leaks = [(placed[held_out], placed[other]) for held_out, other in splitter.leaks()]
    return Intake(replace(dataset, samples=list(placed.values())), settings, decoded, list(placed), leaks)


def fit_input(samples: list[Sample], size: int | tuple[int, int]) -> tuple[int, int]:
    """The given width and height, or the smallest input with the given long side that the median picture fills."""
    if isinstance(size, tuple):
        return size
    long_side, aspect = size, float(np.median([sample.size_wh[0] / sample.size_wh[1] for sample in samples]))
    short_side = SIZE_STEP * max(1, math.ceil(round(long_side / max(aspect, 1 / aspect)) / SIZE_STEP))
    return (long_side, short_side) if aspect >= 1 else (short_side, long_side)


def _known_sides(dataset: Dataset, decoded: Decoded, sketches: list[int], record: SplitRecord) -> dict[int, SplitName]:
    known, seen = {}, set()
    for index, (sample, digest) in enumerate(zip(decoded.samples, decoded.hashes, strict=True)):
        earlier = record.find(digest, sketches[index], sample.name)
        if earlier and sample.is_stated and earlier not in sample.splits:
            if digest not in seen:  # or it is a second copy, and so a leak
                dataset.findings.repairs.append(
                    f"{sample.file}: was in {earlier}, but the dataset's own split moves it"
                )
                record.forget(digest)
            earlier = None
        if side := earlier or sample.split:
            known[index] = side
        seen.add(digest)
    return known


def _group_keys(dataset: Dataset, samples: list[Sample], pattern: str | None) -> list[tuple[str, ...] | None]:
    if pattern is None:
        return [None] * len(samples)
    matches = (re.search(pattern, sample.name) for sample in samples)
    keys = [(match.groups() or (match[0],)) if match else None for match in matches]
    groups = Counter(filter(None, keys))
    if samples and not groups:
        raise HmdnetError(f"the pattern to group by, {pattern}, is in no picture's name, such as {samples[0].name}")
    others = f"; {len(keys) - groups.total()} pictures are in none" if groups.total() < len(keys) else ""
    dataset.findings.notes.append(f"the pattern {pattern} makes {len(groups)} groups{others}")
    return keys


def _explain(dataset: Dataset, samples: list[Sample], splitter: Splitter, drawn: int, recorded: int) -> None:
    findings = dataset.findings
    if drawn:
        carved = all("test" not in sample.splits for sample in samples if sample.split is None)
        made = "validation pictures were taken from train" if carved else f"{drawn} pictures were dealt to the splits"
        kept = f"; {recorded} stay where they were" if recorded else ""
        findings.notes.append(f"no validation split is given, so {made}, with near-duplicates kept together{kept}")
    if not any(side == "test" and samples[index].labels.counted for index, side in splitter.sides.items()):
        findings.notes.append(
            "there is no test split with boxes, so only validation figures will be reported, which flatter"
        )
    findings.left_out += [
        f"{samples[index].file}: belongs with pictures in both {' and '.join(sides)}"
        for index, sides in sorted(splitter.bridges.items())
    ]

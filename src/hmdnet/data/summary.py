"""The report on a dataset: what it holds, and everything that was not taken as it was found."""

import math
from collections import Counter
from typing import Any

import numpy as np

from hmdnet.data.dataset import SPLITS, Sample
from hmdnet.data.intake import SIZE_STEP, Intake
from hmdnet.errors import printable
from hmdnet.runtime.coco import to_coco
from hmdnet.runtime.letterbox import Placement
from hmdnet.tables import render_table

_FINDABLE = 8  # pixels: the networks' finest stride
_SIZES = {"under 8": _FINDABLE, "8 to 16": 16, "16 to 32": 32, "32 to 96": 96, "96 and up": math.inf}
_MANY = 0.1
_LARGEST_INPUT = 2048


def summarise(intake: Intake, most_lines: int | None = None) -> str:
    """Each list is cut after `most_lines`."""
    dataset, findings = intake.dataset, intake.dataset.findings
    boxes = sum(len(sample.labels) for sample in dataset.samples)
    kind = "synthetic pictures" if dataset.synthetic else "pictures"
    leaks = [f"{one.name} ({one.split}) goes with {other.name} ({other.split})" for one, other in intake.leaks]
    lists = {
        "Notes": [*findings.notes, *_leak_warnings(intake)],
        "Unusable files": findings.unusable,
        "Left out": findings.left_out,
        "Repairs": findings.repairs,
        "Leaks": leaks,
    }
    lines = [
        printable(f"{dataset.source}: {len(dataset.samples)} {kind} and {boxes} boxes, in {dataset.format} format"),
        "",
        _counts(intake),
        *_box_sizes(intake),
    ]
    for title, entries in lists.items():
        shown = entries if title == "Notes" else entries[:most_lines]
        lines += [
            f"{title}: {len(entries) or 'none'}",
            *(f"  {printable(findings.as_users_know(entry))}" for entry in shown),
        ]
        lines += [f"  and {len(entries) - len(shown)} more"] * (len(shown) < len(entries))
    return "\n".join(lines)


def _counts(intake: Intake) -> str:
    classes = intake.dataset.classes

    def column(samples: list[Sample]) -> list[int]:
        found = Counter(one for sample in samples for one in sample.labels.class_ids[~sample.labels.crowd].tolist())
        empty = sum(not len(sample.labels) for sample in samples)
        ignored = sum(len(sample.labels) for sample in samples) - found.total()
        return [len(samples), empty, found.total(), *(found[class_id] for class_id in range(len(classes))), ignored]

    columns = [column([sample for sample in intake.dataset.samples if sample.split == name]) for name in SPLITS]
    rows = [
        "pictures",
        "  without a box",
        "boxes to find",
        *(f"  {printable(name)}" for name in classes),
        "boxes to ignore",
    ]
    return render_table(["", *SPLITS], zip(rows, *columns, strict=True))


def _box_sizes(intake: Intake) -> list[str]:
    input_wh, size = intake.decoded.input_wh, max(intake.decoded.input_wh)
    samples = [sample for sample in intake.dataset.samples if sample.labels.counted]
    if not samples:
        return ["There is no box to find."]
    scales = [Placement(sample.size_wh, input_wh).fitted_wh[0] / sample.size_wh[0] for sample in samples]
    xyxy = np.concatenate([sample.labels.xyxy[~sample.labels.crowd] for sample in samples])
    original = np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1))
    sides = original * np.repeat(scales, [sample.labels.counted for sample in samples])
    counts = np.histogram(sides, [0, *_SIZES.values()])[0]
    lines = [
        "Box sizes at the training resolution, {}x{}, as the side of a square of equal area:".format(*input_wh),
        render_table(["pixels", *_SIZES, "median"], [["boxes", *counts, f"{np.median(sides):.0f} px"]]),
    ]
    if counts[0] > _MANY * len(sides):
        needed = SIZE_STEP * math.ceil(size * _FINDABLE / np.quantile(sides, _MANY, method="lower") / SIZE_STEP)
        if np.quantile(original, _MANY) < _FINDABLE:
            advice = "Many are that small in the pictures themselves: mark them as difficult, or use a longer lens."
        elif needed > _LARGEST_INPUT:
            advice = "No data.size is enough for nine in ten: crop the pictures to the road."
        else:
            advice = f"With data.size {needed}, nine in ten would be large enough."
        lines.append(f"{counts[0] / len(sides):.0%} of the boxes are under {_FINDABLE} px, too small to find. {advice}")
    return lines


def _leak_warnings(intake: Intake) -> list[str]:
    sizes = Counter(sample.split for sample in intake.dataset.samples)
    leaks = Counter((one.split, other.split) for one, other in intake.leaks)
    return [
        f"the split leaks: {count} of {sizes[held_out]} {held_out} pictures go with a picture in {earlier}, "
        f"so {held_out} figures will be too good"
        for (held_out, earlier), count in leaks.items()
    ]


def as_coco(samples: list[Sample], classes: tuple[str, ...]) -> dict[str, Any]:
    coco = to_coco([sample.labels for sample in samples], classes)
    for image, sample in zip(coco["images"], samples, strict=True):
        image.update(file_name=sample.name, width=sample.size_wh[0], height=sample.size_wh[1])
    return coco

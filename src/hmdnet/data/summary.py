"""What a dataset holds, for people and as COCO."""

from collections import Counter
from typing import Any

from hmdnet.data.dataset import SPLITS, Dataset, Sample
from hmdnet.runtime.coco import to_coco
from hmdnet.tables import render_table


def summarise(dataset: Dataset, most_notes: int | None = None) -> str:
    boxes = sum(len(sample.labels) for sample in dataset.samples)
    kind = "synthetic pictures" if dataset.synthetic else "pictures"
    splits = {name or "all": [sample for sample in dataset.samples if sample.split == name] for name in (*SPLITS, None)}
    columns = {name: _counts(samples, dataset.classes) for name, samples in splits.items() if samples}
    rows = ["pictures", "  without a box", "boxes", *(f"  {name}" for name in dataset.classes)]
    notes = dataset.notes[:most_notes]
    lines = [
        f"{dataset.root}: {len(dataset.samples)} {kind} and {boxes} boxes, in {dataset.format.upper()} format\n",
        render_table(["", *columns], zip(rows, *columns.values(), strict=True)),
        f"Repairs and notes: {len(dataset.notes) or 'none'}",
        *(f"  {note}" for note in notes),
    ]
    if len(notes) < len(dataset.notes):
        lines.append(f"  `hmdnet check {dataset.root}` lists the other {len(dataset.notes) - len(notes)}.")
    return "\n".join(lines)


def _counts(samples: list[Sample], classes: tuple[str, ...]) -> list[int]:
    by_class = Counter(class_id for sample in samples for class_id in sample.labels.class_ids.tolist())
    empty = sum(not len(sample.labels) for sample in samples)
    return [len(samples), empty, by_class.total(), *(by_class[class_id] for class_id in range(len(classes)))]


def as_coco(dataset: Dataset) -> dict[str, Any]:
    coco = to_coco([sample.labels for sample in dataset.samples], dataset.classes)
    for image, sample in zip(coco["images"], dataset.samples, strict=True):
        image.update(file_name=sample.name, width=sample.size_wh[0], height=sample.size_wh[1])
    return coco

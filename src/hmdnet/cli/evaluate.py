"""`hmdnet evaluate`."""

import sys
from dataclasses import replace
from pathlib import Path

from hmdnet.data.dataset import Dataset
from hmdnet.data.reader import Format, read_dataset
from hmdnet.data.scoring import score_dataset
from hmdnet.data.splits import complete_split
from hmdnet.errors import HmdnetError
from hmdnet.runtime.accuracy import Accuracy
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.manifest import Manifest
from hmdnet.runtime.runnable import Runnable
from hmdnet.tables import render_table


def run(root: Path, model: str, split: str | None, label_format: Format) -> None:
    runnable = Runnable.load(model)
    detector = Detector.of(runnable)
    dataset = _match_classes(read_dataset(root, label_format), runnable.bundle.manifest)
    given = {sample.split for sample in dataset.samples}
    split = split or next((name for name in ("test", "val") if name in given), "all")
    if split != "all":
        dataset = complete_split(dataset)
        dataset = replace(dataset, samples=[sample for sample in dataset.samples if sample.split == split])
        if not dataset.samples:
            raise HmdnetError(f"{root}: has no {split} pictures")

    accuracy = score_dataset(detector, dataset)
    for note in dataset.notes:
        print(f"note: {note}", file=sys.stderr)
    low, high = accuracy.ap50_interval()
    print(f"{root}: {accuracy.picture_count} {'synthetic ' if dataset.synthetic else ''}pictures ({split})\n")
    print(_table(accuracy, detector))
    print(f"AP50 has a 95% interval of {low:.1f} to {high:.1f}.")
    print(f"Precision and recall are at IoU 0.5 and the model's score threshold, {detector.score_threshold:.2f}.")
    if split == "all":
        print("If the model was trained on this dataset, `--split test` scores only the pictures that ingest held out.")


def _match_classes(dataset: Dataset, manifest: Manifest) -> Dataset:
    if manifest.merged_classes or len(manifest.classes) == len(dataset.classes) == 1:
        return dataset.as_one_class(manifest.classes[0])
    if unknown := [name for name in dataset.classes if name not in manifest.classes]:
        dataset.notes.append(f"the model does not know {', '.join(unknown)}; those boxes are left out")
    return dataset.with_classes(manifest.classes)


def _table(accuracy: Accuracy, detector: Detector) -> str:
    def row(name: str, boxes: int, ap50: float, ap50_95: float, class_id: int | None) -> list[object]:
        figures = (ap50, ap50_95, *accuracy.precision_recall(detector.score_threshold, class_id))
        return [name, boxes, *(f"{figure:.1f}" for figure in figures)]

    by_class = zip(
        detector.classes, accuracy.boxes_by_class, accuracy.ap50_by_class, accuracy.ap50_95_by_class, strict=True
    )
    rows = [row(*figures, class_id) for class_id, figures in enumerate(by_class) if class_id in accuracy.present]
    if len(detector.classes) > 1:
        rows.append(row("all", accuracy.boxes_by_class.sum(), accuracy.ap50, accuracy.ap50_95, None))
    return render_table(("class", "boxes", "AP50", "AP50-95", "precision", "recall"), rows)

"""`hmdnet evaluate`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from hmdnet.cli.dataset_options import settings_for
from hmdnet.data.dataset import Dataset
from hmdnet.data.decoding import Cache
from hmdnet.data.intake import take_in
from hmdnet.data.scoring import score_dataset
from hmdnet.data.sources import open_dataset
from hmdnet.errors import HmdnetError, printable
from hmdnet.runtime.accuracy import Accuracy
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.manifest import Manifest
from hmdnet.runtime.runnable import Runnable
from hmdnet.tables import render_table


def run(source: Path, model: str, split: str | None, **options: Any) -> None:
    runnable = Runnable.load(model)
    detector = Detector.of(runnable)
    settings, record = settings_for(source, **options)
    with open_dataset(settings) as whole, tempfile.TemporaryDirectory(prefix="hmdnet-") as scratch:
        dataset = whole
        known = {name for sample in dataset.samples if sample.split or record for name in sample.splits}
        split = split or next((name for name in ("test", "val") if name in known), "all")
        if split != "all":
            if record or any(split in sample.splits and sample.split is None for sample in dataset.samples):
                dataset = take_in(dataset, settings, record, Cache(Path(scratch), keeps_pixels=False)).dataset
            dataset = replace(dataset, samples=[sample for sample in dataset.samples if sample.split == split])
            if not dataset.samples:
                raise HmdnetError(f"{source}: has no {split} pictures")
        accuracy = score_dataset(detector, _match_classes(dataset, runnable.bundle.manifest))

    findings = dataset.findings
    for note in (*findings.notes, *findings.unusable, *findings.left_out, *findings.repairs):
        print(f"note: {printable(findings.as_users_know(note))}", file=sys.stderr)
    low, high = accuracy.ap50_interval()
    print(f"{source}: {accuracy.picture_count} {'synthetic ' if dataset.synthetic else ''}pictures ({split})\n")
    print(_table(accuracy, detector))
    print(f"AP50 has a 95% interval of {low:.1f} to {high:.1f}.")
    print(f"Precision and recall are at IoU 0.5 and the model's score threshold, {detector.score_threshold:.2f}.")
    if split == "all":
        print("If the model was trained on this dataset, evaluate it in that workspace, which knows what was held out.")


def _match_classes(dataset: Dataset, manifest: Manifest) -> Dataset:
    if manifest.merged_classes or len(manifest.classes) == len(dataset.classes) == 1:
        return dataset.as_one_class(manifest.classes[0])
    if unknown := [name for name in dataset.classes if name not in manifest.classes]:
        dataset.findings.notes.append(f"the model does not know {', '.join(unknown)}; those boxes are left out")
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

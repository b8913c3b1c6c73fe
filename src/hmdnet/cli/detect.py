"""`hmdnet detect`."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np

from hmdnet.cargo.reader import CargoReader
from hmdnet.errors import HmdnetError, print_error
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.draft_labels import save_draft
from hmdnet.runtime.drawing import draw, save_new
from hmdnet.runtime.frames import is_video, media_files
from hmdnet.runtime.pictures import crop, read_picture, to_jpeg
from hmdnet.runtime.runnable import Runnable
from hmdnet.runtime.scanning import Sighting, scan


def run(
    sources: list[Path],
    model: str,
    score: float | None,
    draw_folder: Path | None,
    labels_folder: Path | None,
    cargo: bool,
    cargo_table: Path | None,
) -> int:
    """Returns the exit status: 1 if any file could not be read. The others are still done."""
    outputs = [folder for folder in (draw_folder, labels_folder) if folder]
    for folder in filter(Path.is_file, outputs):
        raise HmdnetError(f"{folder}: is a file, but --draw and --labels take a folder")
    if len({folder.resolve() for folder in outputs}) < len(outputs):
        raise HmdnetError("--draw and --labels need a folder each, or the drawings would end up in the dataset")
    reader = CargoReader(cargo_table) if cargo or cargo_table else None
    runnable = Runnable.load(model)
    detector = Detector.of(runnable)
    if runnable.bundle.manifest.synthetic:
        print("note: this model was trained on synthetic pictures, and is not for real roads", file=sys.stderr)

    status, files, kept = 0, [], 0
    subfolders: dict[Path, Path] = {}
    for source in sources:
        try:
            own = media_files(source, without=outputs)
            files += own
            subfolders.update({file: file.parent.relative_to(source) for file in own if file != source})
        except (HmdnetError, OSError) as error:
            print_error(error)
            status = 1
    for sighting in scan(detector, files, score):
        try:
            if isinstance(sighting, HmdnetError):
                raise sighting
            file, frame, found = sighting
            boxes = found.to_json()
            pixels = _full_pixels(sighting) if draw_folder or (reader and boxes) else frame.picture.pixels
            if reader:
                for box in boxes:
                    load = reader(crop(pixels, box["xyxy"]))
                    box["cargo"] = load and load.model_dump()
            print(json.dumps({"source": str(file), "frame": frame.number, "detections": boxes}), flush=True)
            stem = f"{file.stem}-{frame.number:06}" if is_video(file) else file.stem
            if draw_folder:
                save_new(draw(pixels, found), draw_folder, stem)
            if labels_folder:
                suffix, data = (
                    (".jpg", to_jpeg(frame.picture.pixels)) if is_video(file) else (file.suffix, file.read_bytes())
                )
                copy = labels_folder / subfolders.get(file, "") / f"{stem}{suffix}"
                kept += not save_draft(copy, data, frame.picture.source_wh, found)
        except HmdnetError as error:
            print_error(error)
            status = 1
    if kept:
        print(f"note: {kept} pictures had labels in {labels_folder} already, which were kept", file=sys.stderr)
    return status


def _full_pixels(sighting: Sighting) -> np.ndarray:
    """A large JPEG was decoded at reduced scale."""
    return (sighting.frame.picture if is_video(sighting.file) else read_picture(sighting.file)).pixels

"""`hmdnet detect`."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from hmdnet.errors import HmdnetError, print_error
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.draft_labels import save_draft
from hmdnet.runtime.drawing import draw, save_new
from hmdnet.runtime.frames import is_video, media_files
from hmdnet.runtime.pictures import read_picture
from hmdnet.runtime.runnable import Runnable
from hmdnet.runtime.scanning import scan


def run(
    sources: list[Path], model: str, score: float | None, draw_folder: Path | None, labels_folder: Path | None
) -> int:
    """Returns the exit status: 1 if any file could not be read. The others are still done."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # quiet: a damaged video gets our own message
    outputs = [folder for folder in (draw_folder, labels_folder) if folder]
    for folder in filter(Path.is_file, outputs):
        raise HmdnetError(f"{folder}: is a file, but --draw and --labels take a folder")
    if len({folder.resolve() for folder in outputs}) < len(outputs):
        raise HmdnetError("--draw and --labels need a folder each, or the drawings would end up in the dataset")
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
            print(json.dumps({"source": str(file), "frame": frame.number, "detections": found.to_json()}), flush=True)
            if draw_folder and is_video(file):
                save_new(draw(frame.picture.pixels, found), draw_folder, f"{file.stem}-{frame.number:06}")
            elif draw_folder:
                save_new(draw(read_picture(file).pixels, found), draw_folder, file.stem)
            if labels_folder:
                kept += not save_draft(file, frame, found, labels_folder / subfolders.get(file, ""))
        except HmdnetError as error:
            print_error(error)
            status = 1
    if kept:
        print(f"note: {kept} pictures had labels in {labels_folder} already, which were kept", file=sys.stderr)
    return status

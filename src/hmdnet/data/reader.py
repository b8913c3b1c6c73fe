"""Reading a labelled folder, in any format we know."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from hmdnet.data import voc, yolo
from hmdnet.data.dataset import Box, Dataset, Sample
from hmdnet.data.given_split import given_split, is_split_list
from hmdnet.data.pairing import pair_labels
from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.pictures import Header, is_picture, list_files, read_header

Format = Literal["auto", "yolo", "voc"]
_SUFFIXES: dict[Format, str] = {"yolo": ".txt", "voc": ".xml"}
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")  # VOC's, whose files are labels and not pictures
_UNREADABLE = (".heic", ".heif", ".avif", ".gif", ".dng")


def read_dataset(root: Path, label_format: Format = "auto") -> Dataset:
    """Read every label and every picture's header. No pixel is decoded and no file is changed."""
    if not root.is_dir():
        raise HmdnetError(
            f"{root}: {'not a folder. Give the top folder of the dataset.' if root.exists() else 'no such folder'}"
        )
    files = list_files(root)
    pictures = [file for file in files if is_picture(file) and file.parent.name not in _MASK_FOLDERS]
    if not pictures:
        raise HmdnetError(f"{root}: holds no pictures")
    if label_format == "auto":
        label_format = _recognise(root, files, pictures)
    label_files = [file for file in files if file.suffix.lower() == _SUFFIXES[label_format]]
    pairs = pair_labels(pictures, label_files)
    if not pairs:
        raise HmdnetError(f"{root}: no picture has a {_SUFFIXES[label_format]} label file of the same name")

    paired = set(pairs.values())
    notes = [f"{file}: has no picture; left out" for file in label_files if file not in paired and _is_label(file)]
    notes += [f"{file}: convert it to JPEG or PNG; left out" for file in files if file.suffix.lower() in _UNREADABLE]
    config = yolo.find_config(files) if label_format == "yolo" else None
    yolo_reader = yolo.YoloReader.of(root, files, config) if label_format == "yolo" else None
    read_boxes = yolo_reader.read_boxes if yolo_reader else partial(voc.read_boxes, notes=notes)
    split = given_split(root, [file for file in files if file not in paired], pictures, config, notes)

    read: list[tuple[Path, Header, list[Box]]] = []
    for picture in pictures:
        if split and picture not in split:
            notes.append(f"{picture}: in none of the dataset's splits; left out")
            continue
        try:
            header = read_header(picture, str(picture))
        except HmdnetError as error:
            notes.append(f"{error}; left out")
            continue
        if picture not in pairs:
            notes.append(f"{picture}: has no label file; taken as a picture without markers")
        boxes = read_boxes(pairs[picture], header) if picture in pairs else []
        read.append((picture, header, _repair(boxes, header.upright_wh, notes)))

    if yolo_reader and (polygons := yolo_reader.polygons):
        notes.append(f"{len(polygons)} lines have more than a box's numbers, such as {polygons[0]}; read as polygons")
    names = yolo_reader.classes.values() if yolo_reader else sorted({box.label for *_, boxes in read for box in boxes})
    classes = tuple(dict.fromkeys(names))
    samples = [
        Sample(
            picture.relative_to(root).as_posix(),
            header.upright_wh,
            Labels.of([box.xyxy for box in boxes], [classes.index(box.label) for box in boxes]),
            split.get(picture),
        )
        for picture, header, boxes in read
    ]
    return Dataset(root, label_format, classes, samples, notes)


def _recognise(root: Path, files: list[Path], pictures: list[Path]) -> Format:
    stems = {picture.stem.casefold() for picture in pictures}
    suffixes = {file.suffix.lower() for file in files if file.stem.casefold() in stems}
    formats = [name for name, suffix in _SUFFIXES.items() if suffix in suffixes]
    if not formats:
        raise HmdnetError(
            f"{root}: found no labels. Give a folder that holds both the pictures and, "
            "for each, a file of the same name: .txt (YOLO) or .xml (VOC)."
        )
    if len(formats) > 1:
        raise HmdnetError(
            f"{root}: holds both YOLO and VOC labels. Pick one: `--format yolo` or `voc` on the command line, "
            "`data.format` in params.yaml."
        )
    return formats[0]


def _is_label(file: Path) -> bool:
    return not is_split_list(file) and not file.name.lower().startswith(("readme", "license", "classes."))


def _repair(boxes: list[Box], size_wh: tuple[int, int], notes: list[str]) -> list[Box]:
    """Order each box's corners, cut it to the picture, and drop it if nothing is left or it repeats another."""
    repaired: dict[tuple[object, ...], Box] = {}
    for box in boxes:
        given = np.reshape(box.xyxy, (2, 2))
        corners = np.sort(given, axis=0).clip(0, size_wh)
        xyxy = tuple(corners.ravel().tolist())
        if (corners[1] <= corners[0]).any():
            notes.append(f"{box.place}: the box has no area inside the picture; left out")
        elif (box.label, xyxy) in repaired:
            notes.append(f"{box.place}: the box repeats an earlier one; left out")
        else:
            if (given[1] < given[0]).any():
                notes.append(f"{box.place}: the box's corners are swapped; put in order")
            elif np.abs(corners - given).max() > 1:  # up to a pixel is rounding
                notes.append(f"{box.place}: the box runs off the picture; cut to its edge")
            repaired[box.label, xyxy] = box._replace(xyxy=xyxy)
    return list(repaired.values())

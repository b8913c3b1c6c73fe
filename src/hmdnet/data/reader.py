"""Reading a labelled folder, in any format we know."""

from collections import Counter
from pathlib import Path
from typing import Literal

from hmdnet.data.dataset import SYNTHETIC_MARK, Box, Dataset, Findings, Sample
from hmdnet.data.formats import coco, voc, yolo
from hmdnet.data.formats.labelling import PICK_LABELS, Labelling
from hmdnet.data.formats.pairing import bare_name
from hmdnet.data.given_split import allowed_splits
from hmdnet.data.repairs import repair_boxes
from hmdnet.data.written_paths import folded
from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import Labels
from hmdnet.runtime.pictures import Header, is_picture, list_files, read_header

Format = Literal["auto", "yolo", "voc", "coco"]
_SUFFIXES: dict[Format, str] = {"yolo": ".txt", "voc": ".xml"}
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")  # VOC's, whose files are labels and not pictures
_UNREADABLE = (".heic", ".heif", ".avif", ".gif", ".dng")
_MOST_FAULTS = 10


def read_dataset(
    root: Path, label_format: Format = "auto", labels: tuple[Path, ...] = (), findings: Findings | None = None
) -> Dataset:
    """Read every label and every picture's header. No pixel is decoded and no file is changed.

    `labels` names files or folders inside the root, and puts all label files elsewhere out of sight.
    """
    findings = findings or Findings()
    files = list_files(root)
    pictures = [file for file in files if is_picture(file) and file.parent.name not in _MASK_FOLDERS]
    if not pictures and any(file.suffix.lower() == ".zip" for file in files):
        raise HmdnetError(f"{root}: holds no pictures, but zips. Give one of those, or list them in `data.merge`.")
    if not pictures:
        raise HmdnetError(
            f"{root}: holds no pictures. Give the top folder, which has both the pictures and the labels."
        )
    findings.unusable += [f"{file}: convert it to JPEG or PNG" for file in files if file.suffix.lower() in _UNREADABLE]
    files = _in_sight([file for file in files if not is_picture(file)], root, labels)
    if label_format == "auto":
        label_format = _recognise(root, files, pictures)
    labelling = _open(label_format, root, files, pictures, findings)
    if not labelling.pictures:
        cause = f" For example, {findings.unusable[-1]}." if findings.unusable else ""
        raise HmdnetError(f"{root}: no picture has {label_format.upper()} labels.{cause}")
    allowed = allowed_splits(root, files, pictures, labelling.splits, findings)

    read: list[tuple[Path, Header, list[Box]]] = []
    faults = []
    other_format = {(file.parent, bare_name(file)): file for file in files if file.suffix.lower() in _SUFFIXES.values()}
    for picture in pictures:
        if labelling.lists_every_picture and picture not in labelling.pictures:
            findings.left_out.append(f"{picture}: no label file lists it")
        elif picture not in labelling.pictures and (other := other_format.get((picture.parent, bare_name(picture)))):
            findings.left_out.append(f"{picture}: its labels, {other.name}, are not {label_format.upper()}")
        elif picture not in allowed:
            findings.left_out.append(f"{picture}: in none of the dataset's splits")
        elif header := _header(picture, findings):
            try:
                read.append((picture, header, _boxes(picture, header, labelling, findings)))
            except HmdnetError as error:
                faults.append(str(error))
    if faults:
        more = [f"and {len(faults) - _MOST_FAULTS} more label files have faults"] * (len(faults) > _MOST_FAULTS)
        raise HmdnetError("\n".join(faults[:_MOST_FAULTS] + more))

    if turned := sum(header.orientation > 1 for _, header, _ in read):
        findings.notes.append(f"{turned} pictures were turned upright by their EXIF tag")
    classes, ids = _number_classes(labelling.classes, Counter(box.label for *_, own in read for box in own), findings)
    samples = [
        Sample(
            "/".join(picture.parts[len(root.parts) :]),
            str(picture),
            header.upright_wh,
            Labels.of([box.xyxy for box in boxes], [ids[box.label] for box in boxes], [box.ignored for box in boxes]),
            *allowed[picture],
        )
        for picture, header, boxes in read
    ]
    synthetic = any(file.name == SYNTHETIC_MARK for file in files)
    return Dataset(root, label_format.upper(), classes, samples, findings, synthetic)


def read_backgrounds(root: Path, findings: Findings) -> Dataset:
    """Pictures that hold no marker. Labels beside them are of other things, and are not read."""
    pictures = list(filter(is_picture, list_files(root)))
    if not pictures:
        raise HmdnetError(f"{root}: is in data.backgrounds, but holds no pictures")
    allowed = allowed_splits(root, [], pictures, {}, findings)
    samples = [
        Sample(picture.relative_to(root).as_posix(), str(picture), header.upright_wh, Labels.of(), *allowed[picture])
        for picture in pictures
        if (header := _header(picture, findings))
    ]
    findings.notes.append(f"{len(samples)} pictures in {root} were taken as backgrounds, without markers")
    return Dataset(root, "", (), samples, findings)


def _in_sight(files: list[Path], root: Path, labels: tuple[Path, ...]) -> list[Path]:
    """Class names and splits stay in sight, as they serve any set of labels, unless the chosen set has its own."""
    if not labels:
        return files
    chosen = []
    for path in labels:
        if not (own := [file for file in files if file.is_relative_to(root / path)]):
            raise HmdnetError(f"{root}: has no labels at {path}. Give their path inside the dataset.")
        chosen += own
    shared = {"data.yaml", "classes.txt", "obj.data", "obj.names", SYNTHETIC_MARK} - {file.name for file in chosen}
    return sorted({*chosen, *(file for file in files if file.name in shared or "ImageSets" in file.parts)})


def _recognise(root: Path, files: list[Path], pictures: list[Path]) -> Format:
    names = set(map(bare_name, pictures))
    suffixes = {file.suffix.lower() for file in files if bare_name(file) in names}
    formats: list[Format] = [name for name, suffix in _SUFFIXES.items() if suffix in suffixes]
    if any(map(coco.is_coco, files)):
        formats.append("coco")
    if not formats:
        raise HmdnetError(
            f"{root}: found no labels. Give a folder that holds the pictures and either a COCO .json, or for each "
            "picture a file of the same name: .txt (YOLO) or .xml (VOC). Export other formats as one of these."
        )
    if len(formats) > 1:
        raise HmdnetError(
            f"{root}: holds {' and '.join(map(str.upper, formats))} labels. Pick one: `--format {formats[0]}` on the "
            f"command line, `data.format` in params.yaml. Or {PICK_LABELS}."
        )
    return formats[0]


def _open(label_format: Format, root: Path, files: list[Path], pictures: list[Path], findings: Findings) -> Labelling:
    if label_format == "yolo":
        return yolo.open_labels(root, files, pictures, findings)
    return (voc if label_format == "voc" else coco).open_labels(files, pictures, findings)


def _header(picture: Path, findings: Findings) -> Header | None:
    try:
        return read_header(picture, str(picture))
    except HmdnetError as error:
        findings.unusable.append(str(error))
        return None


def _boxes(picture: Path, header: Header, labelling: Labelling, findings: Findings) -> list[Box]:
    if picture not in labelling.pictures:
        findings.repairs.append(f"{picture}: has no label file; taken as a picture without markers")
        return []
    return repair_boxes(labelling.read_boxes(picture, header), header.upright_wh, findings.repairs)


def _number_classes(
    listed: tuple[str, ...], used: Counter[str], findings: Findings
) -> tuple[tuple[str, ...], dict[str, int]]:
    """The classes, and the id of every spelling. Those that differ only in case go by the commonest."""
    spellings = list(dict.fromkeys(listed or sorted(used, key=folded)))
    commonest = {folded(name): name for name in sorted(spellings, key=used.__getitem__)}
    classes = tuple(dict.fromkeys(commonest[folded(name)] for name in spellings))
    findings.notes += [
        f"took the class {name} for {commonest[folded(name)]}" for name in spellings if name not in classes
    ]
    return classes, {name: classes.index(commonest[folded(name)]) for name in spellings}

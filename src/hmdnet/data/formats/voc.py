"""PASCAL VOC labels, as LabelImg writes them: an XML file for each picture, in pixels."""

from contextlib import suppress
from pathlib import Path

from lxml import etree

from hmdnet.data.dataset import Box, Findings
from hmdnet.data.formats.labelling import Labelling, is_set, parse_number, require_small
from hmdnet.data.formats.pairing import pair_labels, report_orphans
from hmdnet.data.formats.pixel_boxes import enclosing, onto_picture
from hmdnet.data.written_paths import PictureIndex
from hmdnet.errors import HmdnetError
from hmdnet.runtime.draft_labels import MODEL_LABELLED
from hmdnet.runtime.pictures import Header

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def open_labels(files: list[Path], pictures: list[Path], findings: Findings) -> Labelling:
    files = [file for file in files if file.suffix.lower() == ".xml"]
    pairs = pair_labels(pictures, files, findings)
    _pair_by_recorded_name(files, pictures, pairs, findings)
    report_orphans(files, pairs, findings)

    def read_boxes(picture: Path, header: Header) -> list[Box]:
        file = pairs[picture]
        annotation = _parse(file)
        if annotation.findtext("source/annotation") == MODEL_LABELLED:
            findings.repairs.append(f"{file}: {MODEL_LABELLED}, and not saved by a person since; taken as it is")
        boxes = [_box(element, f"{file} line {element.sourceline}", findings) for element in annotation.iter("object")]
        width, height = (
            parse_number(annotation.findtext(f"size/{side}", "").strip() or "0", f"{file}, <{side}>")
            for side in ("width", "height")
        )
        return onto_picture(boxes, (width, height), header, str(file), findings.repairs)

    return Labelling(pairs, read_boxes)


def _pair_by_recorded_name(
    files: list[Path], pictures: list[Path], pairs: dict[Path, Path], findings: Findings
) -> None:
    """Only for files that are left over, as <filename> is stale whenever a picture was renamed with its label."""
    left_over = sorted(set(files) - set(pairs.values()))
    unlabelled = PictureIndex([picture for picture in pictures if picture not in pairs] if left_over else [])
    for file in left_over:
        with suppress(HmdnetError):
            picture = unlabelled.find(_parse(file).findtext("filename", "").strip(), str(file), near=file)
            if picture and pairs.setdefault(picture, file) == file:
                findings.repairs.append(f"{file}: has no picture of its own name; took its <filename>, {picture}")


def _box(element: etree._Element, place: str, findings: Findings) -> Box:
    def text(path: str) -> str:
        if found := element.findtext(path, "").strip():
            return found
        raise HmdnetError(f"{place}: the object has no <{path}>")

    xyxy = tuple(parse_number(text(f"bndbox/{edge}"), place) for edge in _EDGES)
    box = Box(text("name"), xyxy, place, is_set(element.findtext("difficult")))
    return enclosing(box, element.findtext("attributes/attribute[name='rotation']/value"), findings.repairs)


def _parse(file: Path) -> etree._Element:
    data = require_small(file).read_bytes().lstrip()
    if b"<!ENTITY" in data.replace(b"\0", b""):  # also in UTF-16
        raise HmdnetError(f"{file}: declares XML entities, which can expand without limit. Remove its <!DOCTYPE>.")
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise HmdnetError(f"{file}: not valid XML: {error.args[0]}") from None
    for element in root.iter(etree.Element):
        element.tag = str(element.tag).rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise HmdnetError(f"{file}: starts with <{root.tag!s}>, but a VOC file starts with <annotation>")
    return root

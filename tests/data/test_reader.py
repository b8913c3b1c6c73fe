import io
import json

import numpy as np
import pytest
from helpers import SHARED, write_files
from PIL import Image, ImageOps

from hmdnet import HmdnetError
from hmdnet.cli import check
from hmdnet.data.reader import read_dataset

BOX = ("marker", 16, 12, 48, 36)
LINE = "0 0.25 0.25 0.25 0.25\n"


def boxes(dataset):
    return {
        sample.name: [
            (dataset.classes[class_id], *xyxy)
            for class_id, xyxy in zip(sample.labels.class_ids, sample.labels.xyxy.round(2).tolist(), strict=True)
        ]
        for sample in dataset.samples
    }


def yolo(folder, text, **others):
    return write_files(
        folder, {"images/a.jpg": (128, 96), "labels/a.txt": text, "data.yaml": "names: [marker]", **others}
    )


def voc_xml(size=(128, 96), box=BOX):
    edges = "".join(
        f"<{tag}>{edge}</{tag}>" for tag, edge in zip(("xmin", "ymin", "xmax", "ymax"), box[1:], strict=True)
    )
    return (
        f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        f"<object><name>{box[0]}</name><bndbox>{edges}</bndbox></object></annotation>"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (LINE, [BOX]),
        ("\ufeff0\t0.25  .25 2.5e-1 0.25 \r\n\r\n", [BOX]),
        ("0,0.25,0.25,0.25,0.25", [BOX]),
        ("0, 0.25, 0.25, 0.25, 0.25", [BOX]),
        ("0 0,25 0,25 0,25 0,25", [BOX]),
        ("0.0 0.25 0.25 0.25 0.25", [BOX]),
    ],
)
def test_yolo_lines(tmp_path, text, expected):
    dataset = read_dataset(yolo(tmp_path, text))
    assert (boxes(dataset), dataset.notes) == ({"images/a.jpg": expected}, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 32 24 32 24", "looks like pixels.*Divide by 128x96"),
        ("1 0.25 0.25 0.25 0.25", "class 1 has no name"),
        ("0.5 0.25 0.25 0.25 0.25", "class 0.5 has no name"),
        ("0 0.25 0.25 0.25", "4 numbers"),
        ("0 0.25 0.25 0.25 0.25 0.9", "6 numbers"),
        ("0 0.25 nan 0.25 0.25", "'nan' is not a number"),
    ],
)
def test_bad_yolo_lines_name_file_line_and_cause(tmp_path, text, cause):
    with pytest.raises(HmdnetError, match=f"a.txt line 2: .*{cause}"):
        read_dataset(yolo(tmp_path, LINE + text))


@pytest.mark.parametrize(
    ("xml", "expected", "note"),
    [
        (voc_xml(), [BOX], None),
        (voc_xml().replace("<object>", "<all><object>").replace("</object>", "</object></all>"), [BOX], None),
        (voc_xml(size=(0, 0)), [BOX], None),
        (voc_xml(size=(256, 192), box=("marker", 32, 24, 96, 72)), [BOX], "scaled"),
        (voc_xml(size=(500, 500)), [BOX], "records 500x500"),
        (voc_xml(box=("marker", 48, 36, 16, 12)), [BOX], "swapped"),
        (voc_xml(box=("marker", 100, 12, 140, 36)), [("marker", 100, 12, 128, 36)], "cut to its edge"),
        (voc_xml(box=("marker", 16, 12, 16, 36)), [], "no area"),
    ],
)
def test_voc_boxes_and_their_repairs(tmp_path, xml, expected, note):
    dataset = read_dataset(write_files(tmp_path, {"JPEGImages/a.JPG": (128, 96), "Annotations/A.xml": xml}))
    assert boxes(dataset) == {"JPEGImages/a.JPG": expected}
    assert [note in text and "A.xml" in text for text in dataset.notes] == ([True] if note else [])


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_voc_boxes_drawn_on_the_stored_pixels_turn_with_them(tmp_path, orientation):
    image, exif, file = Image.new("L", (128, 96)), Image.Exif(), io.BytesIO()
    image.paste(255, BOX[1:])
    exif[0x0112] = orientation
    image.save(file, "PNG", exif=exif)
    dataset = read_dataset(write_files(tmp_path, {"a.png": file.getvalue(), "a.xml": voc_xml()}))
    assert boxes(dataset) == {"a.png": [("marker", *ImageOps.exif_transpose(Image.open(file)).getbbox())]}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": ""}, "holds no pictures"),
        ({"a.jpg": (8, 8)}, "found no labels"),
        ({"a.jpg": (8, 8), "a.txt": LINE}, "classes have no names"),
        ({"a.jpg": (8, 8), "a.txt": LINE, "a.xml": voc_xml()}, "both YOLO and VOC"),
        ({"a.jpg": (8, 8), "a.png": (8, 8), "a.xml": voc_xml()}, "cannot tell which"),
        ({"a.jpg": (8, 8), "a.xml": voc_xml(box=("m", 0.1, 0.1, 0.4, 0.4))}, "looks like fractions"),
        ({"a.jpg": (8, 8), "a.txt": LINE, "data.yaml": "names: {0: , 1: b}"}, "class 0 has no name in .*data.yaml"),
        ({"a.jpg": (8, 8), "a.xml": voc_xml()[:-5]}, "a.xml: not valid XML"),
        ({"a.jpg": (8, 8), "a.xml": voc_xml().replace("xmin", "left")}, "a.xml line 1: .*no <bndbox/xmin>"),
        ({"a.jpg": (8, 8), "a.txt": LINE, "data.yaml": "names: [a"}, "data.yaml line 1: not valid YAML"),
        ({"a.jpg": (8, 8), "a.txt": LINE.encode("utf-16"), "classes.txt": "a"}, "a.txt: not UTF-8"),
    ],
)
def test_unreadable_datasets_say_why(tmp_path, files, cause):
    with pytest.raises(HmdnetError, match=cause):
        read_dataset(write_files(tmp_path, files))


def test_longer_lines_are_polygons_and_said_to_be_unless_they_are_keypoints(tmp_path):
    dataset = read_dataset(yolo(tmp_path, "0 0.125 0.25 0.25 0.125 0.375 0.25 0.25 0.375"))
    assert (boxes(dataset), "a.txt line 1; read as polygons" in dataset.notes[0]) == ({"images/a.jpg": [BOX]}, True)
    pose = yolo(tmp_path, "0 .25 .25 .25 .25 .9 .9 2 .1 .1 2", **{"data.yaml": "names: [marker]\nkpt_shape: [2, 3]"})
    assert boxes(read_dataset(pose)) == {"images/a.jpg": [BOX]}


def test_files_that_belong_to_other_tools_are_passed_over(tmp_path):
    assert not read_dataset(yolo(tmp_path / "yolo", LINE, **{"empty.yaml": "", "cameras.yml": "- north"})).notes
    files = {"JPEGImages/a.jpg": (128, 96), "SegmentationClass/a.png": (128, 96), "ImageSets/Main/train.txt": "a"}
    dataset = read_dataset(write_files(tmp_path / "voc", {**files, "Annotations/a.xml": voc_xml()}))
    assert boxes(dataset) == {"JPEGImages/a.jpg": [BOX]}


def test_nothing_is_left_out_silently(tmp_path):
    others = {"images/bare.jpg": (8, 8), "images/text.jpg": "text", "labels/orphan.txt": LINE, "images/phone.heic": ""}
    dataset = read_dataset(yolo(tmp_path, LINE * 2, **others))
    assert boxes(dataset) == {"images/a.jpg": [BOX], "images/bare.jpg": []}
    for name in ("bare.jpg", "text.jpg", "orphan.txt", "phone.heic", "a.txt line 2"):
        assert name in "".join(dataset.notes)


def test_classes_follow_a_model_by_name(tmp_path):
    dataset = read_dataset(yolo(tmp_path, LINE + "1 0.5 0.5 1 1", **{"data.yaml": "names: {0: marker, 1: car}"}))
    assert boxes(dataset.with_classes(("lamp", "marker"))) == {"images/a.jpg": [BOX]}
    assert boxes(dataset.as_one_class()) == {"images/a.jpg": [BOX, ("marker", 0, 0, 128, 96)]}


CASES = sorted(case.name for case in SHARED.glob("cases/*") if case.name.split("-")[0] != "coco")


@pytest.mark.parametrize("case", CASES)
def test_shared_cases(shared, tmp_path, capsys, case):
    expected = json.loads((shared / "cases" / case / "expected.json").read_text())
    arguments = shared / "cases" / case / "dataset", tmp_path / "read.json", "auto"
    if expected.get("refused"):
        with pytest.raises(HmdnetError, match=expected["mentions"][0]):
            check.run(*arguments)
        return
    check.run(*arguments)
    report, coco = capsys.readouterr().out, json.loads((tmp_path / "read.json").read_text())
    assert all(name in report for name in expected["mentions"])
    images = {image["file_name"].removeprefix("images/"): image["id"] for image in coco["images"]}
    assert images.keys() == expected["images"].keys()
    for name, wanted in expected["images"].items():
        own = [box for box in coco["annotations"] if box["image_id"] == images[name]]
        assert [coco["categories"][box["category_id"] - 1]["name"] for box in own] == [box[0] for box in wanted]
        xyxy = [(x, y, x + w, y + h) for x, y, w, h in (box["bbox"] for box in own)]
        np.testing.assert_allclose(xyxy, [box[1:] for box in wanted], atol=1.5)


@pytest.mark.parametrize(
    ("name", "label_format", "pictures", "box_count"),
    [
        ("placards", "auto", 1124, 2082),
        ("plates", "auto", 534, 652),
        ("uav", "auto", 778, 6659),
        ("formats", "voc", 100, 273),
        ("formats", "yolo", 100, 273),
    ],
)
def test_public_sets_give_their_published_counts(shared, name, label_format, pictures, box_count):
    samples = read_dataset(shared / "data" / name, label_format).samples
    assert (len(samples), sum(len(sample.labels) for sample in samples)) == (pictures, box_count)

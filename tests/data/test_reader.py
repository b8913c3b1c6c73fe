import io
import json
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pytest
from helpers import SHARED, write_files
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from small_datasets import BOX, LINE, boxes, coco_json, findings, taken_in, voc_xml

from hmdnet import HmdnetError
from hmdnet.cli import check
from hmdnet.data.reader import read_dataset
from hmdnet.data.written_paths import folded


def yolo(folder, text, **others):
    return write_files(
        folder, {"images/a.jpg": (128, 96), "labels/a.txt": text, "data.yaml": "names: [marker]", **others}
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
        ("0;0,25;0,25;0,25;0,25", [BOX]),
        ("0.0 0.25 0.25 0.25 0.25", [BOX]),
    ],
)
def test_yolo_lines(tmp_path, text, expected):
    dataset = read_dataset(yolo(tmp_path, text))
    assert (boxes(dataset), findings(dataset)) == ({"images/a.jpg": expected}, [])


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
        (voc_xml(BOX), [BOX], None),
        (voc_xml(BOX).replace("<object>", "<all><object>").replace("</object>", "</object></all>"), [BOX], None),
        (voc_xml(BOX, size=(0, 0)), [BOX], "records no size"),
        (voc_xml(("marker", 32, 24, 96, 72), size=(256, 192)), [BOX], "scaled"),
        (voc_xml(("marker", 64, 96, 192, 288), size=(512, 768)), [BOX], "scaled"),
        (voc_xml(BOX, size=(32, 24)), [BOX], "own pixels"),
        (voc_xml(("marker", "16,0", " 12.0 ", "4.8e1", "+36")), [BOX], None),
        (voc_xml(BOX, size=(500, 500)), [BOX], "records 500x500"),
        (voc_xml(("marker", 48, 36, 16, 12)), [BOX], "swapped"),
        (voc_xml(("marker", 100, 12, 140, 36)), [("marker", 100, 12, 128, 36)], "cut to its edge"),
        (voc_xml(("marker", 16, 12, 16, 36)), [], "no area"),
    ],
)
def test_voc_boxes_and_their_repairs(tmp_path, xml, expected, note):
    dataset = read_dataset(write_files(tmp_path, {"JPEGImages/a.JPG": (128, 96), "Annotations/A.xml": xml}))
    assert boxes(dataset) == {"JPEGImages/a.JPG": expected}
    assert [note in text and "A.xml" in text for text in findings(dataset)] == ([True] if note else [])


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_voc_boxes_drawn_on_the_stored_pixels_turn_with_them(tmp_path, orientation):
    image, exif, file = Image.new("L", (128, 96)), Image.Exif(), io.BytesIO()
    image.paste(255, BOX[1:])
    exif[0x0112] = orientation
    image.save(file, "PNG", exif=exif)
    dataset = read_dataset(write_files(tmp_path, {"a.png": file.getvalue(), "a.xml": voc_xml(BOX)}))
    assert boxes(dataset) == {"a.png": [("marker", *ImageOps.exif_transpose(Image.open(file)).getbbox())]}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": ""}, "holds no pictures"),
        ({"a.jpg": (8, 8)}, "found no labels"),
        ({"a.jpg": (8, 8), "a.txt": LINE}, "classes have no names"),
        ({"a.jpg": (8, 8), "a.txt": LINE, "a.xml": voc_xml(BOX)}, "holds YOLO and VOC labels. Pick one"),
        ({"a.jpg": (8, 8), "a.png": (8, 8), "a.xml": voc_xml(BOX)}, "cannot tell which"),
        ({"a.jpg": (8, 8), "a.xml": voc_xml(("m", 0.1, 0.1, 0.4, 0.4))}, "looks like fractions"),
        ({"a.jpg": (8, 8), "a.txt": LINE, "data.yaml": "names: {0: , 1: b}"}, "class 0 has no name in .*data.yaml"),
        ({"a.jpg": (96, 128), "a.xml": voc_xml(("m", 100, 10, 120, 20))}, "turned after it was labelled"),
        ({"a.jpg": (8, 8), "a.xml": voc_xml(("m", 1, 1, "1,024", 2))}, "a.xml line 1: '1,024' is not a number"),
        ({"a.jpg": (8, 8), "a.xml": '<!DOCTYPE a [<!ENTITY b "b">]>' + voc_xml(BOX)}, "a.xml: declares XML entities"),
        ({"a.jpg": (8, 8), "a.txt": LINE, "data.yaml": "a: &a [b, b]\nnames: [*a, *a]"}, "must list the classes"),
        ({"a.jpg": (8, 8), "a.txt": " " * (17 << 20), "classes.txt": "a"}, "a.txt: larger than the limit"),
        ({"a.jpg": (8, 8), "c.json": coco_json()[:-9]}, "c.json: not valid JSON.*line 1"),
        ({"a.jpg": (8, 8), "c.json": coco_json(annotation={"category_id": 7})}, r"annotations\[0\]: names category 7"),
        ({"a.jpg": (8, 8), "c.json": coco_json(annotation={"bbox": [1, 2]})}, "bbox should be four numbers"),
        ({"a.jpg": (8, 8), "c.json": coco_json(annotation={"bbox": [0.1, 0.1, 0.2, 0.2]})}, "looks like fractions"),
        ({"a.jpg": (8, 8), "c.json": coco_json(images={"a": 1})}, "list of objects named `images`"),
        ({"b.jpg": (8, 8), "c.json": coco_json()}, "there is no picture a.jpg"),
        ({"x/a.jpg": (8, 8), "y/a.jpg": (8, 8), "c.json": coco_json()}, "a.jpg may be .*Give its folder"),
        ({"a.jpg": (8, 8), "c.json": coco_json(), "d.json": coco_json(annotations=[])}, "different boxes.*--labels"),
        ({"a.jpg": (8, 8), "a.xml": voc_xml(BOX)[:-5]}, "a.xml: not valid XML"),
        ({"a.jpg": (8, 8), "a.xml": voc_xml(BOX).replace("xmin", "left")}, "a.xml line 1: .*no <bndbox/xmin>"),
        ({"a.jpg": (8, 8), "a.txt": LINE, "data.yaml": "names: [a"}, "data.yaml line 1: not valid YAML"),
        ({"a.jpg": (8, 8), "a.txt": LINE.encode("utf-16"), "classes.txt": "a"}, "a.txt: not UTF-8"),
    ],
)
def test_unreadable_datasets_say_why(tmp_path, files, cause):
    with pytest.raises(HmdnetError, match=cause):
        read_dataset(write_files(tmp_path, files))


def test_longer_lines_are_polygons_and_said_to_be_unless_they_are_keypoints(tmp_path):
    dataset = read_dataset(yolo(tmp_path, "0 0.125 0.25 0.25 0.125 0.375 0.25 0.25 0.375"))
    assert (boxes(dataset), "a.txt line 1, were read as polygons" in findings(dataset)[0]) == (
        {"images/a.jpg": [BOX]},
        True,
    )
    pose = yolo(tmp_path, "0 .25 .25 .25 .25 .9 .9 2 .1 .1 2", **{"data.yaml": "names: [marker]\nkpt_shape: [2, 3]"})
    assert boxes(read_dataset(pose)) == {"images/a.jpg": [BOX]}


def test_files_that_belong_to_other_tools_are_passed_over(tmp_path):
    assert not findings(
        read_dataset(yolo(tmp_path / "yolo", LINE, **{"a.yaml": "", "b.yml": "- north", "c.json": "{"}))
    )
    files = {"JPEGImages/a.jpg": (128, 96), "SegmentationClass/a.png": (128, 96), "ImageSets/Main/train.txt": "a"}
    dataset = read_dataset(write_files(tmp_path / "voc", {**files, "Annotations/a.xml": voc_xml(BOX)}))
    assert boxes(dataset) == {"JPEGImages/a.jpg": [BOX]}


def test_nothing_is_left_out_silently(tmp_path):
    others = {"images/bare.jpg": (8, 8), "images/text.jpg": "text", "labels/orphan.txt": LINE, "images/phone.heic": ""}
    dataset = read_dataset(yolo(tmp_path, LINE * 2, **others))
    assert boxes(dataset) == {"images/a.jpg": [BOX], "images/bare.jpg": []}
    for name in ("bare.jpg", "text.jpg", "orphan.txt", "phone.heic", "a.txt line 2"):
        assert name in "".join(findings(dataset))


def test_classes_follow_a_model_by_name(tmp_path):
    dataset = read_dataset(yolo(tmp_path, LINE + "1 0.5 0.5 1 1", **{"data.yaml": "names: {0: marker, 1: car}"}))
    assert boxes(dataset.with_classes(("lamp", "marker"))) == {"images/a.jpg": [BOX]}
    assert boxes(dataset.as_one_class()) == {"images/a.jpg": [BOX, ("marker", 0, 0, 128, 96)]}


CASES = sorted(case.name for case in SHARED.glob("cases/*"))


@pytest.mark.parametrize("case", CASES)
def test_shared_cases(shared, tmp_path, capsys, case):
    expected = json.loads((shared / "cases" / case / "expected.json").read_text())
    arguments = shared / "cases" / case / "dataset", tmp_path / "read.json", tmp_path / "sheet.jpg"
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
    ],
)
def test_public_sets_give_their_published_counts(shared, name, label_format, pictures, box_count):
    samples = read_dataset(shared / "data" / name, label_format).samples
    assert (len(samples), sum(len(sample.labels) for sample in samples)) == (pictures, box_count)


def test_the_four_label_sets_give_the_same_boxes(shared):
    sets = ("pascalvoc_format", "yolo_format", "coco_format_v1", "coco_format_v2")
    first, *others = (boxes(read_dataset(shared / "data/formats", labels=(Path(name),))) for name in sets)
    assert sum(map(len, first.values())) == 273
    for other in others:
        assert other.keys() == first.keys()
        for name, expected in first.items():
            assert len(other[name]) == len(expected)
            assert all(pytest.approx(box, abs=0.01) in other[name] for box in expected)


@pytest.mark.parametrize(
    "files",
    [
        {"images/a.JPG": (128, 96), "result.json": coco_json({"file_name": "/data/upload/3/a.jpg"})},
        {"images/a.jpg": (128, 96), "c.JSON": coco_json({"file_name": "C:\\me\\A.png", "width": None})},
        {"é 1.jpg": (128, 96), "c.json": coco_json({"file_name": "https://example.org/e%CC%81%201.jpg"})},
        {
            "a.jpg": (128, 96),
            "c.json": "\ufeff" + coco_json({"id": "1"}, {"category_id": 1.0, "bbox": ["16", 12, 32, 24]}),
        },
        {"a.jpg": (128, 96), "c.json": coco_json((), {"bbox": [], "segmentation": [[16, 20, 48, 12, 30, 36]]})},
        {"a.jpg": (128, 96), "c.json": coco_json({"width": 256, "height": 192}, {"bbox": [32, 24, 64, 48]})},
        {"a.jpg": (128, 96), "a.jpg.txt": LINE, "classes.txt": "marker"},
    ],
)
def test_labels_find_their_picture_however_they_were_written(tmp_path, files):
    assert list(boxes(read_dataset(write_files(tmp_path, files))).values()) == [[BOX]]


@pytest.mark.parametrize(
    ("pictures", "labels"),
    [
        ("{}/a.jpg", "{}/_annotations.coco.json"),  # Roboflow
        ("images/{}/a.jpg", "annotations/instances_{}.json"),  # CVAT
        ("{}2017/a.jpg", "annotations/instances_{}2017.json"),
    ],
)
def test_coco_splits_with_the_same_names_stay_apart(tmp_path, pictures, labels):
    project = [{"id": 0, "name": "all", "supercategory": "none"}, {"id": 1, "name": "marker", "supercategory": "all"}]
    for split, annotations in (("Train", {}), ("valid", {"annotations": []})):
        content = coco_json(categories=project, **annotations)
        write_files(tmp_path, {pictures.format(split): (128, 96), labels.format(split): content})
    dataset = read_dataset(write_files(tmp_path, {"unlabelled.jpg": (8, 8)}))
    assert dataset.classes == ("marker",)
    assert [(sample.split, len(sample.labels)) for sample in dataset.samples] == [("train", 1), ("val", 0)]
    assert "unlabelled.jpg: no label file lists it" in dataset.findings.left_out[0]


def test_class_names_that_differ_in_case_are_one(tmp_path):
    xml = voc_xml(BOX, ("marker", 1, 2, 3, 4), ("Marker", 5, 6, 7, 8))
    dataset = read_dataset(write_files(tmp_path, {"a.jpg": (128, 96), "a.xml": xml}))
    assert (dataset.classes, dataset.findings.notes) == (("marker",), ["took the class Marker for marker"])


def test_every_faulty_label_file_is_named_at_once(tmp_path):
    files = {f"{name}.{suffix}": content for name in "abc" for suffix, content in (("jpg", (8, 8)), ("txt", "0 1"))}
    with pytest.raises(HmdnetError, match=r"a.txt line 1.*\n.*b.txt line 1.*\n.*c.txt line 1"):
        read_dataset(write_files(tmp_path, {**files, "classes.txt": "marker"}))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_pixels_and_boxes_agree_on_which_way_is_up(tmp_path, kind, orientation):
    image, exif, file = Image.new("RGB", (128, 96)), Image.Exif(), io.BytesIO()
    image.paste("white", BOX[1:])
    exif[0x0112] = orientation
    image.save(file, kind, exif=exif)
    upright = image.rotate({3: 180, 6: -90}[orientation], expand=True)
    xml = voc_xml(("marker", *upright.getbbox()), size=upright.size)
    with taken_in(write_files(tmp_path, {f"a.{kind}": file.getvalue(), "a.xml": xml})) as intake:
        left, top, right, bottom = intake.decoded.samples[0].labels.xyxy[0].astype(int)
        assert intake.decoded.pixels(0)[top:bottom, left:right].mean() > 240


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16", "CMYK"])
def test_odd_pixel_formats_keep_their_marker(tmp_path, mode):
    grey, file = np.zeros((96, 128), np.uint8), io.BytesIO()
    grey[12:36, 16:48] = 255
    image = Image.fromarray(grey * np.uint16(257)) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(file, "JPEG" if mode == "CMYK" else "PNG")
    with taken_in(write_files(tmp_path, {"a.jpg": file.getvalue(), "a.xml": voc_xml(BOX)})) as intake:
        assert np.abs(intake.decoded.pixels(0).astype(int) - grey[..., None]).mean() < 5


@st.composite
def labelled_pictures(draw):
    size = draw(st.tuples(st.integers(8, 300), st.integers(8, 300)))
    name = st.text(st.characters(categories=["Ll", "Lo", "Nd", "Sm", "Po"]), min_size=1, max_size=8)
    classes = draw(st.lists(name, min_size=1, max_size=4, unique_by=folded))
    edges = (st.lists(st.integers(5, 4 * side), min_size=2, max_size=2, unique=True).map(sorted) for side in size)
    drawn = draw(st.lists(st.tuples(st.sampled_from(classes), *edges), max_size=6, unique_by=repr))
    return size, classes, [(label, xs[0] / 4, ys[0] / 4, xs[1] / 4, ys[1] / 4) for label, xs, ys in drawn]


def as_yolo(size, classes, drawn):
    def line(label, left, top, right, bottom):
        fractions = np.divide([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top], size * 2)
        return " ".join(map(str, [classes.index(label), *fractions]))

    return {"a.txt": "\n".join(line(*box) for box in drawn), "classes.txt": "\n".join(classes)}


def as_voc(size, classes, drawn):
    return {"a.xml": voc_xml(*((escape(label), *xyxy) for label, *xyxy in drawn), size=size)}


def as_coco(size, classes, drawn):
    annotations = [
        {"image_id": 1, "category_id": 3 * classes.index(label), "bbox": [left, top, right - left, bottom - top]}
        for label, left, top, right, bottom in drawn
    ]
    categories = [{"id": 3 * number, "name": name} for number, name in enumerate(classes)]
    return {"c.json": coco_json({"width": size[0], "height": size[1]}, annotations=annotations, categories=categories)}


@pytest.mark.parametrize("write", [as_yolo, as_voc, as_coco])
@given(labelled_pictures())
def test_any_boxes_survive_each_format(write, picture):
    with tempfile.TemporaryDirectory() as folder:
        dataset = read_dataset(write_files(Path(folder), {"a.jpg": picture[0], **write(*picture)}))
    assert (boxes(dataset), findings(dataset)) == ({"a.jpg": picture[2]}, [])


def test_a_voc_file_of_another_name_is_paired_by_its_filename(tmp_path):
    renamed = voc_xml(BOX).replace("<size>", "<filename>D:\\b.jpg</filename><size>")
    files = {"a.jpg": (128, 96), "a.xml": renamed, "b.jpg": (128, 96), "other.xml": renamed}
    assert boxes(read_dataset(write_files(tmp_path, files))) == {"a.jpg": [BOX], "b.jpg": [BOX]}


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("c.json", coco_json((), {"bbox": [20, 8, 24, 32], "attributes": {"rotation": 90.0}})),
        (
            "a.xml",
            voc_xml(
                ("marker", 20, 8, 44, 40),
                extra="<attributes><attribute><name>rotation</name><value>270</value></attribute></attributes>",
            ),
        ),
    ],
)
def test_a_turned_rectangle_gives_the_upright_box_around_it(tmp_path, name, labels):
    dataset = read_dataset(write_files(tmp_path, {"a.jpg": (128, 96), name: labels}))
    assert (boxes(dataset), "is turned by" in findings(dataset)[0]) == ({"a.jpg": [BOX]}, True)


def test_labels_in_the_other_format_or_in_an_odd_place_are_told(tmp_path):
    pictures = dict.fromkeys(("one/a.jpg", "one/b.jpg", "one/c.jpg"), (128, 96))
    labels = {"one/a.txt": LINE, "one/b.xml": voc_xml(BOX), "two/c.txt": LINE, "classes.txt": "marker"}
    dataset = read_dataset(write_files(tmp_path, pictures | labels), "yolo")
    assert list(boxes(dataset)) == ["one/a.jpg", "one/c.jpg"]
    left_out, repair = findings(dataset)
    assert ("b.xml, are not YOLO" in left_out, "two/c.txt: lies apart" in repair) == (True, True)


def test_a_darknet_folder_keeps_its_own_names_among_other_files(tmp_path):
    others = {
        "coco.names": "person",
        "obj.names": "marker",
        "obj.data": "names=data/obj.names",
        "requirements.txt": "a",
    }
    dataset = read_dataset(write_files(tmp_path, {"a.jpg": (128, 96), "a.txt": LINE, **others}))
    assert (boxes(dataset), findings(dataset)) == ({"a.jpg": [BOX]}, [])


def test_two_orders_of_the_classes_are_refused(tmp_path):
    with pytest.raises(HmdnetError, match="give marker different numbers"):
        read_dataset(yolo(tmp_path, LINE, **{"labels/classes.txt": "truck\nmarker"}))

import struct
import zipfile
import zlib
from pathlib import Path

import pytest
from helpers import write_files
from small_datasets import BOX, LINE, boxes, coco_json, scene, taken_in, voc_xml, write_pictures

from hmdnet import HmdnetError
from hmdnet.data.settings import DataSettings
from hmdnet.data.sources import open_dataset
from hmdnet.data.summary import summarise
from hmdnet.runtime.detections import ANY_CLASS


def read(source, **settings):
    with open_dataset(DataSettings(source, **settings)) as dataset:
        return dataset


def zipped(archive, entries):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in entries.items():
            opened.writestr(name, content)
    return archive


@pytest.fixture
def jpeg(tmp_path):
    return (write_files(tmp_path / "picture", {"a.jpg": (128, 96)}) / "a.jpg").read_bytes()


def test_a_zip_reads_as_its_folder_and_is_named_in_every_message(tmp_path, jpeg):
    entries = {
        "set\\images\\危.jpg": jpeg,
        "set/labels/危.txt": LINE,
        "set/classes.txt": "marker",
        "set/images/b.jpg": "",
    }
    with taken_in(zipped(tmp_path / "My.ZIP", entries)) as intake:
        assert boxes(intake.dataset) == {"set/images/危.jpg": [BOX]}
        assert f"{tmp_path}/My.ZIP/set/images/b.jpg: not a JPEG" in summarise(intake)
    with pytest.raises(HmdnetError, match=f"^{tmp_path}/bad.zip/set/labels/危.txt line 1"):
        read(zipped(tmp_path / "bad.zip", entries | {"set/labels/危.txt": "0 1"}))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"a.txt": "", "../escaped": ""}, "outside its folder"),
        ({"a\\..\\..\\escaped": ""}, "outside its folder"),
        ({"/escaped": ""}, "outside its folder"),
        ({"C:\\escaped": ""}, "outside its folder"),
        ({"a.jpg": bytes(70 << 20)}, "would unpack to 70 MB, past the limit of 100 times"),
        ({"a/b.txt": "", "a\\b.txt": ""}, "holds a/b.txt twice"),
    ],
)
def test_a_hostile_zip_is_refused_and_leaves_nothing(tmp_path, entries, message):
    (tmp_path / "scratch").mkdir()
    settings = DataSettings(zipped(tmp_path / "set.zip", entries))
    with pytest.raises(HmdnetError, match=f"set.zip: .*{message}"), open_dataset(settings, tmp_path / "scratch"):
        pass
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["scratch", "set.zip"]


def test_a_zip_that_was_cut_short_says_so(tmp_path, jpeg):
    archive = zipped(tmp_path / "set.zip", {"a.jpg": jpeg})
    archive.write_bytes(archive.read_bytes()[:-40])
    with pytest.raises(HmdnetError, match="not a zip file, or a damaged one"):
        read(archive)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # pytest undoes our own filter
def test_an_oversized_picture_is_refused_by_its_header(tmp_path):
    png = bytearray((write_files(tmp_path, {"huge.png": (8, 8)}) / "huge.png").read_bytes())
    png[16:24] = struct.pack(">II", 10_000, 10_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    write_files(tmp_path, {"huge.png": bytes(png), "a.jpg": (128, 96), "a.xml": voc_xml(BOX)})
    assert read(tmp_path).findings.unusable == [f"{tmp_path}/huge.png: larger than the limit of 80 megapixels"]


@pytest.fixture
def three_sources(tmp_path, jpeg):
    others = [(name, 1, 1, 9, 9 + number) for number, name in enumerate(("Van", "Sign", "DontCare"))]
    write_files(tmp_path / "voc", {"a.jpg": jpeg, "a.xml": voc_xml(("Marker", *BOX[1:]), *others)})
    write_files(tmp_path / "yolo", {"a.jpg": jpeg, "a.txt": LINE, "classes.txt": "Truck"})
    zipped(tmp_path / "coco.zip", {"a.jpg": jpeg, "c.json": coco_json(annotation={"iscrowd": 1})})
    return {"source": tmp_path, "merge": tuple(map(Path, ("voc", "yolo", "coco.zip")))}


def test_sources_merge_with_classes_renamed_dropped_and_ignored(three_sources):
    dataset = read(**three_sources, rename={"van": "Truck"}, drop=("Sign",), ignore=("DontCare",))
    assert (dataset.classes, dataset.format) == (("Marker", "Truck"), "VOC and YOLO and COCO")
    assert {one.name: (one.labels.class_ids.tolist(), one.labels.crowd.tolist()) for one in dataset.samples} == {
        "voc/a.jpg": ([0, 1, ANY_CLASS], [False, False, True]),
        "yolo/a.jpg": ([1], [False]),
        "coco.zip/a.jpg": ([0], [True]),
    }
    merged = read(**three_sources, ignore=("DontCare",), one_class=True).samples[0].labels
    assert merged.class_ids.tolist() == [0, 0, 0, ANY_CLASS]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop": ("Trcuk",)}, "names Trcuk, .* Did you mean Truck"),
        ({"drop": ("Van",), "ignore": ("van",)}, "more than one"),
    ],
)
def test_a_class_setting_that_would_do_nothing_is_refused(three_sources, settings, message):
    with pytest.raises(HmdnetError, match=message):
        read(**three_sources, **settings)


def test_difficult_boxes_are_kept_to_be_ignored(tmp_path):
    write_files(tmp_path, {"a.jpg": (128, 96), "a.xml": voc_xml(BOX, extra="<difficult>1</difficult>")})
    assert read(tmp_path).samples[0].labels.crowd.tolist() == [True]


def test_small_markers_get_advice_that_works(tmp_path):
    write_pictures(tmp_path, {str(seed): scene(seed, (1280, 720)) for seed in range(3)}, line="0 .5 .5 .0125 .0222")
    with taken_in(tmp_path, size=320) as intake:
        assert "100% of the boxes are under 8 px, too small to find. With data.size 672," in summarise(intake)
    with taken_in(tmp_path, size=672) as intake:
        assert "too small" not in summarise(intake)


def test_backgrounds_join_without_boxes_whatever_labels_they_have_and_keep_their_split(tmp_path, jpeg):
    write_files(tmp_path, {"set/a.jpg": jpeg, "set/a.txt": LINE, "set/classes.txt": "marker", "none/a.txt": ""})
    write_files(tmp_path, {"roads/train/b.jpg": jpeg, "roads/train/b.xml": "<not even", "roads/val/c.jpg": jpeg})
    zipped(tmp_path / "more.zip", {"d.jpg": jpeg, "e.jpg": "text"})
    dataset = read(tmp_path, merge=(Path("set"),), backgrounds=(Path("roads"), Path("more.zip")))
    assert boxes(dataset) == {"set/a.jpg": [BOX], "roads/train/b.jpg": [], "roads/val/c.jpg": [], "more.zip/d.jpg": []}
    assert [sample.split for sample in dataset.samples] == [None, "train", "val", None]
    assert (dataset.format, len(dataset.findings.unusable), dataset.findings.repairs) == ("YOLO", 1, [])
    with pytest.raises(HmdnetError, match=r"none: is in data\.backgrounds, but holds no pictures"):
        read(tmp_path, merge=(Path("set"),), backgrounds=(Path("none"),))

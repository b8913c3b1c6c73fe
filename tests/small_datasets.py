"""Small datasets on disk, and the short way through ingest."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from helpers import write_files

from hmdnet.data.decoding import Cache
from hmdnet.data.intake import take_in
from hmdnet.data.settings import DataSettings
from hmdnet.data.sources import open_dataset
from hmdnet.data.split_record import SplitRecord
from hmdnet.data.store import Store
from hmdnet.data.store_writer import write_store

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


def findings(dataset):
    found = dataset.findings
    return [*found.notes, *found.unusable, *found.left_out, *found.repairs]


def voc_xml(*objects, size=(128, 96), extra=""):
    def element(label, *xyxy):
        edges = "".join(
            f"<{tag}>{edge}</{tag}>" for tag, edge in zip(("xmin", "ymin", "xmax", "ymax"), xyxy, strict=True)
        )
        return f"<object><name>{label}</name>{extra}<bndbox>{edges}</bndbox></object>"

    content = "".join(element(*box) for box in objects)
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{content}</annotation>"


def coco_json(image=(), annotation=(), **sections):
    """One picture, a.jpg, with BOX."""
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 128, "height": 96, **dict(image)}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [16, 12, 32, 24], **dict(annotation)}],
        "categories": [{"id": 1, "name": "marker"}],
    }
    return json.dumps(content | sections)


def scene(seed, size_wh=(256, 144)):
    """A picture with shapes large and small, and unlike that of any other seed."""
    random = np.random.default_rng(seed)
    layers = (random.normal(0, 35, (rows, rows * 16 // 9, 3)) for rows in (3, 9, 27))
    return (
        (128 + sum(cv2.resize(layer, size_wh, interpolation=cv2.INTER_CUBIC) for layer in layers))
        .clip(0, 255)
        .astype(np.uint8)
    )


def write_pictures(folder, pictures, line=LINE):
    files = {"classes.txt": "marker"}
    for name, pixels in pictures.items():
        files |= {f"{name}.jpg": cv2.imencode(".jpg", pixels)[1].tobytes(), f"{name}.txt": line}
    return write_files(folder, files)


@contextmanager
def taken_in(source, record=None, cache=None, **settings):
    settings = DataSettings(source, **{"size": 128, **settings})
    with tempfile.TemporaryDirectory() as scratch, open_dataset(settings) as dataset:
        yield take_in(dataset, settings, SplitRecord(0) if record is None else record, Cache(cache or Path(scratch)))


def split_of(source, record=None, **settings):
    with taken_in(source, record, **settings) as intake:
        return {sample.name.removesuffix(".jpg"): sample.split for sample in intake.dataset.samples}


def store_of(source, folder, **settings):
    with taken_in(source, **settings) as intake:
        write_store(intake, folder)
    return Store.open(folder)

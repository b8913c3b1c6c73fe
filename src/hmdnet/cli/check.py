"""`hmdnet check`."""

import json
from dataclasses import replace
from pathlib import Path

from hmdnet.data.decoding import decode_samples
from hmdnet.data.reader import Format, read_dataset
from hmdnet.data.splits import complete_split, require_trainable
from hmdnet.data.summary import as_coco, summarise
from hmdnet.errors import HmdnetError

_THUMBNAIL_WH = (32, 32)  # decoding only has to show that a picture is whole


def run(root: Path, coco: Path | None, label_format: Format) -> None:
    dataset = read_dataset(root, label_format)
    dataset = replace(dataset, samples=[sample for sample, _ in decode_samples(dataset, _THUMBNAIL_WH)])
    print(summarise(dataset))
    try:
        require_trainable(complete_split(dataset))
    except HmdnetError as error:
        print(f"\n{error}")
    if coco:
        if coco.exists() and coco.resolve().is_relative_to(root.resolve()):
            raise HmdnetError(f"{coco}: is one of the dataset's files, and those are never changed. Name another.")
        coco.parent.mkdir(parents=True, exist_ok=True)
        coco.write_text(json.dumps(as_coco(dataset)))

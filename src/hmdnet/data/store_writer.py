"""Writing the store. It is apart from the reading, so that training depends on none of the label readers."""

import hashlib
import json
from contextlib import ExitStack
from pathlib import Path

from hmdnet.data.dataset import SPLITS, SplitName
from hmdnet.data.intake import Intake
from hmdnet.data.store import FORMAT_VERSION, STORE_INDEX


def write_store(intake: Intake, folder: Path) -> None:
    dataset = intake.dataset
    rows: dict[SplitName, list[dict[str, object]]] = {name: [] for name in SPLITS}
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.pixels").open("wb")) for name in SPLITS}
        for sample, row in zip(dataset.samples, intake.rows, strict=True):
            assert sample.split is not None
            pixels = intake.decoded.pixels(row)
            files[sample.split].write(pixels.data)
            digest.update(pixels.data)
            rows[sample.split].append(
                {"name": sample.name, "size_wh": sample.size_wh, "labels": sample.labels.to_json()}
            )

    index = {
        "format_version": FORMAT_VERSION,
        "classes": dataset.classes,
        "input_wh": intake.decoded.input_wh,
        "synthetic": dataset.synthetic,
        "splits": rows,
    }
    digest.update(json.dumps(index).encode())
    (folder / STORE_INDEX).write_text(json.dumps({**index, "digest": digest.hexdigest()}))

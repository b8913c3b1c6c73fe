"""Writing the store. It is apart from the reading, so that training depends on none of the label readers."""

import hashlib
import json
from pathlib import Path

from hmdnet.data.dataset import SPLITS
from hmdnet.data.intake import Intake
from hmdnet.data.shards import LISTING, PIXELS
from hmdnet.data.store import FORMAT_VERSION, STORE_INDEX


def write_store(intake: Intake, folder: Path) -> None:
    """The shards move from the cache into the store."""
    dataset, decoded = intake.dataset, intake.decoded
    folder.mkdir(parents=True, exist_ok=True)
    placed = list(zip(dataset.samples, intake.rows, strict=True))
    splits = {name: [(sample, row) for sample, row in placed if sample.split == name] for name in SPLITS}
    for shard in {place.shard for place in decoded.places}:
        for suffix in (LISTING, PIXELS):
            (decoded.cache.folder / f"{shard}{suffix}").replace(folder / f"{shard}{suffix}")

    index = {
        "format_version": FORMAT_VERSION,
        "classes": dataset.classes,
        "input_wh": decoded.input_wh,
        "synthetic": dataset.synthetic,
        "splits": {
            name: [
                {"name": one.name, "hash": decoded.hashes[row], "size_wh": one.size_wh, "labels": one.labels.to_json()}
                for one, row in members
            ]
            for name, members in splits.items()
        },
    }
    digest = hashlib.sha256(json.dumps(index).encode()).hexdigest()
    places = {name: [decoded.places[row] for _, row in members] for name, members in splits.items()}
    (folder / STORE_INDEX).write_text(json.dumps({**index, "digest": digest, "places": places}))

"""`hmdnet check`."""

import json
import tempfile
from pathlib import Path
from typing import Any

from hmdnet.cli.dataset_options import settings_for
from hmdnet.data.contact_sheet import contact_sheet
from hmdnet.data.decoding import Cache
from hmdnet.data.intake import take_in
from hmdnet.data.sources import open_dataset
from hmdnet.data.summary import as_coco, summarise
from hmdnet.errors import HmdnetError


def run(source: Path, coco: Path | None = None, sheet: Path | None = None, **options: Any) -> None:
    for output in filter(None, (coco, sheet)):
        if output.exists() and output.resolve().is_relative_to(source.resolve()):
            raise HmdnetError(f"{output}: is one of the dataset's files, and those are never changed. Name another.")
    settings, record = settings_for(source, **options)
    with tempfile.TemporaryDirectory(prefix="hmdnet-") as scratch, open_dataset(settings) as dataset:
        intake = take_in(dataset, settings, record, Cache(Path(scratch), keeps_pixels=False))
        print(summarise(intake))
        if sheet is None:
            with tempfile.NamedTemporaryFile(prefix="hmdnet-contact-sheet-", suffix=".jpg", delete=False) as file:
                sheet = Path(file.name)
        _write(sheet, contact_sheet(intake))
        print(f"\nContact sheet: {sheet}")
        if obstacle := intake.obstacle():
            print(obstacle)
        if coco:
            _write(coco, json.dumps(as_coco(intake.decoded.samples, dataset.classes)).encode())


def _write(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)

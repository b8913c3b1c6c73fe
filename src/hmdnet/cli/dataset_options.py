"""The settings with which a command reads a dataset."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from hmdnet.data.settings import DataSettings
from hmdnet.data.split_record import SplitRecord
from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.ingesting import data_settings, load_record
from hmdnet.pipeline.params import Params
from hmdnet.registry.address import workspace_root
from hmdnet.yaml_file import read_yaml


def settings_for(dataset: Path, **options: Any) -> tuple[DataSettings, SplitRecord]:
    """A workspace's own dataset is read and split as its ingest stage does. Options that are set come on top."""
    root = workspace_root()
    settings, record = DataSettings(dataset), SplitRecord(0)
    if _is_the_source(dataset, root):
        settings = replace(data_settings(Params.load(root / paths.PARAMS).data), source=dataset)
        record = load_record(settings.split_seed, root)
    if labels := options.get("labels"):
        options["labels"] = inside(dataset, labels)
    try:
        re.compile(options.get("group_by") or "")
    except re.error as error:
        raise HmdnetError(f"--group-by is not a regular expression: {error}") from None
    return replace(settings, **{name: value for name, value in options.items() if value and value != "auto"}), record


def inside(dataset: Path, labels: list[Path]) -> tuple[Path, ...]:
    """A shell completes a path from the current folder, and params.yaml has it from the dataset's."""
    root = dataset.resolve()
    return tuple(
        path.resolve().relative_to(root) if path.exists() and path.resolve().is_relative_to(root) else path
        for path in labels
    )


def _is_the_source(dataset: Path, root: Path) -> bool:
    if not (root / paths.STAGES / "ingest.py").exists():
        return False
    data = read_yaml(root / paths.PARAMS).get("data")
    return isinstance(data, dict) and (root / str(data.get("source"))).resolve() == dataset.resolve()

"""From the folders and zips that the settings name to one dataset with the wanted classes."""

import difflib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hmdnet.data.archive import unpack
from hmdnet.data.dataset import DROPPED, Dataset, Findings
from hmdnet.data.reader import read_backgrounds, read_dataset
from hmdnet.data.settings import DataSettings
from hmdnet.data.written_paths import folded
from hmdnet.errors import HmdnetError
from hmdnet.runtime.detections import ANY_CLASS


@contextmanager
def open_dataset(settings: DataSettings, scratch: Path | None = None) -> Iterator[Dataset]:
    """A zip's pictures exist, under `scratch`, until this ends. Errors name them as inside the zip."""
    findings = Findings()
    with tempfile.TemporaryDirectory(prefix="hmdnet-", dir=scratch) as temporary:
        try:
            parts = {}
            for number, part in enumerate((*(settings.merge or [Path()]), *settings.backgrounds)):
                root = _existing(settings.source / part)
                if root.is_file():
                    findings.archives[folder := Path(temporary, f"{number}.zip")] = root
                    unpack(root, folder)
                    root = folder
                if part in settings.backgrounds:
                    parts[part] = read_backgrounds(root, findings)
                    continue
                labels = tuple(path.relative_to(part) for path in settings.labels if path.is_relative_to(part))
                parts[part] = read_dataset(root, settings.format, labels, findings)
            yield _map_classes(_merged(settings.source, parts), settings)
        except HmdnetError as error:
            raise HmdnetError(findings.as_users_know(str(error))) from None


def _existing(path: Path) -> Path:
    if not path.exists():
        raise HmdnetError(f"{path}: no such folder or zip")
    if not path.is_dir() and path.suffix.lower() != ".zip":
        raise HmdnetError(f"{path}: neither a folder nor a .zip. Give the dataset's top folder.")
    return path


def _merged(source: Path, parts: dict[Path, Dataset]) -> Dataset:
    """Classes of the same name, in any case, become one."""
    spellings: dict[str, str] = {}
    for dataset in parts.values():
        for name in dataset.classes:
            spellings.setdefault(folded(name), name)
    classes, keys, samples = tuple(spellings.values()), list(spellings), []
    for part, dataset in parts.items():
        own = dataset.relabelled(classes, [keys.index(folded(name)) for name in dataset.classes]).samples
        samples += [replace(sample, name=f"{part}/{sample.name}") for sample in own] if part.name else own
    labelled = [dataset for dataset in parts.values() if dataset.format]
    formats = " and ".join(dict.fromkeys(dataset.format for dataset in labelled))
    synthetic = all(dataset.synthetic for dataset in labelled)
    return Dataset(source, formats, classes, samples, dataset.findings, synthetic)


def _map_classes(dataset: Dataset, settings: DataSettings) -> Dataset:
    known = {folded(name): name for name in dataset.classes}
    fates: dict[str, str | int] = {}
    for key, wanted in (
        ("rename", settings.rename),
        ("drop", dict.fromkeys(settings.drop, DROPPED)),
        ("ignore", dict.fromkeys(settings.ignore, ANY_CLASS)),
    ):
        for name, fate in wanted.items():
            if folded(name) not in known:
                close = difflib.get_close_matches(name, dataset.classes, n=1)
                advice = f"Did you mean {close[0]}?" if close else f"It has {', '.join(dataset.classes)}."
                raise HmdnetError(f"data.{key} names {name}, which is not a class of {dataset.source}. {advice}")
            if fates.setdefault(known[folded(name)], fate) != fate:
                raise HmdnetError(f"{name} is in more than one of data.rename, data.drop and data.ignore")
            done = {"rename": f"renamed to {fate}", "drop": "dropped", "ignore": "taken as regions to ignore"}[key]
            dataset.findings.notes.append(f"boxes of the class {name} were {done}")

    targets = [fates.get(name, name) for name in dataset.classes]
    classes = tuple(dict.fromkeys(target for target in targets if isinstance(target, str)))
    dataset = dataset.relabelled(classes, [classes.index(to) if isinstance(to, str) else to for to in targets])
    return dataset.as_one_class() if settings.one_class else dataset

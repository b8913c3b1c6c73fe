"""The split that a dataset states for itself: in its data.yaml, in list files, or by its folders' names."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from hmdnet.data.dataset import SplitName
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import is_picture
from hmdnet.text import read_text, read_yaml

# A picture named twice goes to the later entry, so `val` claims its share of `trainval`.
_SPELLINGS: dict[str, SplitName] = {
    "trainval": "train",
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def is_split_list(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and file.stem.lower() in _SPELLINGS


def given_split(
    root: Path, files: list[Path], pictures: list[Path], config: Path | None, notes: list[str]
) -> dict[Path, SplitName]:
    """Each picture's split, as far as the dataset says."""
    named = _from_config(config, pictures, notes) if config else {}
    named = named or _from_lists(files, pictures, notes) or _from_folders(root, pictures)

    split: dict[Path, SplitName] = {}
    trained_on = set(named.get("train", ()))
    for spelling, name in _SPELLINGS.items():
        members = named.get(spelling, [])
        held_out = [picture for picture in members if name == "train" or picture not in trained_on]
        if len(held_out) < len(members):
            notes.append(f"{len(members) - len(held_out)} pictures are in both train and {name}; kept in train only")
        split.update(dict.fromkeys(held_out, name))
    return split


def _from_config(config: Path, pictures: list[Path], notes: list[str]) -> dict[str, list[Path]]:
    settings = read_yaml(config)
    named: dict[str, list[Path]] = defaultdict(list)
    for spelling in _SPELLINGS:
        entries = settings.get(spelling) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = _locate(config.parent, f"{settings.get('path') or '.'}/{entry}")
            if path is None:
                notes.append(f"{config}: `{spelling}` names {entry}, which is not in the dataset")
            elif path.is_dir():
                named[spelling] += [picture for picture in pictures if picture.is_relative_to(path)]
            else:
                named[spelling] += _read_list(path, pictures, notes)
    return named


def _from_lists(files: list[Path], pictures: list[Path], notes: list[str]) -> dict[str, list[Path]]:
    named: dict[str, list[Path]] = defaultdict(list)
    for file in filter(is_split_list, files):
        # VOC keeps the splits of its other tasks beside ImageSets/Main.
        if file.parent.name not in ("Segmentation", "Layout", "Action"):
            named[file.stem.lower()] += _read_list(file, pictures, notes)
    return named


def _from_folders(root: Path, pictures: list[Path]) -> dict[str, list[Path]]:
    named = defaultdict(list)
    for picture in pictures:
        folders = [part for part in map(str.lower, picture.relative_to(root).parent.parts) if part in _SPELLINGS]
        if folders:
            named[folders[-1]].append(picture)
    return named


def _parts(written: str) -> list[str]:
    return [part for part in PurePosixPath(written.replace("\\", "/")).parts if part not in ("/", "..")]


def _locate(folder: Path, written: str) -> Path | None:
    """Paths in a data.yaml are often from another machine: take the longest ending that exists here."""
    parts = _parts(written)
    endings = (folder.joinpath(*parts[start:]) for start in range(len(parts) or 1))
    return next((path for path in endings if path.exists()), None)


def _read_list(file: Path, pictures: list[Path], notes: list[str]) -> list[Path]:
    """A line is a picture's name or path, with or without its suffix, perhaps from another machine."""
    by_ending = defaultdict(list)
    for picture in pictures:
        parts = [part.casefold() for part in picture.with_suffix("").parts]
        for start in range(len(parts)):
            by_ending[tuple(parts[start:])].append(picture)

    listed = []
    for number, line in enumerate(map(str.strip, read_text(file).splitlines()), 1):
        if not line:
            continue
        parts = _parts((line.rpartition(".")[0] if is_picture(Path(line)) else line).casefold())
        matches = next(filter(None, (by_ending.get(tuple(parts[start:])) for start in range(len(parts)))), [])
        if len(matches) > 1:
            raise HmdnetError(f"{file} line {number}: {line} may be {matches[0]} or {matches[1]}. Give its folder.")
        if not matches:
            notes.append(f"{file} line {number}: there is no picture {line}")
        listed += matches
    return listed

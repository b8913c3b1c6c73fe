"""The split that a dataset states for itself: in its labels, in list files, or by its folders' names."""

import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from hmdnet.data.dataset import SPLITS, Findings, SplitName
from hmdnet.data.written_paths import PictureIndex, folded, parts_of
from hmdnet.errors import HmdnetError
from hmdnet.text import read_text
from hmdnet.yaml_file import read_yaml

Named = dict[str, list[Path]]  # pictures by the dataset's own word for their split

_BOTH = "trainval"  # VOC's train, before validation is taken from it
_SPELLINGS: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
    _BOTH: "train",
}


@cache
def split_named(word: str) -> SplitName | None:
    """As in val, val2017 or val_set."""
    return _SPELLINGS.get(re.sub(r"(20\d\d|[-_ ]?(set|data|images))$", "", word.lower()))


def is_split_list(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and split_named(file.stem) is not None


def allowed_splits(
    root: Path, files: list[Path], pictures: list[Path], named: Named, findings: Findings
) -> dict[Path, tuple[tuple[SplitName, ...], bool]]:
    """Where each picture may go, and whether the dataset says so. One that its lists pass over is missing."""
    by_folder = _from_folders(root, pictures)
    listed = named or _from_lists(files, pictures, findings)
    if named:
        # A split that the labels leave out, or name by a wrong path, may still have its folder.
        for word in sorted(by_folder):
            if split_named(word) not in set(map(split_named, named)):
                findings.notes.append(f"no usable {split_named(word)} split is named; took the folder {word}")
                listed = {**listed, word: by_folder[word]}
    split = _resolve(listed or by_folder, findings)

    given = set(split.values())
    if "val" in given or "test" in given:
        train: tuple[SplitName, ...] = ("train",) if "val" in given else ("train", "val")
    else:
        train = SPLITS
    allowed = {picture: (train if name == "train" else (name,), True) for picture, name in split.items()}
    if "train" not in given or not listed:
        allowed = dict.fromkeys(pictures, (train, False)) | allowed
    return allowed


def splits_in_config(config: Path, pictures: list[Path], findings: Findings) -> Named:
    settings = read_yaml(config)
    named: Named = defaultdict(list)
    for word in filter(settings.get, _SPELLINGS):
        for entry in settings[word] if isinstance(settings[word], list) else [settings[word]]:
            base = settings.get("path") or "."
            if isinstance(entry, list | dict) or isinstance(base, list | dict):
                raise HmdnetError(f"{config}: `path` should be a path, and `{word}` a path or a list of them")
            path = _locate(config.parent, str(base), str(entry))
            if path is None:
                findings.notes.append(f"{config}: `{word}` names {entry}, which is not in the dataset")
            elif path.is_dir():
                named[word] += [picture for picture in pictures if picture.parts[: len(path.parts)] == path.parts]
            else:
                named[word] += _read_list(path, PictureIndex(pictures), findings)
    return named


def _resolve(named: Named, findings: Findings) -> dict[Path, SplitName]:
    """A picture that is named twice goes to the first of train, val and test."""
    split: dict[Path, SplitName] = {}
    for name in SPLITS:
        words = [word for word in named if split_named(word) == name and not word.lower().startswith(_BOTH)]
        earlier = Counter(split.setdefault(picture, name) for word in words for picture in named[word])
        for other in sorted(earlier.keys() - {name}):
            findings.notes.append(f"{earlier[other]} pictures are in both {other} and {name}; kept in {other} only")
    rest = (picture for word in named if word.lower().startswith(_BOTH) for picture in named[word])
    return dict.fromkeys(rest, SPLITS[0]) | split


def _from_lists(files: list[Path], pictures: list[Path], findings: Findings) -> Named:
    # VOC keeps the splits of its other tasks beside ImageSets/Main.
    lists = [
        file for file in filter(is_split_list, files) if file.parent.name not in ("Segmentation", "Layout", "Action")
    ]
    index = PictureIndex(pictures if lists else [])
    named: Named = defaultdict(list)
    for file in lists:
        named[file.stem] += _read_list(file, index, findings)
    return {word: listed for word, listed in named.items() if listed}


def _from_folders(root: Path, pictures: list[Path]) -> Named:
    named = defaultdict(list)
    for picture in pictures:
        if folders := list(filter(split_named, picture.parts[len(root.parts) : -1])):
            named[folders[-1]].append(picture)
    return named


def _locate(folder: Path, base: str, entry: str) -> Path | None:
    """Paths in a data.yaml are often from another machine: take the longest ending that exists here."""
    own = parts_of(entry)
    parts = parts_of(base) + own
    # `images` alone does not stand for `train/images`, as it may hold every split.
    shortest = 2 if len(own) > 1 and own[-1].lower() == "images" else 1
    endings = (parts[start:] for start in range(max(len(parts) - shortest, 0) + 1))
    return next(filter(None, (_descend(folder, ending) for ending in endings)), None)


def _descend(path: Path, names: list[str]) -> Path | None:
    for name in names:
        matches = [child for child in (path.iterdir() if path.is_dir() else ()) if folded(child.name) == folded(name)]
        if not matches:
            return None
        path = path / name if path / name in matches else matches[0]
    return path


def _read_list(file: Path, index: PictureIndex, findings: Findings) -> list[Path]:
    """A line is a picture's name or path, with or without its suffix."""
    listed = []
    for number, line in enumerate(map(str.strip, read_text(file).splitlines()), 1):
        if line and (picture := index.find(line, f"{file} line {number}", near=file)):
            listed.append(picture)
        elif line:
            findings.left_out.append(f"{file} line {number}: there is no picture {line}")
    return listed

"""The split that a dataset states for itself: in its data.yaml, in list files, or by its folders' names."""

from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from hmdnet.data.dataset import SplitName
from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import is_picture
from hmdnet.text import read_text, read_yaml

# A picture named twice goes to the earlier entry.
_SPELLINGS: dict[str, SplitName] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
    "trainval": "train",
}


def is_split_list(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and file.stem.lower() in _SPELLINGS


def given_split(
    root: Path, files: list[Path], pictures: list[Path], config: Path | None, notes: list[str]
) -> dict[Path, SplitName]:
    """Each picture's split, as far as the dataset says."""
    by_folder = _from_folders(root, pictures)
    named = _from_config(config, pictures, notes) if config else {}
    if named:
        # A split that the file leaves out, or names by a wrong path, may still have its folder.
        stated = {_SPELLINGS[spelling] for spelling in named}
        for spelling in sorted(by_folder):
            if _SPELLINGS[spelling] not in stated:
                notes.append(
                    f"{config}: gives no usable {_SPELLINGS[spelling]} split; took the folder named {spelling}"
                )
                named[spelling] = by_folder[spelling]
    named = named or _from_lists(files, pictures, notes) or by_folder

    split: dict[Path, SplitName] = {}
    for spelling, name in _SPELLINGS.items():
        earlier = Counter(split.setdefault(picture, name) for picture in named.get(spelling, []))
        for other, count in earlier.items():
            if other != name and spelling != "trainval":
                notes.append(f"{count} pictures are in both {other} and {name}; kept in {other} only")
    return split


def _from_config(config: Path, pictures: list[Path], notes: list[str]) -> dict[str, list[Path]]:
    settings = read_yaml(config)
    named: dict[str, list[Path]] = defaultdict(list)
    for spelling in _SPELLINGS:
        entries = settings.get(spelling) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = _locate(config.parent, str(settings.get("path") or "."), str(entry))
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


def _locate(folder: Path, base: str, entry: str) -> Path | None:
    """Paths in a data.yaml are often from another machine: take the longest ending that exists here."""
    own = _parts(entry)
    parts = _parts(base) + own
    # `images` alone does not stand for `train/images`, as it may hold every split.
    shortest = 2 if len(own) > 1 and own[-1].lower() == "images" else 1
    endings = (folder.joinpath(*parts[start:]) for start in range(max(len(parts) - shortest, 0) + 1))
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

"""Which label file belongs to which picture."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

from hmdnet.errors import HmdnetError

# Folders that only say what kind of file they hold, and so differ between a picture's path and its label's.
_KIND_FOLDERS = frozenset(
    {"images", "image", "imgs", "img", "jpegimages", "pictures", "labels", "label", "annotations", "annots", "xml"}
)


def pair_labels(pictures: list[Path], labels: list[Path]) -> dict[Path, Path]:
    """Map pictures to label files: by place and name first, then the rest by name alone."""
    pairs: dict[Path, Path] = {}
    for key in (_place_and_name, _name):
        taken = set(pairs.values())
        free_pictures = _group([picture for picture in pictures if picture not in pairs], key)
        for shared, files in _group([label for label in labels if label not in taken], key).items():
            candidates = free_pictures.get(shared, [])
            if len(candidates) == len(files) == 1:
                pairs[candidates[0]] = files[0]
            elif candidates:
                names = ", ".join(map(str, [*files, *candidates]))
                raise HmdnetError(f"cannot tell which label file belongs to which picture: {names}. Rename them.")
    return pairs


def _name(path: Path) -> str:
    return path.stem.casefold()


def _place_and_name(path: Path) -> tuple[str, ...]:
    return (*(part for part in map(str.casefold, path.parent.parts) if part not in _KIND_FOLDERS), _name(path))


def _group(paths: list[Path], key: Callable[[Path], Hashable]) -> dict[Hashable, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups

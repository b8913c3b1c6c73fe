"""Which label file belongs to which picture."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

from hmdnet.data.dataset import Findings
from hmdnet.data.formats.labelling import PICK_LABELS
from hmdnet.data.written_paths import folded, without_picture_suffix
from hmdnet.errors import HmdnetError

# Folders that only say what kind of file they hold, and so differ between a picture's path and its label's.
_KIND_FOLDERS = frozenset(
    {"images", "image", "imgs", "img", "jpegimages", "pictures", "labels", "label", "annotations", "annots", "xml"}
)


def pair_labels(pictures: list[Path], labels: list[Path], findings: Findings) -> dict[Path, Path]:
    """Map pictures to label files: by place and name first, then the rest by name alone."""
    pairs: dict[Path, Path] = {}
    for key in (_place_and_name, bare_name):
        taken, orderly = set(pairs.values()), {picture.parent for picture in pairs}
        free_pictures = _group([picture for picture in pictures if picture not in pairs], key)
        for shared, files in _group([label for label in labels if label not in taken], key).items():
            candidates = free_pictures.get(shared, [])
            if len(candidates) == len(files) == 1:
                pairs[candidates[0]] = files[0]
                if candidates[0].parent in orderly:
                    findings.repairs.append(f"{files[0]}: lies apart from its like; taken for {candidates[0]} by name")
            elif candidates:
                names = ", ".join(map(str, [*files[:3], *candidates[:3]]))
                way_out = "Rename them" if len(files) == 1 else f"Rename them, or {PICK_LABELS}"
                raise HmdnetError(f"cannot tell which label file belongs to which picture: {names}. {way_out}.")
    return pairs


def report_orphans(labels: list[Path], pairs: dict[Path, Path], findings: Findings) -> None:
    paired = set(pairs.values())
    findings.unusable += [f"{file}: has no picture" for file in labels if file not in paired]


def bare_name(path: Path) -> str:
    """Some tools keep the picture's suffix in the label's name, as in a.jpg.txt."""
    return without_picture_suffix(folded(path.stem))


def _place_and_name(path: Path) -> tuple[str, ...]:
    return (*(part for part in map(folded, path.parts[:-1]) if part not in _KIND_FOLDERS), bare_name(path))


def _group(paths: list[Path], key: Callable[[Path], Hashable]) -> dict[Hashable, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups

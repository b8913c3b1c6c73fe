"""Paths as label files and lists have them: often from another machine, another system, or a URL."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from hmdnet.errors import HmdnetError
from hmdnet.runtime.pictures import PICTURE_SUFFIXES


def folded(text: str) -> str:
    """As Windows and macOS compare names, and as a person sees a no-break space."""
    return unicodedata.normalize("NFC", text).casefold().replace("\xa0", " ")


def parts_of(written: str) -> list[str]:
    return [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]


def without_picture_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in PICTURE_SUFFIXES else name


class PictureIndex:
    def __init__(self, pictures: Iterable[Path]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        by_name = defaultdict(list)
        for picture in pictures:
            by_name[folded(picture.stem)].append(picture)
        for name, namesakes in by_name.items():
            self._by_ending[name,] = namesakes
            for picture in namesakes if len(namesakes) > 1 else ():
                folders = tuple(map(folded, picture.parts[:-1]))
                for start in range(len(folders)):
                    self._by_ending[*folders[start:], name].append(picture)

    def find(self, written: str, place: str, near: Path) -> Path | None:
        """The picture with the longest ending in common. Of several, the one that has most in common with `near`."""
        matches = self._matches(written) or self._matches(unquote(written).replace("?d=", "/"))
        if len(matches) > 1:
            closeness = [_closeness(picture, written, near) for picture in matches]
            best = max(closeness)
            matches = [picture for picture, own in zip(matches, closeness, strict=True) if own == best]
        if len(matches) > 1:
            raise HmdnetError(f"{place}: {written} may be {matches[0]} or {matches[1]}. Give its folder.")
        return matches[0] if matches else None

    def _matches(self, written: str) -> list[Path]:
        parts = tuple(parts_of(without_picture_suffix(folded(written))))
        return next(filter(None, (self._by_ending.get(parts[start:]) for start in range(len(parts)))), [])


def _closeness(picture: Path, written: str, near: Path) -> tuple[int, ...]:
    """The same suffix; then a shared folder; then a folder named in the file's name, as in instances_train.json."""
    return (
        folded(written).endswith(folded(picture.suffix)),
        sum(folder in picture.parents for folder in near.parents),
        any(folded(folder) in re.split(r"[-_. ]", folded(near.stem)) for folder in picture.parts[-3:-1]),
    )

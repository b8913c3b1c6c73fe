"""Which pictures are near-duplicates: equal files, copies by their names or pixels, and a video's adjacent frames."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hmdnet.data.decoding import Decoded
from hmdnet.data.likeness import are_alike, oriented
from hmdnet.data.looks import Looks
from hmdnet.data.neighbours import nearest
from hmdnet.data.videos import adjacent_frames

Link = tuple[int, int]

_NEIGHBOURS = 8
_LEAST_CORRELATION = 0.75
_MISSES = 2  # after so many neighbours that only seemed alike, the more distant ones are not tried
_BLOCK = 2048
_COPY_ENDING = re.compile(r"(\.rf\.\w+|[-_ ]+(aug(mented)?|flip(ped)?|mirror(ed)?|rot(ated)?|copy)[-_ ]?\d*)+$", re.I)


def find_links(decoded: Decoded, looks: Looks) -> list[Link]:
    """Pairs of indices into the decoded samples."""
    names = [sample.name for sample in decoded.samples]
    links = [*_sharing(decoded.hashes), *_sharing(_originals(names)), *adjacent_frames(decoded, looks)]
    tried: set[Link] = set()
    searched = np.unique(decoded.hashes, return_index=True)[1]
    # In a large bunch of copies every neighbour is another copy. So one of each group searches again.
    while len(searched) > 1:
        found = list(_alike(decoded, looks, np.sort(searched), tried))
        links += found
        _, leaders, sizes = np.unique(groups_of(len(names), links)[searched], return_index=True, return_counts=True)
        if not found or sizes.max() <= _NEIGHBOURS:
            break
        searched = searched[leaders]
    return links


def groups_of(count: int, links: list[Link]) -> np.ndarray:
    """A number for each picture, which it shares with all that it is linked to, directly or not."""
    first, second = np.array(links, np.int64).reshape(-1, 2).T
    return connected_components(coo_array((np.ones(len(links)), (first, second)), (count, count)), directed=False)[1]


def _alike(decoded: Decoded, looks: Looks, members: np.ndarray, tried: set[Link]) -> Iterator[Link]:
    neighbours = members[nearest(looks.spectra[members], _NEIGHBOURS)]
    for start in range(0, len(members), _BLOCK):
        own, others = members[start : start + _BLOCK], neighbours[start : start + _BLOCK]
        orientations, correlations = looks.best_orientations(own, others)
        for index, *candidates in zip(
            *(part.tolist() for part in (own, correlations, others, orientations)), strict=True
        ):
            misses = 0
            for correlation, other, orientation in sorted(zip(*candidates, strict=True), reverse=True):
                if correlation < _LEAST_CORRELATION or misses == _MISSES:
                    break
                pair = min(index, other), max(index, other)
                if other == index or pair in tried:
                    continue
                tried.add(pair)
                if are_alike(oriented(decoded.thumbnail(index), orientation), decoded.thumbnail(other)):
                    yield pair
                else:
                    misses += 1


def _originals(names: list[str]) -> Iterator[Hashable]:
    """Augmenters add an ending to the original's name. Roboflow's copies may be in any folder of their source."""
    for path in map(PurePosixPath, names):
        yield None if ".rf." in path.name else path.parent, _COPY_ENDING.sub("", path.stem)


def _sharing(keys: Iterable[Hashable]) -> Iterator[Link]:
    alike = defaultdict(list)
    for index, key in enumerate(keys):
        alike[key].append(index)
    for members in alike.values():
        # Twice over, so that leaving one picture out does not part the others.
        yield from pairwise(members)
        yield from ((members[0], other) for other in members[2:])

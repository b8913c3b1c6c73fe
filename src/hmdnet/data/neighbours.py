"""Each vector's nearest neighbours, roughly, without comparing every pair: a forest of random projection trees."""

from collections.abc import Iterator

import numpy as np

_LEAF = 1024  # up to this many vectors are compared in full
_TREES = 4


def nearest(vectors: np.ndarray, count: int) -> np.ndarray:
    """(N, count) indices for (N, D) unit vectors, nearest first. A vector's own index fills any spare places."""
    random = np.random.default_rng(0)
    found = np.repeat(np.arange(len(vectors))[:, None], count, axis=1)
    likeness = np.full(found.shape, -np.inf, np.float32)
    for _ in range(_TREES if len(vectors) > _LEAF else 1):
        for leaf in _leaves(vectors, np.arange(len(vectors)), random):
            products = vectors[leaf] @ vectors[leaf].T
            np.fill_diagonal(products, -np.inf)
            best = np.argpartition(-products, min(count, len(leaf) - 1), axis=1)[:, :count]
            scores = np.take_along_axis(products, best, axis=1)
            scores[(leaf[best][:, :, None] == found[leaf][:, None]).any(axis=2)] = -np.inf  # known from another tree
            indices, scores = np.hstack([found[leaf], leaf[best]]), np.hstack([likeness[leaf], scores])
            order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
            found[leaf], likeness[leaf] = (np.take_along_axis(values, order, axis=1) for values in (indices, scores))
    return found


def _leaves(vectors: np.ndarray, members: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    if len(members) <= _LEAF:
        yield members
        return
    # The line between two members follows whatever varies among them, be it only the vehicle on a fixed background.
    first, second = vectors[random.choice(members, 2, replace=False)]
    for half in np.array_split(members[np.argsort(vectors[members] @ (first - second), kind="stable")], 2):
        yield from _leaves(vectors, half, random)

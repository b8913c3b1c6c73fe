"""Short descriptions of what pictures look like, from which the pairs worth comparing are picked."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from hmdnet.data.likeness import ORIENTATIONS, oriented

_SIDE = 16
_FREQUENCIES = np.triu_indices(12)
_SKETCH_SIDE = 8


@dataclass(frozen=True)
class Looks:
    layouts: np.ndarray  # (N, 16, 16) grey, each of mean 0 and length 1
    spectra: np.ndarray  # (N, D) of length 1, and the same for a mirrored or turned picture

    @classmethod
    def of(cls, thumbnails: Iterable[np.ndarray], count: int) -> Looks:
        layouts = np.empty((count, _SIDE, _SIDE), np.float32)
        spectra = np.empty((count, len(_FREQUENCIES[0])), np.float32)
        for index, pixels in enumerate(thumbnails):
            grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).astype(np.float32)
            small = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
            layouts[index] = cv2.normalize(small - cv2.mean(small)[0], layouts[index])
            strengths = np.abs(cv2.dct(layouts[index]))
            spectra[index] = (strengths + strengths.T)[_FREQUENCIES]
        return cls(layouts, spectra / np.maximum(np.linalg.norm(spectra, axis=1, keepdims=True), 1e-9))

    def correlation(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of the pictures at two arrays of indices, pair by pair."""
        return np.einsum("nij,nij->n", self.layouts[first], self.layouts[second])

    def best_orientations(self, own: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For N pictures and (N, K) others: how each should be oriented to match, and the correlation then."""
        turned = np.stack([oriented(self.layouts[own], way, axes=(1, 2)) for way in range(ORIENTATIONS)], axis=1)
        products = self.layouts[others].reshape(*others.shape, -1) @ turned.reshape(
            len(own), ORIENTATIONS, -1
        ).swapaxes(1, 2)
        return products.argmax(axis=2), products.max(axis=2)

    def sketch(self, index: int) -> int:
        """64 bits, few of which change when a picture is saved again."""
        small = cv2.resize(self.layouts[index], (_SKETCH_SIDE, _SKETCH_SIDE), interpolation=cv2.INTER_AREA)
        return int.from_bytes(np.packbits(small > 0).tobytes())

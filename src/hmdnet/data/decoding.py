"""Decoding a dataset's pictures on every core."""

from collections.abc import Iterator

import numpy as np

from hmdnet.data.dataset import Dataset, Sample
from hmdnet.errors import HmdnetError
from hmdnet.progress import progress_bar
from hmdnet.runtime.ahead import run_ahead
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import read_picture


def decode_samples(dataset: Dataset, input_wh: tuple[int, int]) -> Iterator[tuple[Sample, np.ndarray]]:
    """Each sample with its letterboxed pixels, in order. A damaged picture goes to the dataset's notes instead."""

    def prepare(sample: Sample) -> np.ndarray:
        return letterbox(read_picture(dataset.root / sample.name, input_wh), input_wh)[0]

    with progress_bar() as bar:
        for sample, job in bar.track(run_ahead(prepare, dataset.samples), len(dataset.samples), description="reading"):
            try:
                yield sample, job.result()
            except HmdnetError as error:
                dataset.notes.append(f"{error}; left out")

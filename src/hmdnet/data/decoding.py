"""Decoding a dataset's pictures on every core."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hmdnet.data.dataset import Dataset, Sample
from hmdnet.errors import HmdnetError
from hmdnet.progress import progress_bar
from hmdnet.runtime.letterbox import letterbox
from hmdnet.runtime.pictures import read_picture

_CHUNK = 64  # pictures held in memory at a time


def decode_samples(dataset: Dataset, input_wh: tuple[int, int]) -> Iterator[tuple[Sample, np.ndarray]]:
    """Each sample with its letterboxed pixels, in order. A damaged picture goes to the dataset's notes instead."""

    def prepare(sample: Sample) -> np.ndarray:
        return letterbox(read_picture(dataset.root / sample.name, input_wh), input_wh)[0]

    with ThreadPoolExecutor() as pool, progress_bar() as bar:
        task = bar.add_task("reading pictures", total=len(dataset.samples))
        for start in range(0, len(dataset.samples), _CHUNK):
            jobs = [(sample, pool.submit(prepare, sample)) for sample in dataset.samples[start : start + _CHUNK]]
            for sample, job in jobs:
                try:
                    yield sample, job.result()
                except HmdnetError as error:
                    dataset.notes.append(f"{error}; left out")
                bar.advance(task)

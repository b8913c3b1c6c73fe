"""A detector's accuracy on a stored split, or on a dataset as read."""

from hmdnet.data.dataset import Dataset
from hmdnet.data.decoding import each_picture
from hmdnet.data.store import Split
from hmdnet.errors import HmdnetError
from hmdnet.progress import progress_bar
from hmdnet.runtime.accuracy import AP_MIN_SCORE, Accuracy
from hmdnet.runtime.detector import Detector


def score_detector(detector: Detector, split: Split) -> Accuracy:
    found = [
        detector.select(detector.backend(pixels), placement, AP_MIN_SCORE)
        for pixels, placement in zip(split.pixels, split.placements, strict=True)
    ]
    return Accuracy(split.labels, found, detector.classes)


def score_dataset(detector: Detector, dataset: Dataset) -> Accuracy:
    """The dataset's classes must be the detector's."""
    truth, found, detect = [], [], detector.side_by_side()
    with progress_bar() as bar:
        pictures = each_picture(dataset.samples, lambda sample: detect(sample.file, AP_MIN_SCORE), dataset.findings)
        for sample, boxes in bar.track(pictures, len(dataset.samples), description="scoring"):
            truth.append(sample.labels)
            found.append(boxes)
    if not any(labels.counted for labels in truth):
        raise HmdnetError(
            f"{dataset.source}: these pictures have no box of the model's classes ({', '.join(detector.classes)})"
        )
    return Accuracy(truth, found, detector.classes)

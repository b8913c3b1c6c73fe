"""Measuring the base, pruned and exported models side by side, on this machine."""

import numpy as np
import torch

from hmdnet.data.scoring import score_detector
from hmdnet.data.store import Store
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.inference import TorchBackend
from hmdnet.pipeline.evidence import Comparison, Measurement, Scores
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.runnable import Runnable
from hmdnet.runtime.timing import step_times_ms
from hmdnet.training.hardware import Hardware

_TIMED_FRAMES = 200


def compare(base: Checkpoint, pruned: Checkpoint, bundle: Bundle, store: Store, files: list[bytes]) -> Comparison:
    """AP comes from the store. Time comes from original `files`, since decoding them is part of a frame."""

    def measure(detector: Detector, checkpoint: Checkpoint) -> Measurement:
        graph = ChannelGraph.of(checkpoint.model)
        p50, p95 = np.percentile(step_times_ms(detector, files, _TIMED_FRAMES).sum(axis=1), [50, 95])
        scores = {}
        for name, split in store.splits.items():
            if name != "train" and any(labels.counted for labels in split.labels):
                accuracy = score_detector(detector, split)
                scores[name] = Scores(
                    ap50=accuracy.ap50, ap50_95=accuracy.ap50_95, ap50_interval=accuracy.ap50_interval()
                )
        return Measurement(
            backend=detector.backend.name,
            parameters=graph.cost().parameters,
            gflops=graph.cost().gflops,
            widths={group: graph.widths[group] for group in graph.prunable},
            val=scores["val"],
            test=scores.get("test"),
            p50_ms=p50,
            p95_ms=p95,
        )

    def in_pytorch(checkpoint: Checkpoint) -> Measurement:
        backend = TorchBackend(checkpoint.model.to(memory_format=torch.channels_last), checkpoint.input_wh)
        return measure(Detector(backend, checkpoint.classes, bundle.manifest.score_threshold), checkpoint)

    # The exported model goes first, before PyTorch's threads and allocator settings can colour its times.
    exported = measure(Detector.of(Runnable(bundle)), pruned)
    Hardware.choose("cpu")
    return Comparison(base=in_pytorch(base), pruned=in_pytorch(pruned), exported=exported)

"""Packing a checkpoint into a bundle, and proving that the bundle finds PyTorch's boxes."""

from typing import get_args

import numpy as np

from hmdnet.data.scoring import score_detector
from hmdnet.data.store import Split, Store
from hmdnet.errors import HmdnetError
from hmdnet.export.onnx import to_onnx
from hmdnet.export.precisions import to_fp16, to_fp32, to_int8
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.inference import TorchBackend
from hmdnet.runtime.accuracy import Accuracy
from hmdnet.runtime.backend import Backend
from hmdnet.runtime.bundle import Bundle, sha256
from hmdnet.runtime.checks import run_checks
from hmdnet.runtime.detector import Detector
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.manifest import ExpectedBox, Manifest
from hmdnet.runtime.onnx_backend import OnnxBackend
from hmdnet.runtime.pictures import to_jpeg
from hmdnet.runtime.runnable import Runnable

_CALIBRATION_PICTURES = 128
_CHECK_PICTURES = 4
_PARITY_PICTURES = 32
_MAX_BOX_ERROR = 0.25  # pixels
_MAX_SCORE_ERROR = 1e-3
_THRESHOLD_MARGIN = 0.01  # above the strongest false alarm to be silenced, whose score differs between engines


def make_bundle(
    checkpoint: Checkpoint,
    store: Store,
    merged_classes: bool,
    lineage: dict[str, str],
    max_false_alarms: float | None = None,
) -> tuple[Bundle, dict[str, float]]:
    """The bundle, and the largest differences between its network and PyTorch on validation pictures."""
    validation = store.splits["val"]
    network = to_onnx(checkpoint)
    networks = {precision: _in_precision(network, precision, store) for precision in get_args(Precision)}
    exported = Detector(OnnxBackend(networks["fp32"]), checkpoint.classes, score_threshold=0.5)
    reference = TorchBackend(checkpoint.model, checkpoint.input_wh)
    errors = require_parity(reference, exported.backend, validation.spread(_PARITY_PICTURES))

    threshold = _threshold(score_detector(exported, validation), max_false_alarms)
    # The check pictures ask whether an engine runs its network rightly. What low precision costs is the gate's matter.
    backends: dict[Precision, Backend] = {
        precision: reference if precision == "fp32" else OnnxBackend(data) for precision, data in networks.items()
    }
    detectors = {precision: Detector(backend, checkpoint.classes, threshold) for precision, backend in backends.items()}
    bundle = _assemble(networks, detectors, _check_pictures(validation), store.synthetic, merged_classes, lineage)
    run_checks(Runnable(bundle), exported)
    return bundle, errors


def timing_bundle(checkpoint: Checkpoint, store: Store, precision: Precision) -> Bundle:
    """An untrained network, in a form that any device can measure. At its threshold it finds nothing."""
    network = to_onnx(checkpoint)
    networks: dict[Precision, bytes] = {"fp32": to_fp32(network), precision: _in_precision(network, precision, store)}
    blind = Detector(OnnxBackend(network), checkpoint.classes, score_threshold=1.0)
    pictures = _check_pictures(store.splits["val"])
    return _assemble(
        networks, dict.fromkeys(networks, blind), pictures, store.synthetic, merged_classes=False, lineage={}
    )


def with_checks(bundle: Bundle, pictures: dict[str, bytes]) -> Bundle:
    """The bundle with other check pictures, which have its input's size."""
    manifest = bundle.manifest
    detectors = {precision: Detector.of(Runnable(bundle, precision)) for precision in manifest.networks}
    networks = {precision: bundle.network(precision) for precision in manifest.networks}
    return _assemble(networks, detectors, pictures, manifest.synthetic, manifest.merged_classes, manifest.lineage)


def _threshold(accuracy: Accuracy, max_false_alarms: float | None) -> float:
    best = round(accuracy.best_threshold(), 4)
    if max_false_alarms is None:
        return best
    if all(map(len, accuracy.truth)):
        raise HmdnetError(
            "export.max_false_alarms is set, but every validation picture has a box. "
            "Add pictures without markers, as data.backgrounds does, or set it to null."
        )
    return min(max(best, round(accuracy.quiet_threshold(max_false_alarms) + _THRESHOLD_MARGIN, 4)), 1)


def _in_precision(network: bytes, precision: Precision, store: Store) -> bytes:
    if precision == "int8":
        return to_int8(network, store.splits["train"].spread(_CALIBRATION_PICTURES))
    return to_fp16(network) if precision == "fp16" else to_fp32(network)


def _assemble(
    networks: dict[Precision, bytes],
    detectors: dict[Precision, Detector],
    pictures: dict[str, bytes],
    synthetic: bool,
    merged_classes: bool,
    lineage: dict[str, str],
) -> Bundle:
    files = {f"{precision}.onnx": data for precision, data in networks.items()} | pictures
    manifest = Manifest(
        classes=detectors["fp32"].classes,
        merged_classes=merged_classes,
        input_wh=detectors["fp32"].backend.input_wh,
        score_threshold=detectors["fp32"].score_threshold,
        synthetic=synthetic,
        networks={precision: f"{precision}.onnx" for precision in networks},
        checks={
            name: {precision: _expected(detector, data) for precision, detector in detectors.items()}
            for name, data in pictures.items()
        },
        sha256={name: sha256(data) for name, data in files.items()},
        lineage=lineage,
    )
    return Bundle.of(manifest, files)


def require_parity(reference: Backend, exported: Backend, pictures: np.ndarray) -> dict[str, float]:
    """Compare every box and score, before NMS could hide a difference."""
    differences = [
        [np.abs(ours - theirs).max() for ours, theirs in zip(exported(pixels), reference(pixels), strict=True)]
        for pixels in pictures
    ]
    box_error, score_error = np.max(differences, axis=0).tolist()
    if not (box_error <= _MAX_BOX_ERROR and score_error <= _MAX_SCORE_ERROR):
        raise HmdnetError(
            f"the ONNX file differs from PyTorch by up to {box_error:.3g} px in boxes and {score_error:.3g} in scores "
            f"(allowed: {_MAX_BOX_ERROR} and {_MAX_SCORE_ERROR}). Install the torch and onnxruntime that uv.lock names."
        )
    return {"box_error_px": box_error, "score_error": score_error}


def _check_pictures(split: Split) -> dict[str, bytes]:
    marked = [index for index, labels in enumerate(split.labels) if labels.counted]
    chosen = marked[:: max(1, len(marked) // _CHECK_PICTURES)][:_CHECK_PICTURES]
    return {f"check-{number}.jpg": to_jpeg(split.pixels[index], 85) for number, index in enumerate(chosen, 1)}


def _expected(detector: Detector, picture: bytes) -> list[ExpectedBox]:
    return [ExpectedBox(**box) for box in detector(picture).to_json()]

"""Lines of text in a small picture, by RapidOCR."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hmdnet.errors import HmdnetError


class Line(NamedTuple):
    """Its edges are fractions of the picture."""

    text: str
    confidence: float  # of the weakest character, since one wrong digit is another cargo
    left: float
    top: float
    right: float
    bottom: float


class Ocr:
    def __init__(self) -> None:
        try:
            import rapidocr  # noqa: PLC0415 - an extra
        except ImportError:
            raise HmdnetError("cargo needs the cargo extra. In a checkout, run: pip install '.[cargo]'") from None
        models = Path(rapidocr.__file__).with_name("models")
        settings = {
            "Global.log_level": "critical",
            "Global.use_cls": False,  # it would turn 1006 into 9001
            "Global.text_score": 0.0,
            # Unless they are named, it may download its models.
            "Det.model_path": str(max(models.glob("*_det_*.onnx"))),
            "Rec.model_path": str(max(models.glob("*_rec_*.onnx"))),
            # By default it enlarges each picture to 736 pixels and pads each line to 320, which takes far longer.
            "Det.limit_side_len": 32,
            "Rec.rec_img_shape": [3, 48, 96],
            "Rec.rec_batch_num": 1,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # the other cores are the frames'
        }
        self._engine = rapidocr.RapidOCR(params=settings)

    def __call__(self, pixels: np.ndarray) -> list[Line]:
        result = self._engine(pixels, return_word_box=True, return_single_char_box=True)
        if not getattr(result, "txts", None):
            return []
        lines = []
        for text, characters, corners in zip(result.txts, result.word_results, result.boxes / pixels.shape[1::-1]):
            confidence = min(score for _, score, _ in characters)
            lines.append(Line("".join(text.split()), confidence, *corners.min(0), *corners.max(0)))
        return lines

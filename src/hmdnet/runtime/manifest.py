"""A bundle's manifest.json."""

import re
from typing import Dict, List, Tuple

from pydantic import Field, PositiveInt, model_validator

from hmdnet.runtime.documents import Document, Frozen, Precision, Sha256

DECODING_PREFIX = "decode/"  # of the names of a network's nodes that must stay in FP32


class ExpectedBox(Frozen):
    xyxy: Tuple[float, float, float, float]
    score: float
    label: str


class Manifest(Document):
    classes: Tuple[str, ...] = Field(min_length=1)
    merged_classes: bool  # every class of the dataset was trained as one
    input_wh: Tuple[PositiveInt, PositiveInt]
    score_threshold: float = Field(gt=0, le=1)
    synthetic: bool  # trained on generated pictures
    networks: Dict[Precision, str]  # ONNX files
    checks: Dict[str, Dict[Precision, List[ExpectedBox]]] = Field(min_length=1)  # pictures, with each network's boxes
    sha256: Dict[str, Sha256] = Field(max_length=32)  # of every other file in the bundle
    lineage: Dict[str, str]

    @model_validator(mode="after")
    def _names_only_its_own_files(self) -> "Manifest":
        for name in self.sha256:
            if not re.fullmatch(r"[a-z0-9-]{1,64}\.(onnx|jpg)", name):
                raise ValueError(f"{name!r} is not the plain name of a network or a picture")
        if "fp32" not in self.networks or not {*self.networks.values(), *self.checks} <= set(self.sha256):
            raise ValueError("it must name an fp32 network, and give the sha256 of every network and check picture")
        for boxes in self.checks.values():
            labels = {box.label for expected in boxes.values() for box in expected}
            if boxes.keys() != self.networks.keys() or not labels <= set(self.classes):
                raise ValueError("each check picture must have boxes of known classes for each network")
        return self

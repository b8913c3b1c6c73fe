"""A bundle's manifest.json. Pydantic evaluates these annotations, so they are spelt as Python 3.8 needs."""

import json
from typing import Dict, List, Tuple

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from hmdnet.errors import HmdnetError

FORMAT_VERSION = 1


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class ExpectedBox(_Frozen):
    xyxy: Tuple[float, float, float, float]
    score: float
    label: str


class Manifest(_Frozen):
    format_version: int = FORMAT_VERSION
    classes: Tuple[str, ...] = Field(min_length=1)
    merged_classes: bool  # every class of the dataset was trained as one
    input_wh: Tuple[PositiveInt, PositiveInt]
    score_threshold: float = Field(gt=0, le=1)
    synthetic: bool  # trained on generated pictures
    networks: Dict[str, str]  # precision: ONNX file
    checks: Dict[str, List[ExpectedBox]]  # picture: the boxes that PyTorch found in it
    sha256: Dict[str, str]  # of every other file in the bundle
    lineage: Dict[str, str]

    @model_validator(mode="after")
    def _names_only_its_own_files(self) -> "Manifest":
        for name in self.sha256:
            if name.startswith(".") or not name.replace(".", "_").replace("-", "_").isidentifier():
                raise ValueError(f"{name!r} is not a plain file name")
        if "fp32" not in self.networks or not {*self.networks.values(), *self.checks} <= set(self.sha256):
            raise ValueError("it must name an fp32 network, and give the sha256 of every network and check picture")
        return self

    @classmethod
    def parse(cls, data: bytes, origin: str) -> "Manifest":
        try:
            if json.loads(data)["format_version"] > FORMAT_VERSION:
                raise HmdnetError(f"{origin}: made by a newer hmdnet. Upgrade to run it.")
            return cls.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
            raise HmdnetError(f"{origin}: manifest.json is damaged: {cause}") from None
        except (ValueError, KeyError, TypeError):
            raise HmdnetError(f"{origin}: manifest.json is not a bundle's manifest, or is damaged") from None

"""params.yaml, validated. The file is the one place for the values; this is the one place for their limits."""

import difflib
import json
import re
from functools import reduce
from itertools import permutations
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError
from ruamel.yaml import YAML

from hmdnet.errors import HmdnetError
from hmdnet.models.names import Architecture
from hmdnet.registry.address import NAME_PATTERN, workspace_root
from hmdnet.text import read_text
from hmdnet.yaml_file import read_yaml

Factor = Annotated[float, Field(ge=1, le=4)]
Points = Annotated[float, Field(ge=0, le=100)]
ClassName = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, values: Any) -> Any:
        for key, value in values.items() if isinstance(values, dict) else ():
            if isinstance(value, bool) and key in cls.model_fields and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"{key} cannot be {str(value).lower()}")
        return values


def _require_pattern(subject: str, pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{subject} not a regular expression: {error}") from None


class Data(_Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # hazard classes are named 3 or 2.1

    source: Path
    merge: tuple[Path, ...]
    backgrounds: tuple[Path, ...]
    format: Literal["auto", "yolo", "voc", "coco"]
    labels: tuple[Path, ...]
    rename: dict[ClassName, ClassName]
    drop: tuple[ClassName, ...]
    ignore: tuple[ClassName, ...]
    one_class: bool
    size: Side | tuple[Side, Side]
    max_unusable: Share
    group_by: str | None
    split_seed: int = Field(ge=0)

    @field_validator("size", mode="wrap")
    @classmethod
    def _one_message_for_both_forms(cls, size: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(size)
        except ValidationError:
            raise PydanticCustomError("input_size", "") from None

    @model_validator(mode="after")
    def _can_be_followed(self) -> Data:
        for key in ("merge", "backgrounds", "labels"):
            for path in getattr(self, key):
                if path.is_absolute() or ".." in path.parts or not path.name:
                    raise ValueError(f"{key} has {path}, but takes paths inside data.source")
        if self.backgrounds and not self.merge:
            raise ValueError(
                "backgrounds lie inside data.source, beside the labelled datasets, so list those in data.merge"
            )
        for first, second in permutations(self.merge + self.backgrounds, 2):
            if first.is_relative_to(second):
                key = "merge" if {first, second}.isdisjoint(self.backgrounds) else "merge with data.backgrounds"
                raise ValueError(f"{key} has {first} and {second}, which would count its pictures twice")
        for path in self.labels if self.merge else ():
            if not any(map(path.is_relative_to, self.merge)):
                raise ValueError(f"labels has {path}, which is in none of data.merge")
        _require_pattern("group_by is", self.group_by or "")
        return self

    @property
    def parts(self) -> list[Path]:
        """Each dataset's path in the workspace."""
        return [self.source / part for part in self.merge + self.backgrounds] or [self.source]


class Augment(_Section):
    mosaic: bool
    mirror: bool
    scale: Factor
    aspect: Factor
    saturation: Factor
    exposure: Factor
    hue: float = Field(ge=0, le=0.5)
    angle: float = Field(ge=0, le=45)
    shape: int = Field(ge=0, le=1024, multiple_of=32)
    window: Side | None
    shrink: float = Field(ge=1, le=8)
    paste: int = Field(ge=0, le=16)
    diamonds: Share
    blur: Share
    night: Share
    fog: Share


class Training(_Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a pattern may be a year

    device: Literal["auto", "cpu", "cuda"]
    precision: Literal["auto", "fp32", "bf16", "fp16"]
    optimizer: Literal["adamw", "sgd"]
    seed: int = Field(ge=0, lt=2**63)
    batch_size: int = Field(ge=2, le=1024)
    processes: int = Field(ge=1, le=64)
    hosts: int = Field(ge=1, le=64)
    compiled: bool
    weights: dict[Annotated[str, Field(min_length=1)], Annotated[float, Field(gt=0, le=100)]]
    augment: Augment

    @model_validator(mode="after")
    def _can_be_followed(self) -> Training:
        # Batch norm needs two values of each channel, and a small picture's coarsest map has one cell.
        if self.batch_size % self.team_size or self.batch_size < 2 * self.team_size:
            raise ValueError(
                f"batch_size is {self.batch_size}, but the {self.team_size} processes need equal shares of at least 2 "
                f"pictures. Make it a multiple of {2 * self.team_size}."
            )
        for pattern in self.weights:
            _require_pattern(f"weights has {pattern}, which is", pattern)
        return self

    @property
    def team_size(self) -> int:
        return self.processes * self.hosts


class Phase(_Section):
    epochs: int = Field(ge=1)
    learning_rate: float = Field(gt=0, le=0.1)


class BasePhase(Phase):
    model: Architecture
    backbone: str = Field(min_length=1)
    start_from: PositiveInt | None

    @property
    def backbone_file(self) -> Path | None:
        return None if self.backbone in ("imagenet", "none") else workspace_root() / Path(self.backbone).expanduser()


class Budget(_Section):
    parameters: PositiveInt | None
    gflops: PositiveFloat | None
    milliseconds: PositiveFloat | None
    device: Name
    precision: Literal["fp32", "fp16", "int8"]
    multiple: int = Field(ge=2, le=64)


class SparsePhase(Phase):
    method: Literal["fade", "l1"]
    l1_lambda: float = Field(gt=0, le=1)


class Prune(_Section):
    ratio: Annotated[float, Field(gt=0)] | None
    method: Literal["normal", "regular"]
    max_ap50_loss: Points

    @model_validator(mode="after")
    def _ratio_is_a_share(self) -> Prune:
        if self.ratio and self.ratio >= 1:
            raise ValueError(f"ratio is {self.ratio:g}, but it should be a share below 1, as in 0.7 for 70%")
        return self


class FinetunePhase(Phase):
    distil: bool


class Export(_Section):
    max_false_alarms: Share | None


class Benchmark(_Section):
    devices: dict[Name, Literal["auto", "tensorrt", "onnxruntime"]] = Field(min_length=1)
    precisions: list[Literal["fp32", "fp16", "int8"]]
    timed_seconds: float = Field(ge=0, le=600)
    offline_seconds: float = Field(gt=0)
    timeout_minutes: float = Field(gt=0)

    @model_validator(mode="after")
    def _has_a_reference(self) -> Benchmark:
        if "fp32" not in self.precisions or len(set(self.precisions)) < len(self.precisions):
            raise ValueError("precisions must name each at most once, and fp32, which the others are held against")
        return self


class Gate(_Section):
    min_ap50: Points
    max_false_alarms: Share
    max_p95_ms: PositiveFloat
    max_p95_ms_on: dict[Name, PositiveFloat]
    max_loss_to_fp32: Points
    max_loss_to_champion: Points
    optional_devices: list[Name]

    @model_validator(mode="after")
    def _floor_is_in_points(self) -> Gate:
        if 0 < self.min_ap50 < 1:
            raise ValueError(f"min_ap50 is {self.min_ap50:g}, but AP50 runs to 100. Write {100 * self.min_ap50:g}.")
        return self

    def p95_limit(self, device: str) -> float:
        return self.max_p95_ms_on.get(device, self.max_p95_ms)


class Promote(_Section):
    name: Name
    approval: bool


class Params(_Section):
    data: Data
    training: Training
    train_base: BasePhase
    budget: Budget
    train_sparse: SparsePhase
    prune: Prune
    finetune: FinetunePhase
    export: Export
    benchmark: Benchmark
    gate: Gate
    promote: Promote

    @model_validator(mode="after")
    def _gate_names_known_devices(self) -> Params:
        for key in ("optional_devices", "max_p95_ms_on"):
            if unknown := [device for device in getattr(self.gate, key) if device not in self.benchmark.devices]:
                raise ValueError(f"gate.{key} names {unknown[0]}, which is not in benchmark.devices")
        if set(self.benchmark.devices) <= set(self.gate.optional_devices):
            raise ValueError("gate.optional_devices names every device, which would let any model pass")
        return self

    @model_validator(mode="after")
    def _time_budget_is_measured(self) -> Params:
        budget = self.budget
        if budget.milliseconds and budget.device not in self.benchmark.devices:
            raise ValueError(f"budget.device is {budget.device}, which is not in benchmark.devices")
        if budget.milliseconds and budget.precision not in self.benchmark.precisions:
            raise ValueError(f"budget.precision is {budget.precision}, which is not in benchmark.precisions")
        if budget.milliseconds and self.prune.ratio:
            raise ValueError("prune.ratio takes the budget's place, so set it or budget.milliseconds to null")
        return self

    @classmethod
    def load(cls, path: Path) -> Params:
        try:
            return cls.model_validate(read_yaml(path))
        except ValidationError as error:
            raise HmdnetError("\n".join(f"{path}: {fault}" for fault in _explain(error))) from None

    def why_unused(self, key: str) -> str | None:
        """For a setting that another one leaves without effect."""
        cases = [
            (self.train_base.start_from, r"train_base\.(?!start_from)|prune\.(ratio|method)", "start_from is set"),
            (self.prune.ratio, r"budget\.", "prune.ratio takes the budget's place"),
            (not self.prune.ratio, r"prune\.method", "prune.ratio is null"),
            (not self.budget.milliseconds, r"budget\.(device|precision)", "budget.milliseconds is null"),
            (self.train_sparse.method == "fade", r"train_sparse\.l1_lambda", "train_sparse.method is fade"),
        ]
        return next((why for holds, keys, why in cases if holds and re.match(keys, key)), None)

    def flat(self) -> dict[str, Any]:
        """As in {"data.size": 320}."""
        return _flatten(self)


def edit_params(file: Path, changes: dict[str, Any]) -> None:
    """Set values, named as in {"data.size": 320}, and keep the comments."""
    yaml = YAML()
    yaml.width = 1 << 16
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    params = yaml.load(read_text(file))
    for name, value in changes.items():
        *sections, key = name.split(".")
        # On one line, as ruamel misplaces the comments around a block that takes a value's place.
        reduce(getitem, sections, params)[key] = yaml.load(json.dumps(value, ensure_ascii=False))
    yaml.dump(params, file)


def _flatten(section: _Section, prefix: str = "") -> dict[str, Any]:
    """A mapping stays one value: its keys are the user's text, which MLflow would refuse as a name."""
    flat = {}
    for key, plain in section.model_dump(mode="json").items():
        value = getattr(section, key)
        flat.update(_flatten(value, f"{prefix}{key}.") if isinstance(value, _Section) else {prefix + key: plain})
    return flat


# Where pydantic's own wording speaks of Python.
_WANTED = {
    "model_type": "it should hold indented settings",
    "float_parsing": "it should be a plain number, with no unit, as in 0.5",
    "input_size": "it should be a multiple of 32 from 64 to 2048, or two of them, as in [640, 384]",
    "path_type": "it should be a path",
    "tuple_type": "it should be a list, as in [a, b] or []",
    "dict_type": "it should hold `name: value` pairs",
    "string_pattern_mismatch": "a name has at most 64 letters, digits, `_`, `.` and `-`",
    "too_short": "it should name at least one",
}
_NULLABLE = (
    "training.augment.window",
    "train_base.start_from",
    "budget.parameters",
    "budget.gflops",
    "budget.milliseconds",
    "prune.ratio",
    "export.max_false_alarms",
)


def _explain(error: ValidationError) -> list[str]:
    faults = {".".join(map(str, fault["loc"])): fault for fault in error.errors()}
    missing = [key for key, fault in faults.items() if fault["type"] == "missing"]
    lines = []
    for key, fault in faults.items():
        if fault["type"] == "extra_forbidden":
            meant = difflib.get_close_matches(key, missing, n=1)
            lines.append(f"{key} is not a setting." + "".join(f" Did you mean {name}?" for name in meant))
            missing = [name for name in missing if name not in meant]
        elif fault["type"] == "value_error":
            lines.append(f"{key + '.' if key else ''}{fault['ctx']['error']}")
        elif fault["type"] != "missing":
            value = "empty" if fault["input"] is None else repr(fault["input"])
            wanted = _WANTED.get(fault["type"]) or "it " + fault["msg"].partition(" ")[2].partition(", unable")[0]
            lines.append(f"{key} is {value}, but {wanted}" + (", or null for none" if key in _NULLABLE else ""))
    return lines + [f"{key} is missing" for key in missing]

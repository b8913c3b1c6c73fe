"""What the pipeline and a device tell each other through MLflow, and where."""

from typing import Dict, List, Literal, Optional

from pydantic import Field, NonNegativeInt, PositiveFloat, StringConstraints
from typing_extensions import Annotated

from hmdnet.edge.camera import CameraStatus
from hmdnet.runtime.documents import Document, Frozen, Precision, Sha256
from hmdnet.runtime.manifest import ExpectedBox
from hmdnet.runtime.platforms import Platform
from hmdnet.runtime.timing import Step

REVOKED_EXPERIMENTS = "hmdnet/revoked/"  # followed by DEVICE/ID
DEVICE_EXPERIMENTS = "hmdnet/device/"  # followed by a device's name: the one place where it may write
FILES_EXPERIMENT = "hmdnet/files"  # bundles and validation packs, which devices may only read
PACK_FILE = "pack.zip"
RESULT_FILE = "result.json"
MAX_PACK_BYTES = 4 << 30

Percent = Annotated[float, Field(ge=0, le=100)]
RunId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class Request(Document):
    """A run in the device's experiment, whose `state` tag goes from queued to claimed to done or failed."""

    bundle_id: Sha256
    bundle_run: RunId
    pack_sha256: Sha256
    pack_run: RunId
    pack_bytes: int = Field(gt=0, le=MAX_PACK_BYTES)
    precisions: List[Precision] = Field(min_length=1)
    seconds: float = Field(ge=0)  # for which each engine is timed
    deadline: float  # by the server's clock


class Percentiles(Frozen):
    p50: float = Field(ge=0)
    p95: float = Field(ge=0)
    p99: float = Field(ge=0)


class Sensors(Frozen):
    """Each is None where the machine cannot tell."""

    mean_watts: Optional[float] = None
    max_celsius: Optional[float] = None
    power_mode: Optional[str] = None


class EngineResult(Frozen):
    ap50: Optional[Percent]  # None for a model of other classes than the pack's
    ap50_95: Optional[Percent]
    ap50_any_class: Percent  # with all classes taken as one, which compares any two models
    empty_pictures: NonNegativeInt
    false_alarms: NonNegativeInt  # empty pictures with a detection
    check_failure: Optional[str]
    frame_ms: Percentiles
    step_ms: Dict[Step, Percentiles]
    network_ms: PositiveFloat  # the median of inference, in the quietest stretch of frames
    frames_per_second: PositiveFloat
    sensors: Sensors
    engine_sha256: Optional[Sha256]  # None with ONNX Runtime

    def metrics(self) -> Dict[str, float]:
        figures = self.model_dump(include={"ap50", "ap50_95", "false_alarms", "network_ms", "frames_per_second"})
        figures.update(self.sensors.model_dump(exclude={"power_mode"}))
        for step, times in [("frame", self.frame_ms), *self.step_ms.items()]:
            figures.update({f"{step}_{percentile}_ms": value for percentile, value in times})
        return {name: value for name, value in figures.items() if value is not None}


class DeviceResult(Document):
    platform: Platform
    bundle_id: Sha256
    pack_sha256: Sha256
    engines: Dict[Precision, EngineResult]

    def metrics(self, prefix: str = "") -> Dict[str, float]:
        return {
            f"{prefix}{precision}.{name}": value
            for precision, engine in self.engines.items()
            for name, value in engine.metrics().items()
        }


class Status(Document):
    """The `status` tag of the device's one status run. Rewriting it is the device's heartbeat."""

    time: float  # by the server's clock
    heartbeat_seconds: PositiveFloat
    release: str  # of hmdnet
    platform: Platform
    power_mode: Optional[str]
    follows: str
    version: Optional[str]
    precision: Optional[Precision]
    problems: List[str]
    cameras: Dict[str, CameraStatus] = Field(default_factory=dict)


class Sample(Document):
    """What a model found in a frame that a person should look at. The frame lies beside it, as a JPEG."""

    reason: Literal["uncertain", "random"]
    bundle_id: Sha256
    boxes: List[ExpectedBox]


def engine_file(precision: Precision) -> str:
    return f"{precision}.plan"

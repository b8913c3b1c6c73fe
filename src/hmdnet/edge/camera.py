"""A camera's settings, and what its watcher leaves on the disk for the agent to report."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Dict, Iterable, List, Literal, Optional, Tuple

from pydantic import ConfigDict, Field, NonNegativeInt, StringConstraints, model_validator
from typing_extensions import Annotated

from hmdnet.edge.addresses import can_be_overheard, is_web_address
from hmdnet.errors import HmdnetError
from hmdnet.registry.address import NAME_PATTERN
from hmdnet.runtime.documents import Document, Frozen

MOST_CAMERAS = 8  # their statuses must fit one MLflow tag
STATUS_FILE, SAMPLES_FOLDER = "status.json", "samples"
STATUS_SECONDS = 5.0
_MISSED_STATUSES = 4

CameraName = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


class Camera(Frozen):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    source: str = Field(min_length=1, repr=False)
    region: Optional[List[Tuple[float, float]]] = Field(None, min_length=2)
    score: Optional[float] = Field(None, gt=0, le=1)
    min_frames: Optional[int] = Field(None, ge=1, le=100)
    max_silence_seconds: Optional[float] = Field(None, gt=0)
    webhook: Optional[str] = Field(None, repr=False)
    webhook_token: Optional[str] = Field(None, pattern=r"^[!-~]+$", repr=False)
    webhook_ca_file: Optional[Path] = None
    allow_plain_http: bool = False
    max_megabytes: float = Field(1000, ge=1)
    cargo: bool = False
    cargo_table: Optional[Path] = None
    uploads_a_day: int = Field(0, ge=0, le=1000)

    @model_validator(mode="after")
    def _region_is_in_fractions(self) -> "Camera":
        if not all(0 <= number <= 1 for corner in self.region or () for number in corner):
            raise ValueError("a region's corners are fractions of the picture, from 0 to 1, and not pixels")
        return self

    @model_validator(mode="after")
    def _webhook_is_safe(self) -> "Camera":
        if self.webhook is not None and not is_web_address(self.webhook):
            raise ValueError("write the webhook as https://HOST[:PORT]/PATH")
        if self.webhook and can_be_overheard(self.webhook) and not self.allow_plain_http:
            raise ValueError(
                "the webhook is plain http, so anyone on the network could see the pictures. "
                "Use https, or, inside a VPN, allow_plain_http"
            )
        return self


class CameraStatus(Document):
    """Times are seconds since 1970: by the device's clock on its disk, and by the server's in its heartbeat."""

    health: Literal["ok", "problem", "blind", "stopped", "never started"] = "never started"
    time: float = 0
    last_frame: Optional[float] = Field(default=None, ge=0)
    last_event: Optional[float] = Field(default=None, ge=0)
    frames_per_second: float = 0
    skipped_frames: NonNegativeInt = 0
    undelivered: NonNegativeInt = 0
    dropped_events: NonNegativeInt = 0
    dropped_snapshots: NonNegativeInt = 0
    problem: Optional[str] = None

    @classmethod
    def read(cls, folder: Path) -> "CameraStatus":
        with suppress(OSError, HmdnetError):
            status = cls.parse((folder / STATUS_FILE).read_bytes(), STATUS_FILE)
            if abs(time.time() - status.time) > _MISSED_STATUSES * STATUS_SECONDS:
                return status.model_copy(update={"health": "stopped", "frames_per_second": 0.0})
            return status
        return cls()

    def later_by(self, seconds: float) -> "CameraStatus":
        moments = self.model_dump(include={"time", "last_frame", "last_event"})
        return self.model_copy(update={key: max(0.0, round(at + seconds, 1)) for key, at in moments.items() if at})


def camera_statuses(folder: Path, expected: Iterable[str]) -> Dict[str, CameraStatus]:
    """Of the cameras in the device's config, and of any other while it is being watched."""
    statuses = {name: CameraStatus.read(folder / name) for name in expected}
    for file in sorted(folder.glob(f"*/{STATUS_FILE}")):
        status = CameraStatus.read(file.parent)
        if status.health not in ("stopped", "never started") and len(statuses) < MOST_CAMERAS:
            statuses[file.parent.name] = status
    return statuses

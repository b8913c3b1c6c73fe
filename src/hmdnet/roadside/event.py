"""An event, as it is printed, stored and delivered."""

from datetime import datetime
from typing import List, Optional, Tuple

from hmdnet.cargo.cargo import Cargo
from hmdnet.runtime.documents import Document, Frozen


class ModelVersion(Frozen):
    name: str
    version: Optional[str]  # in the registry, if an agent installed it
    bundle_id: str


class Marker(Frozen):
    label: str
    score: float  # its best
    frames: int  # in which it passed the threshold
    xyxy: Optional[Tuple[float, float, float, float]]  # in the snapshot, if it shows there
    cargo: Optional[Cargo] = None


class Event(Document):
    id: str
    time: datetime  # at which its first marker was seen
    device: Optional[str]
    camera: str
    summary: str = ""
    score: float
    markers: List[Marker]
    cargo: Optional[List[Cargo]]  # empty if it is unread, and None if reading is off
    model: ModelVersion
    file: Optional[str]  # the video or photo of the snapshot
    frame: int

    @property
    def stem(self) -> str:
        """Of its files, which sort by time."""
        return f"{self.time:%Y%m%dT%H%M%S}Z-{self.id}"

    def with_cargo(self, of_markers: List[Optional[Cargo]]) -> "Event":
        markers = [marker.model_copy(update={"cargo": cargo}) for marker, cargo in zip(self.markers, of_markers)]
        fullest_last = sorted(filter(None, of_markers), key=lambda cargo: cargo.hazard_number or "")
        cargoes = {cargo.un_number: cargo for cargo in fullest_last}
        return self.model_copy(update={"markers": markers, "cargo": list(cargoes.values())}).summarised()

    def summarised(self) -> "Event":
        cargo = "" if self.cargo is None else f": {'; '.join(map(str, self.cargo)) or 'cargo unread'}"
        summary = f"A hazmat vehicle passed {self.camera} at {self.time.astimezone():%H:%M %Z}{cargo}"
        return self.model_copy(update={"summary": summary})

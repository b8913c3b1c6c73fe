"""What the benchmark measured and what the gate made of it, as they pass from stage to stage."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from hmdnet.edge.bench import Outcome
from hmdnet.edge.messages import RESULT_FILE, DeviceResult, engine_file
from hmdnet.registry.address import CANARY, CHAMPION
from hmdnet.runtime.bundle import verified
from hmdnet.runtime.documents import Precision


class Scores(BaseModel):
    ap50: float
    ap50_95: float
    ap50_interval: tuple[float, float]


class Measurement(BaseModel):
    backend: str
    parameters: int
    gflops: float
    widths: dict[str, int]  # of each group of channels that can be pruned
    val: Scores
    test: Scores | None  # None where the dataset has no test boxes
    p50_ms: float
    p95_ms: float

    def metrics(self) -> dict[str, float]:
        splits = {"val": self.val, "test": self.test} if self.test else {"val": self.val}
        accuracy = {
            f"{name}_{key}": getattr(scores, key) for name, scores in splits.items() for key in ("ap50", "ap50_95")
        }
        return accuracy | self.model_dump(include={"parameters", "gflops", "p50_ms", "p95_ms"})


class Comparison(BaseModel):
    """The three models on this machine's CPU. It is only reported: the gate reads the devices' results."""

    base: Measurement
    pruned: Measurement
    exported: Measurement


class SizeBand(BaseModel):
    pixels: str
    boxes: int
    ap50: float
    ap50_interval: tuple[float, float]


class Mistake(BaseModel):
    picture: str
    label: str
    score: float
    jpeg_base64: str


class Analysis(BaseModel):
    """The exported model on validation data."""

    precision: list[float]
    recall: list[float]
    threshold: float
    at_threshold: tuple[float, float]  # precision and recall
    sizes: list[SizeBand]
    misses: list[Mistake]
    false_alarms: list[Mistake]


class DeviceVerdict(BaseModel):
    required: bool
    precision: Precision | None  # the fastest that passes
    objections: dict[Precision, list[str]]


class Verdict(BaseModel):
    name: str
    version: str
    newly_registered: bool = False
    outcome: Literal["champion", "awaits approval", "rejected", "rolled back", "failing champion"]
    reasons: list[str]  # for rejecting it
    devices: dict[str, DeviceVerdict]
    champion: str | None  # the version that holds the alias now
    replaced: str | None = None  # the one that it just took the alias from

    def headline(self) -> str:
        standing = f"Version {self.champion} stays the {CHAMPION}." if self.champion else f"There is no {CHAMPION} yet."
        replacing = f", in place of version {self.replaced}" if self.replaced else ""
        outcome = {
            "champion": f"It passed the gate and is the {CHAMPION}{replacing}.",
            "awaits approval": f"It passed the gate, and waits as the {CANARY} for approval. {standing}",
            "rejected": f"The gate REJECTED it: {'; '.join(self.reasons)}. {standing}",
            "failing champion": f"It is still the {CHAMPION}, but FAILS the gate today: {'; '.join(self.reasons)}.",
            "rolled back": f"It was rolled back. {standing}",
        }[self.outcome]
        registered = "Registered" if self.newly_registered else "Already registered"
        return f"{registered} as version {self.version} of {self.name}. {outcome}"

    def objections(self) -> list[str]:
        return [
            f"{device}, {precision}: {reason}"
            for device, own in self.devices.items()
            for precision, reasons in own.objections.items()
            for reason in reasons
        ]

    def explain(self) -> str:
        """The whole of a rejection, short enough for a tag."""
        return "; ".join([*self.reasons, *self.objections()])[:4000] if self.reasons else ""


def save_outcomes(outcomes: dict[str, Outcome], folder: Path) -> None:
    for device, outcome in outcomes.items():
        (folder / device).mkdir(parents=True, exist_ok=True)
        (folder / device / RESULT_FILE).write_bytes(outcome.result.encode())
        for precision, engine in outcome.engines.items():
            (folder / device / engine_file(precision)).write_bytes(engine)


def load_outcome(folder: Path) -> Outcome:
    result = DeviceResult.parse((folder / RESULT_FILE).read_bytes(), folder / RESULT_FILE)
    engines = {
        precision: verified((file := folder / engine_file(precision)).read_bytes(), engine.engine_sha256, file)
        for precision, engine in result.engines.items()
        if engine.engine_sha256
    }
    return Outcome(result, engines)

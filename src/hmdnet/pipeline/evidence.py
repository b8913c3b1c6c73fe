"""What the benchmark measured, as the gate and the report read it."""

from pydantic import BaseModel


class Scores(BaseModel):
    ap50: float
    ap50_95: float
    ap50_interval: tuple[float, float]


class Measurement(BaseModel):
    backend: str
    parameters: int
    gflops: float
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


class Evidence(BaseModel):
    bundle_id: str
    device: str
    base: Measurement
    pruned: Measurement
    exported: Measurement


class Verdict(BaseModel):
    name: str
    version: str
    newly_registered: bool
    reasons: list[str]  # for rejecting it; none if it passed
    champion: str | None  # the version that holds the alias now

"""The gate: which precisions pass on a device, and why the others do not."""

from dataclasses import dataclass

from hmdnet.edge.messages import DeviceResult, EngineResult
from hmdnet.pipeline.evidence import DeviceVerdict
from hmdnet.pipeline.params import Gate
from hmdnet.runtime.documents import Precision

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Rival:
    """The champion on one device, measured on today's validation pictures."""

    version: str
    engine: EngineResult


def judge(
    device: str, result: DeviceResult, rival: Rival | None, gate: Gate, fixed: Precision | None = None
) -> DeviceVerdict:
    """With `fixed`, that precision is in service, and the only question is whether it still passes."""
    objections = {
        precision: _objections(engine, result.engines["fp32"], rival, gate, gate.p95_limit(device))
        for precision, engine in result.engines.items()
    }
    passing = [precision for precision, reasons in objections.items() if not reasons and fixed in (None, precision)]
    fastest = min(passing, key=lambda precision: result.engines[precision].frame_ms.p50, default=None)
    return DeviceVerdict(required=device not in gate.optional_devices, precision=fastest, objections=objections)


def _objections(engine: EngineResult, fp32: EngineResult, rival: Rival | None, gate: Gate, max_p95: float) -> list[str]:
    if engine.ap50 is None or fp32.ap50 is None:
        return ["its classes are not those of the validation pictures"]
    reasons = [engine.check_failure] if engine.check_failure else []
    if engine.ap50 < gate.min_ap50:
        reasons.append(f"AP50 is {engine.ap50:.2f}, below the floor of {gate.min_ap50:g} (gate.min_ap50)")
    if engine.false_alarms > gate.max_false_alarms * engine.empty_pictures + _ROUNDING:
        reasons.append(
            f"false alarms in {engine.false_alarms} of {engine.empty_pictures} pictures without markers, "
            f"over a share of {gate.max_false_alarms:g} (gate.max_false_alarms)"
        )
    if engine.frame_ms.p95 > max_p95:
        reasons.append(f"p95 is {engine.frame_ms.p95:.1f} ms, over {max_p95:g} (gate.max_p95_ms)")
    if (loss := fp32.ap50 - engine.ap50) > gate.max_loss_to_fp32 + _ROUNDING:
        reasons.append(f"it loses {loss:.2f} AP50 to FP32, over {gate.max_loss_to_fp32:g} (gate.max_loss_to_fp32)")
    if rival:
        other_classes = rival.engine.ap50 is None
        ours = engine.ap50_any_class if other_classes else engine.ap50
        theirs = rival.engine.ap50_any_class if rival.engine.ap50 is None else rival.engine.ap50
        if theirs - ours > gate.max_loss_to_champion + _ROUNDING:
            reasons.append(
                f"AP50{' with all classes as one' if other_classes else ''} is {ours:.2f}, against {theirs:.2f} "
                f"for the champion, version {rival.version} (gate.max_loss_to_champion)"
            )
    return reasons

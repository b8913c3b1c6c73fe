"""Mending the boxes of one picture."""

from hmdnet.data.dataset import Box

_ROUNDING = 1  # pixel


def repair_boxes(boxes: list[Box], size_wh: tuple[int, int], repairs: list[str]) -> list[Box]:
    """Order each box's corners, cut it to the picture, and drop it if nothing is left or it repeats another."""
    repaired: dict[tuple[object, ...], Box] = {}
    for box in boxes:
        (left, right), (top, bottom) = sorted(box.xyxy[0::2]), sorted(box.xyxy[1::2])
        ordered = left, top, right, bottom
        xyxy = tuple(min(max(edge, 0), side) for edge, side in zip(ordered, size_wh * 2, strict=True))
        if xyxy[2] <= xyxy[0] or xyxy[3] <= xyxy[1]:
            repairs.append(f"{box.place}: the box has no area inside the picture; left out")
        elif (box.label, xyxy) in repaired:
            repairs.append(f"{box.place}: the box repeats an earlier one; left out")
        else:
            if ordered != box.xyxy:
                repairs.append(f"{box.place}: the box's corners are swapped; put in order")
            if any(abs(cut - edge) > _ROUNDING for cut, edge in zip(xyxy, ordered, strict=True)):
                repairs.append(f"{box.place}: the box runs off the picture; cut to its edge")
            repaired[box.label, xyxy] = box._replace(xyxy=xyxy)
    return list(repaired.values())

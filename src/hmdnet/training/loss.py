"""HMD-Net's loss (section 3.2): CIoU for boxes, and a confidence whose target is the box's own IoU."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from hmdnet.models.head import MAX_ANCHOR_RATIO, STRIDES, Head, decode_corners
from hmdnet.training.batches import Batch

LOSS_NAMES = ("box_loss", "confidence_loss", "class_loss")
_BOX_WEIGHT, _CONFIDENCE_WEIGHT, _CLASS_WEIGHT = 5.0, 1.0, 2.0
_EPSILON = 1e-7


def detection_loss(head: Head, maps: list[Tensor], batch: Batch) -> Tensor:
    """The three weighted terms of LOSS_NAMES, each per matched prediction."""
    box, confidence, classes, matches = (maps[0].new_zeros((), dtype=torch.float32) for _ in range(4))
    for raw, stride, anchors_wh in zip(maps, STRIDES, head.anchors_wh, strict=True):
        logits = head.by_cell(raw.float())
        _, rows, columns, anchor_count, fields = logits.shape
        cells, matched = _assign(batch, stride, anchors_wh, rows, columns)
        cell_ids = (batch.picture_ids[:, None] * rows + cells[..., 1]) * columns + cells[..., 0]
        slots = (cell_ids[..., None] * anchor_count + torch.arange(anchor_count, device=raw.device)).flatten()
        # Unlike indexing, index_select sums its gradient in a fixed order, which keeps CPU training repeatable.
        picked = logits.reshape(-1, fields).index_select(0, slots).view(*matched.shape, fields)

        xy, wh = picked[..., :4].sigmoid().split(2, -1)
        predicted = torch.cat(decode_corners(xy, wh, cells[:, :, None] * stride, stride, anchors_wh), -1)
        iou, ciou = complete_iou(predicted, batch.xyxy[:, None, None])
        box = box + ((1 - ciou) * matched).sum()
        matches = matches + matched.sum()

        confidences = logits[..., 4].flatten()
        wanted = torch.zeros_like(confidences).scatter_reduce(0, slots, (iou.detach() * matched).flatten(), "amax")
        ignored = _ignored_cells(batch, stride, rows, columns).repeat_interleave(anchor_count) & (wanted == 0)
        errors = functional.binary_cross_entropy_with_logits(confidences, wanted, reduction="none")
        confidence = confidence + (errors * ~ignored).sum()

        if head.class_count > 1:
            own = batch.class_ids[:, None, None, None] == torch.arange(head.class_count, device=raw.device)
            guessed = picked[..., 5:]
            errors = functional.binary_cross_entropy_with_logits(
                guessed, own.float().expand_as(guessed), reduction="none"
            )
            classes = classes + (errors.sum(3) * matched).sum()

    terms = torch.stack([_BOX_WEIGHT * box, _CONFIDENCE_WEIGHT * confidence, _CLASS_WEIGHT * classes])
    return terms / matches.clamp(min=len(batch.pictures))


def _assign(batch: Batch, stride: int, anchors_wh: Tensor, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    """Who answers for each box: anchors of a like size, in its centre's cell and that cell's two nearest neighbours.

    Returns the cells (T, 3, 2) as column and row, and a mask (T, 3, anchors).
    """
    centre = (batch.xyxy[:, :2] + batch.xyxy[:, 2:]) / (2 * stride)
    own = centre.floor()
    towards = torch.where(centre - own < 0.5, -1, 1)
    cells = torch.cat([own[:, None], own[:, None] + torch.diag_embed(towards)], 1).long()
    inside = torch.stack([cells[..., 0].clamp(0, columns - 1), cells[..., 1].clamp(0, rows - 1)], 2)

    ratio = (batch.xyxy[:, None, 2:] - batch.xyxy[:, None, :2]) / anchors_wh
    fits = torch.maximum(ratio, 1 / ratio).amax(2) < MAX_ANCHOR_RATIO
    return inside, (inside == cells).all(2)[:, :, None] & (fits & batch.visible[:, None])[:, None, :]


def _ignored_cells(batch: Batch, stride: int, rows: int, columns: int) -> Tensor:
    """(B * rows * columns,) True where a cell touches a region that counts neither for nor against the model."""

    def touched(axis: int, count: int) -> Tensor:
        starts = torch.arange(count, device=batch.xyxy.device) * stride
        return (starts + stride > batch.xyxy[:, axis, None]) & (starts < batch.xyxy[:, axis + 2, None])

    own = batch.picture_ids == torch.arange(len(batch.pictures), device=batch.xyxy.device)[:, None]
    regions_by_row = (own & batch.ignored)[:, None, :] & touched(1, rows).T
    return (regions_by_row.float() @ touched(0, columns).float()).flatten() > 0


def complete_iou(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and CIoU (equations 2 to 4) of xyxy boxes, which broadcast against each other."""
    (low_a, high_a), (low_b, high_b) = first.split(2, -1), second.split(2, -1)
    size_a, size_b = high_a - low_a, high_b - low_b
    overlap = _area((torch.minimum(high_a, high_b) - torch.maximum(low_a, low_b)).clamp(min=0))
    iou = overlap / (_area(size_a) + _area(size_b) - overlap + _EPSILON)

    distance = ((low_a + high_a - low_b - high_b) / 2).square().sum(-1)
    diagonal = (torch.maximum(high_a, high_b) - torch.minimum(low_a, low_b)).square().sum(-1) + _EPSILON
    shape = (4 / math.pi**2) * (_slope(size_a) - _slope(size_b)).square()
    trade_off = (shape / (1 - iou + shape + _EPSILON)).detach()
    return iou, iou - distance / diagonal - trade_off * shape


def _area(size_wh: Tensor) -> Tensor:
    return size_wh[..., 0] * size_wh[..., 1]


def _slope(size_wh: Tensor) -> Tensor:
    return torch.atan(size_wh[..., 0] / (size_wh[..., 1] + _EPSILON))

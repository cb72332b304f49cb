"""Task-aligned assignment (TOOD, 2021), quality focal loss (GFL, 2020) and generalized IoU."""

import torch
from torch import Tensor
from torch.nn import functional

from trainer.detection.network import OUTPUT_STRIDE_PX

# A large box gets more cells: its cells look alike, and would dilute each other's score.
MIN_CELLS_PER_BOX, MAX_CELLS_PER_BOX = 10, 40
SELECTED_CELL_FRACTION = 0.1
# A cell's alignment with a box is score ** SCORE_EXPONENT * IoU ** IOU_EXPONENT.
SCORE_EXPONENT, IOU_EXPONENT = 0.5, 4
# Favors the cells near a box's center, which see the whole object and not just one of its parts.
CENTER_PRIOR = 1.5
BOX_LOSS_WEIGHT = 4
EPSILON = 1e-9


def compute_loss(predictions: Tensor, labels: Tensor) -> Tensor:
    """`predictions` is the network's output. `labels` has shape (N, box_count, 5).

    A label is left, top, right and bottom in pixels, then 1 for a target, 0 for an area whose
    score is ignored, or -1 for padding.
    """
    rows, columns = (torch.arange(size, device=labels.device) for size in predictions.shape[2:])
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=2)
    centers = (grid.flatten(0, 1) + 0.5) * OUTPUT_STRIDE_PX
    cells = predictions.flatten(2).transpose(1, 2)
    logits = cells[..., 0]
    boxes = torch.cat([centers - cells[..., 1:3], centers + cells[..., 3:5]], dim=2)
    target_scores, target_boxes, is_ignored = _assign_cells(logits, boxes, centers, labels)

    cross_entropy = functional.binary_cross_entropy_with_logits(
        logits, target_scores, reduction="none"
    )
    score_loss = cross_entropy * (logits.sigmoid() - target_scores).square() * ~is_ignored
    # Every box weighs the same, however many cells it has, or all boxes would come out too large.
    box_weights = target_scores * MIN_CELLS_PER_BOX / _count_cells(target_boxes)
    box_loss = (1 - _compute_ious(boxes, target_boxes)[1]) * box_weights
    total: Tensor = score_loss.sum() + BOX_LOSS_WEIGHT * box_loss.sum()
    return total / target_scores.sum().clamp(min=1)


@torch.no_grad()
def _assign_cells(
    logits: Tensor, boxes: Tensor, centers: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each cell's target score, its target box, and whether it is ignored."""
    true_boxes, flags = labels[:, :, None, :4], labels[:, :, None, 4]
    middles = (true_boxes[..., :2] + true_boxes[..., 2:]) / 2
    # A box thinner than a cell still gets the nearest cells.
    radii = (true_boxes[..., 2:] - middles).clamp(min=OUTPUT_STRIDE_PX / 2)
    offsets = (centers - middles) / radii
    is_inside = (offsets.abs() <= 1).all(dim=3)  # (N, box_count, cell_count)
    ious = _compute_ious(boxes[:, None], true_boxes)[0] * (is_inside & (flags == 1))
    alignment = logits.sigmoid()[:, None] ** SCORE_EXPONENT * ious**IOU_EXPONENT
    alignment *= (-CENTER_PRIOR * offsets.square().sum(dim=3)).exp()
    top_indices = alignment.topk(min(MAX_CELLS_PER_BOX, len(centers)), dim=2).indices
    ranks = torch.arange(top_indices.shape[2], device=labels.device)
    is_top = ranks < _count_cells(true_boxes)
    is_selected = torch.zeros_like(is_inside).scatter_(2, top_indices, is_top)
    box_indices = (ious * is_selected).argmax(dim=1, keepdim=True)
    is_selected &= torch.zeros_like(is_inside).scatter_(1, box_indices, True)
    alignment *= is_selected
    best_ious = (ious * is_selected).amax(dim=2, keepdim=True)
    relative_alignment = alignment / alignment.amax(dim=2, keepdim=True).clamp(min=1e-20)
    # The square root keeps the scores of thin and small boxes, whose IoU is lower, near the others.
    target_scores = (relative_alignment * best_ious).sqrt().amax(dim=1)
    target_boxes = labels[..., :4].gather(1, box_indices[:, 0, :, None].expand(-1, -1, 4))
    is_ignored = (is_inside & (flags == 0)).any(dim=1) & (target_scores == 0)
    return target_scores, target_boxes, is_ignored


def _count_cells(boxes: Tensor) -> Tensor:
    """Return the number of cells that each corner box is assigned."""
    area_cells = (boxes[..., 2:] - boxes[..., :2]).prod(dim=-1) / OUTPUT_STRIDE_PX**2
    return (SELECTED_CELL_FRACTION * area_cells).clamp(MIN_CELLS_PER_BOX, MAX_CELLS_PER_BOX)


def _compute_ious(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return the IoU and the generalized IoU of corner boxes, with broadcasting."""

    def compute_area(start: Tensor, end: Tensor) -> Tensor:
        size = (end - start).clamp(min=0)
        return size[..., 0] * size[..., 1]

    (first_start, first_end), (second_start, second_end) = first.split(2, -1), second.split(2, -1)
    intersection = compute_area(first_start.maximum(second_start), first_end.minimum(second_end))
    union = compute_area(first_start, first_end) + compute_area(second_start, second_end)
    union = union - intersection + EPSILON
    hull = compute_area(first_start.minimum(second_start), first_end.maximum(second_end)) + EPSILON
    iou = intersection / union
    return iou, iou - (hull - union) / hull

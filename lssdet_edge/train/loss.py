"""Task-aligned assignment of cells to targets, and the loss on that assignment."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

CELLS_PER_TARGET = 5
BOX_WEIGHT = 2.5


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes (..., 4) that broadcast against each other."""
    ax1, ay1, ax2, ay2 = a.unbind(-1)
    bx1, by1, bx2, by2 = b.unbind(-1)
    shared = (ax2.minimum(bx2) - ax1.maximum(bx1)).clamp(min=0) * (ay2.minimum(by2) - ay1.maximum(by1)).clamp(min=0)
    union = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared + 1e-7
    hull = (ax2.maximum(bx2) - ax1.minimum(bx1)) * (ay2.maximum(by2) - ay1.minimum(by1)) + 1e-7
    iou = shared / union
    return iou, iou - (hull - union) / hull


@torch.no_grad()
def assign(boxes: Tensor, scores: Tensor, centres: Tensor, strides: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's target (B, N, 5) and the score it should give it (B, N), which is 0 for background.

    `boxes` is (B, N, 4), `scores` (B, classes, N), and `targets` (B, G, 5): a box and a class, or zeros.
    """
    truth = targets[:, :, None, :4]
    sizes = truth[..., 2:] - truth[..., :2]
    offset = (centres.T - (truth[..., :2] + truth[..., 2:]) / 2).abs()
    # A ship of a few pixels may hold no cell centre, so the cells around it are candidates too.
    near = (offset <= (sizes / 2).maximum(0.75 * strides[:, None])).all(-1) & (sizes[..., 0] > 0)
    iou = overlap(truth, boxes[:, None])[0] * near
    score = scores.gather(1, targets[..., 4:].long().expand_as(iou))
    alignment = score.sqrt() * iou**4
    best = alignment.topk(min(CELLS_PER_TARGET, alignment.shape[-1])).indices
    chosen = torch.zeros_like(near).scatter_(2, best, True) & near
    owner = (iou * chosen).argmax(1, keepdim=True)
    chosen &= torch.zeros_like(near).scatter_(1, owner, True)
    alignment, iou = alignment * chosen, iou * chosen
    quality = alignment / alignment.amax(2, keepdim=True).clamp(min=1e-30) * iou.amax(2, keepdim=True)
    return targets.gather(1, owner.transpose(1, 2).expand(-1, -1, 5)), quality.sum(1)


def detection_loss(
    boxes: Tensor, scores: Tensor, centres: Tensor, strides: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor]:
    """The quality focal loss on the scores, and the GIoU loss on the assigned boxes."""
    boxes = boxes.transpose(1, 2)
    matched, quality = assign(boxes, scores, centres, strides, targets)
    wanted = torch.zeros_like(scores).scatter_(1, matched[:, None, :, 4].long(), quality[:, None])
    total = quality.sum().clamp(min=1)
    score_loss = F.binary_cross_entropy(scores, wanted, reduction="none") * (scores - wanted).square()
    box_loss = (1 - overlap(matched[..., :4], boxes)[1]) * quality
    return score_loss.sum() / total, BOX_WEIGHT * box_loss.sum() / total

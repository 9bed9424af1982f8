"""Turning the candidates of a tile's cells into one box a target: greedy non-maximum suppression, with box voting."""

from __future__ import annotations

import itertools
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from lssdet_edge.backends.base import Prediction
from lssdet_edge.box_rules import DUPLICATE_IOU, SLACK, VOTER_IOU, VOTER_SCORE
from lssdet_edge.imaging.boxes import Boxes, concatenate, iou

Array = Any  # of NumPy or of torch

CONTENDERS = 96  # that are compared with each other at a time. With more, BLAS would start threads.


class Candidates(NamedTuple):
    """Some cells. `leading` and `vote` take them best first."""

    xyxy: Array  # (N, 4)
    scores: Array  # (N,)
    classes: Array  # (N,)


class Vote(NamedTuple):
    """The box of each leader, and whether each candidate belongs to one."""

    xyxy: Array
    claimed: Array


def suppress(prediction: Prediction, conf: float) -> Boxes:
    """The targets that score `conf` or more, best first."""
    return select(candidates_of(prediction, conf), conf)


def candidates_of(prediction: Prediction, conf: float) -> Candidates:
    """The cells that may have a say in a box that scores `conf`, in no order."""
    scores = prediction.scores.max(0)
    (cells,) = (scores >= conf * VOTER_SCORE).nonzero()
    return Candidates(prediction.boxes.take(cells, 1).T, scores[cells], prediction.scores.take(cells, 1).argmax(0))


def select(candidates: Candidates, conf: float) -> Boxes:
    """The leaders that score `conf` or more, best first, with the boxes that their voters give them."""
    cells = np.argsort(-candidates.scores, kind="stable")
    found = []
    while len(cells) and candidates.scores[cells[0]] >= conf:
        # Each coordinate stays contiguous, which makes the matrices of overlaps several times faster.
        xyxy = candidates.xyxy.T.take(cells, 1).T
        unclaimed = Candidates(xyxy, candidates.scores[cells], candidates.classes[cells])
        count = min(int(np.count_nonzero(unclaimed.scores >= conf)), CONTENDERS)
        (leads,) = leading(Candidates(*(column[:count] for column in unclaimed))).nonzero()
        leaders = Candidates(*(column[leads] for column in unclaimed))
        # Summed in float64 and rounded, a box does not depend on what other cells there are.
        result = vote(leaders, unclaimed._replace(scores=unclaimed.scores.astype(float)))
        found.append(Boxes(result.xyxy.astype(np.float32).astype(float), leaders.scores, leaders.classes))
        cells = cells[count:][~result.claimed[count:]]
    return concatenate(found or [Boxes(np.empty((0, 4)), candidates.scores[:0], cells[:0])])


def leading(candidates: Candidates, rounds: int | None = None, xp: ModuleType = np) -> Array:
    """Whether each candidate is a leader: one that is no duplicate of a better leader.

    This is Cluster-NMS (Zheng et al. 2021). All lead at first. In each round, those lead that no leader of the last
    round covers, and that settles on the greedy choice. A graph has no loop, so it stops after some `rounds`. An even
    number of them may keep a duplicate, but never loses a leader.
    """
    ranks = xp.arange(candidates.scores.shape[-1])
    duplicates = (_overlaps(candidates, candidates, xp) >= DUPLICATE_IOU) & (ranks[:, None] < ranks)
    covers = xp.asarray(duplicates, dtype=xp.float32)
    leads = xp.ones_like(duplicates[..., :1, :])
    for _ in range(rounds) if rounds else itertools.count():
        before = leads
        leads = xp.asarray(leads, dtype=xp.float32) @ covers < 0.5
        if not rounds and (leads == before).all():
            break
    return leads[..., 0, :]


def vote(leaders: Candidates, candidates: Candidates, xp: ModuleType = np) -> Vote:
    """Each leader takes the score-weighted mean of the candidates that belong to it and agree with it.

    Voters are chosen relative to their leader, so a target's box does not depend on the threshold.
    """
    overlaps = _overlaps(leaders, candidates, xp)
    priority = xp.arange(leaders.scores.shape[-1], 0, -1, dtype=xp.float32)[:, None]
    claims = (overlaps >= DUPLICATE_IOU) * priority
    best_claim = xp.amax(claims, -2)[..., None, :]
    scores = candidates.scores[..., None, :]
    voters = (claims == best_claim) & (overlaps >= VOTER_IOU) & (scores >= leaders.scores[..., None] * VOTER_SCORE)
    votes = voters * scores
    total = votes.sum(-1).clip(min=1e-30)
    # As distances from the leader, which keep their digits in float32.
    pulls = [votes * (candidates.xyxy[..., None, :, edge] - leaders.xyxy[..., edge, None]) for edge in range(4)]
    moves = xp.stack([pull.sum(-1) / total for pull in pulls], -1)
    return Vote(leaders.xyxy + moves, best_claim[..., 0, :] > 0)


def _overlaps(rows: Candidates, columns: Candidates, xp: ModuleType) -> Array:
    """The IoU of each with each, or 0 where their classes differ."""
    slack = xp.asarray([-SLACK, -SLACK, SLACK, SLACK], dtype=xp.float32)
    overlaps = iou((rows.xyxy + slack)[..., None, :], (columns.xyxy + slack)[..., None, :, :], xp)
    return overlaps * (rows.classes[..., None] == columns.classes[..., None, :])

"""Choosing among a recording's side-scan channels, of which it may have several a side."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.errors import InputError

NEARBY_PACKETS = 16  # within which another channel counts as being recorded too
SAME_RANGE = 0.2  # the share of the longer by which two ranges may differ
# What one channel of one packet is chosen by.
BAND = np.dtype(
    [
        ("packet", "i8"),  # any number that rises from one packet to the next
        ("number", "i8"),  # of the channel
        ("is_port", "?"),
        ("kilohertz", "f8"),  # 0 if it is not known
        ("far", "f8"),  # m
    ]
)

Bands = NDArray[np.void]
Batch = TypeVar("Batch")


def tuned(
    batches: Iterator[Batch], bands_of: Callable[[Batch], Bands], wanted: float | None
) -> Iterator[tuple[Batch, NDArray[np.bool_]]]:
    """Each batch of packets, with which of its channels are their side's best.

    That is the nearest to `wanted` kHz, or else the longest in range, or else the sharpest.

    Raises:
        InputError: No channel is near the `wanted` frequency.
    """
    numbered = _numbered(batches, bands_of)
    ahead = []  # the first packets are looked at before any is given, since frequencies may take turns
    for batch, bands in numbered:
        ahead.append((batch, bands))
        if np.any(bands["packet"] >= NEARBY_PACKETS - 1):
            break
    first = np.concatenate([np.zeros(0, BAND), *(bands for _, bands in ahead)])
    tuner = _Tuner(wanted, first[first["packet"] < NEARBY_PACKETS])
    while ahead:  # which lets go of each
        batch, bands = ahead.pop(0)
        yield batch, tuner.keeps(bands)
    for batch, bands in numbered:
        yield batch, tuner.keeps(bands)


def _numbered(batches: Iterator[Batch], bands_of: Callable[[Batch], Bands]) -> Iterator[tuple[Batch, Bands]]:
    """With the packets counted from the first batch on."""
    before = 0
    for batch in batches:
        bands = bands_of(batch)
        packets, places = np.unique(bands["packet"], return_inverse=True)
        bands["packet"] = before + places
        before += len(packets)
        yield batch, bands


class _Tuner:
    def __init__(self, wanted: float | None, first: Bands):
        self._wanted = wanted
        self._latest = first  # of each channel, at the least
        self._latest["packet"] = 0
        there = sorted(set(first["kilohertz"].tolist()))
        if wanted and there and not any(math.isclose(wanted, each, rel_tol=0.25) for each in there):
            raise InputError(f"has no channel near {wanted:g} kHz, only {', '.join(f'{each:g}' for each in there)}")

    def keeps(self, bands: Bands) -> NDArray[np.bool_]:
        """For each channel of the next packets, whether no other beats it."""
        history = np.concatenate([self._latest, bands], dtype=BAND)
        kept = np.ones(len(bands), bool)
        lasts = []
        for number in set(history["number"].tolist()):
            own = np.flatnonzero(history["number"] == number)
            rivals = history[own[np.searchsorted(history["packet"][own], bands["packet"], "right") - 1]]
            age = bands["packet"] - rivals["packet"]  # negative before the rival's first packet
            is_rival = (rivals["number"] != bands["number"]) & (rivals["is_port"] == bands["is_port"])
            is_rival &= (age >= 0) & (age <= NEARBY_PACKETS)
            if is_rival.any():
                kept &= ~(is_rival & self._beat(rivals, bands))
            lasts.append(own[-1])
        self._latest = history[lasts]
        return kept

    def _beat(self, rivals: Bands, bands: Bands) -> NDArray[np.bool_]:
        if self._wanted:
            rival_off, band_off = (np.abs(each["kilohertz"] - self._wanted) for each in (rivals, bands))
            return np.where(rival_off == band_off, rivals["number"] < bands["number"], rival_off < band_off)
        is_same_frequency = rivals["kilohertz"] == bands["kilohertz"]
        sharper = np.where(
            is_same_frequency, rivals["number"] > bands["number"], rivals["kilohertz"] > bands["kilohertz"]
        )
        is_same_range = np.abs(rivals["far"] - bands["far"]) <= SAME_RANGE * np.maximum(rivals["far"], bands["far"])
        return np.where(is_same_range, sharper, rivals["far"] > bands["far"])

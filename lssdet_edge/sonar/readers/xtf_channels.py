"""An XTF file's side-scan channels as echoes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.sonar import blocks
from lssdet_edge.sonar.blocks import FACTS, Part, PingBlock, Samples, gathered
from lssdet_edge.sonar.pings import STRONGEST, is_range
from lssdet_edge.sonar.readers.tuning import BAND, Bands
from lssdet_edge.sonar.readers.xtf_packets import HALF_SOUND_SPEED, PORT, Channels, Packets, stretches
from lssdet_edge.sonar.series import Values

GROUND_RANGE = 2  # of CorrectionFlags
IBM_FLOAT, IEEE_FLOAT = 1, 5  # of SampleFormat


def bands_of(packets: Packets) -> Bands:
    """What each channel is chosen by."""
    channels = packets.channels
    bands = np.zeros(len(channels), BAND)
    bands["packet"] = channels["packet"]
    bands["number"] = channels["number"]
    bands["is_port"] = channels["info"]["TypeOfChannel"] == PORT
    bands["kilohertz"] = kilohertz(channels)
    bands["far"] = _extents(channels)[1]
    return bands


@np.errstate(invalid="ignore")  # a damaged field can hold any bits
def kilohertz(channels: Channels) -> Values:
    """Their frequencies, which some recorders give in Hz. 0 where it is not known."""
    listed = channels["info"]["Frequency"].astype(float)
    values = np.where(listed > 0, listed, channels["header"]["Frequency"])
    return np.where(values > 10_000, values / 1000, values)


def echoes_of(data: bytes, channels: Channels, rows: NDArray[np.intp]) -> PingBlock:
    """Pings with nothing but echoes, given each channel's row. A blank one, or one of impossible range, gives none."""
    facts = np.zeros(rows.max(initial=-1) + 1, FACTS)
    near, far = _extents(channels)
    parts: tuple[list[Part], list[Part]] = ([], [])
    for alike in _alike(channels):
        info = channels["info"][alike[0]]
        side = blocks.PORT if info["TypeOfChannel"] == PORT else blocks.STARBOARD
        samples = _amplitudes(data, channels[alike])
        is_usable = (far[alike] > 0) & (samples.max(1, initial=0) > 0)
        usable = alike[is_usable]
        if not is_usable.all():
            samples = samples[is_usable]
        # Port is stored as it is drawn, from the far edge in.
        parts[side].append(Part(rows[usable], samples[:, ::-1] if side == blocks.PORT else samples))
        facts["count"][rows[usable], side] = samples.shape[1]
        facts["near"][rows[usable], side] = near[usable]
        facts["far"][rows[usable], side] = far[usable]
        facts["on_ground"][rows[usable], side] = info["CorrectionFlags"] == GROUND_RANGE
    port, starboard = (gathered(side, len(facts)) for side in parts)
    return PingBlock(facts, (port, starboard))


def _alike(channels: Channels) -> list[NDArray[np.intp]]:
    """The places of each set of channels that have the same number and as many samples."""
    order = np.lexsort((channels["count"], channels["number"]))
    differs = (np.diff(channels["count"][order]) != 0) | (np.diff(channels["number"][order]) != 0)
    return np.split(order, np.flatnonzero(differs) + 1) if len(order) else []


@np.errstate(invalid="ignore")
def _extents(channels: Channels) -> tuple[Values, Values]:
    """The ranges of the first and last sample. Both are 0 where the header's are impossible."""
    names = ("SlantRange", "GroundRange", "TimeDelay", "TimeDuration")
    slant, ground, delay, duration = (channels["header"][name].astype(float) for name in names)
    on_ground = channels["info"]["CorrectionFlags"] == GROUND_RANGE
    near = np.where(on_ground, 0, delay * HALF_SOUND_SPEED)
    is_timed = ~on_ground & (duration != 0) & ((near != 0) | (slant == 0))
    far = np.where(is_timed, near + duration * HALF_SOUND_SPEED, np.where(on_ground & (ground != 0), ground, slant))
    is_possible = is_range(near, far)
    return np.where(is_possible, near, 0), np.where(is_possible, far, 0)


@np.errstate(invalid="ignore", over="ignore")
def _amplitudes(data: bytes, alike: Channels) -> Samples:
    """A row for each channel, in the file's order. What is not a number is 0."""
    info = alike["info"][0]
    size = int(info["BytesPerSample"])
    values = stretches(data, alike["start"], int(alike["count"][0]) * size).view(f"<u{size}")
    if size == 4:
        values = _four_bytes(values, info["SampleFormat"])
    weights = alike["header"]["Weight"].astype(int)  # an exponent that an echo's samples share
    weights[np.abs(weights) >= 32] = 0
    if weights.any():
        values = values * (2.0 ** -weights[:, None]).astype(np.float32)
    if size == 4:
        values = np.where(values < STRONGEST, values, 0).astype(np.float32)
    return values


def _four_bytes(words: NDArray[np.uint32], sample_format: int) -> Samples:
    values: Samples
    if sample_format == IBM_FLOAT:
        values = np.ldexp((words & 0xFFFFFF).astype(float), 4 * (words >> 24 & 127).astype(np.int32) - 280)
    elif sample_format == IEEE_FLOAT:
        values = words.view("<f4")
    elif not sample_format:
        # Files from before SampleFormat do not say. A float's exponent keeps even its weakest sample above 2^28.
        are_integers = np.any((words > 0) & (words < 2**28), 1, keepdims=True)
        values = np.where(are_integers, words.astype(np.float32), words.view("<f4"))
    else:
        return words
    values = np.where(np.abs(values) < STRONGEST, values, 0)
    in_decibels = np.count_nonzero(values < 0, 1) > 0.75 * values.shape[1]
    decibels = values[in_decibels]
    values[in_decibels] = np.where(decibels != 0, 10 ** (np.minimum(decibels, 200) / 20), 0)
    return np.abs(values)

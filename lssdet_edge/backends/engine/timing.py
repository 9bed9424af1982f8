"""Choosing a plan by timing a few on the device, once for each GPU, model and version.

The planner's estimates are fitted to no GPU. So it also plans for imagined ones, which lead it to longer or shorter
chains and to larger or smaller patches. Every plan gives the same bits, so only the speed depends on the choice.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from lssdet_edge.backends.cache import Entry
from lssdet_edge.backends.engine.costs import Gpu
from lssdet_edge.backends.engine.fuse import FusedNetwork
from lssdet_edge.backends.engine.plan import Plan, make_plan
from lssdet_edge.errors import OutputError

log = logging.getLogger(__name__)

SECONDS = 10.0  # after which no further plan is tried
MARGIN = 1.03  # how many times as fast a later plan must be


def imagined(gpu: Gpu) -> list[Gpu]:
    """The GPU itself, and then those that it may behave more like."""
    return [
        gpu,
        gpu._replace(launch_cycles=gpu.launch_cycles // 4),
        gpu._replace(launch_cycles=gpu.launch_cycles * 3),
        gpu._replace(multiprocessors=gpu.multiprocessors * 2),
        gpu._replace(multiprocessors=max(gpu.multiprocessors // 2, 1)),
    ]


def fastest_plan(network: FusedNetwork, batch: int, gpu: Gpu, seconds_of: Callable[[Plan], float], kept: Entry) -> Plan:
    """The plan that `kept` names or else, after timing them, the fastest."""
    options = imagined(gpu)
    stored = kept.read()
    if stored or not SECONDS:
        return make_plan(network, batch, options[int(stored or 0)])
    best_seconds = float("inf")
    for number, plan in _distinct_plans(network, batch, options):
        seconds = seconds_of(plan)
        log.info("a plan of %d launches takes %.3f ms for %d tiles", plan.launch_count, 1000 * seconds, batch)
        if seconds * MARGIN < best_seconds:
            best_seconds, best_number, best_plan = seconds, number, plan
    with suppress(OutputError):
        kept.write(b"%d" % best_number)
    return best_plan


def _distinct_plans(network: FusedNetwork, batch: int, options: list[Gpu]) -> Iterator[tuple[int, Plan]]:
    deadline = time.perf_counter() + SECONDS
    seen = []
    for number, option in enumerate(options):
        plan = make_plan(network, batch, option)
        shape = [(len(each.layers), each.chain and (each.chain.grid, each.chain.threads)) for each in plan.launches]
        if shape not in seen:
            seen.append(shape)
            yield number, plan
        if time.perf_counter() > deadline:
            return

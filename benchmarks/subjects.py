"""The networks that the GPU benchmarks and the roofline table cover: the shipped ones, and `dscnn` untrained."""

from lssdet_edge import models
from lssdet_edge.export.capture import capture
from lssdet_edge.export.engine_graph import to_graph
from lssdet_edge.export.lower import lower
from tests.ops.checks import untrained

TILES = {"lssdet-edge": 608, "lssdet": 608, "sonar-object": 256, "sonar-small": 256, "sonar-wreck": 256, "dscnn": 256}


def network_of(name):
    return untrained(name) if name == "dscnn" else models.load(name)


def graph_of(name):
    return to_graph(capture(lower(network_of(name)), TILES[name]))

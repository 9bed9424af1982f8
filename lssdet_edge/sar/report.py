"""A scene and its ships, as the report shows them."""

from __future__ import annotations

from lssdet_edge.outputs.chips import chip_boxes
from lssdet_edge.outputs.drawing import BRIGHTEN
from lssdet_edge.outputs.report.content import CloseUp, Entry, Frame, Picture, Sheet, View, corners
from lssdet_edge.sar.detections import Detections

CHIP_SIDE = 256  # px at most


def sheet_of(name: str, ships: Detections, overview_side: int, pixel_size: float | None) -> Sheet:
    """Ships that lack their overview or chips are only listed. `pixel_size` serves where there is no georeferencing."""
    records = list(ships.records(name))
    if ships.overview is None or ships.chips is None:
        return Sheet(None, [Entry(record) for record in records])

    overview, factor = ships.overview.within(overview_side)
    covered = (0, 0, overview.width * factor, overview.height * factor)
    height, width = ships.shape
    view = View(
        name,
        (0, 0, width, height),
        ships.overview.frame or Frame.of_pixels(pixel_size),
        [Picture.of(overview.point(BRIGHTEN), covered, overview_side)],
        dropped=list(ships.all_dropped().records(name)),
        unit=ships.origin.unit if ships.origin else None,
    )
    entries = []
    for record, chip, box in zip(records, ships.chips, chip_boxes(ships.xyxy).tolist(), strict=True):
        outline = corners(record[1]["box"])
        picture = Picture.of(chip.point(BRIGHTEN), box, CHIP_SIDE)
        entries.append(Entry(record, outline, CloseUp([picture], outline)))
    return Sheet(view, entries)

"""Searching an image with one network, or with one for objects and one for wrecks."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssdet_edge.imaging.boxes import area, intersection, sides
from lssdet_edge.imaging.scene import Scene, Source, naming
from lssdet_edge.imaging.tiling import strips_of
from lssdet_edge.sonar import wreckage
from lssdet_edge.sonar.contacts import Contact, as_outline, centroid, describe, identity, ring_around
from lssdet_edge.sonar.searchers import Searcher

LONGEST_OBJECT = 100  # px, in an image with no scale
SAME_LENGTH = 0.6  # of a wreck's


class ImageContacts(NamedTuple):
    """The contacts, in the image's own pixels, and the number of objects that were left out as parts of a wreck."""

    contacts: list[Contact]
    wreck_parts: int


def search_image(
    source: Source, scene: Scene, given: NDArray[np.float64] | None, main: Searcher, wrecks: Searcher | None = None
) -> ImageContacts:
    """`scene` is the opened source. Its pixels are `given` metres wide and high, if that is known."""
    contacts = _contacts(source, scene, given, main)
    if wrecks is None:
        return ImageContacts(contacts, 0)
    large = _contacts(source, scene, given, wrecks)
    if given is None:
        large = [wreck for wreck in large if not _is_one_object(wreck, contacts)]
    pixel = wrecks.assumed_pixel if given is None else float(given.mean())
    margin = wreckage.MARGIN / pixel
    are_parts = wreckage.are_parts([each.blob for each in large], [each.blob for each in contacts], margin)
    apart = [contact for contact, is_part in zip(contacts, are_parts, strict=True) if not is_part]
    return ImageContacts(large + apart, sum(are_parts))


def _is_one_object(wreck: Contact, objects: list[Contact]) -> bool:
    """Whether the other network sees all of it as one small thing. With no scale, a body can pass for an aircraft."""
    box = np.array(wreck.box, float)
    boxes = np.reshape([each.box for each in objects], (-1, 4)).astype(float)
    length = sides(box).max()
    is_as_long = sides(boxes).max(1) > SAME_LENGTH * length
    coincides = intersection(boxes, box) > np.minimum(area(boxes), area(box)) / 2
    return bool(length < LONGEST_OBJECT and (is_as_long & coincides).any())


def _contacts(source: Source, scene: Scene, given: NDArray[np.float64] | None, searcher: Searcher) -> list[Contact]:
    with naming(source):
        zoomed = searcher.zoomed(scene, given)
    contacts = []
    for blob in searcher.tracer().trace(strips_of(zoomed)):
        contact = describe(blob, None if given is None else given * zoomed.step)
        if scene.locate:
            places = scene.locate(np.vstack([centroid(blob), ring_around(blob)]) * zoomed.step)
            lon, lat = places[0].tolist()
            contact = replace(contact, lonlat=(lon, lat), outline=as_outline(places[1:]))
        own_id = identity(contact.box, round(contact.score, 4))
        contacts.append(replace(contact, id=own_id, kind=searcher.kind, blob=zoomed.back(contact.blob)))
    return contacts

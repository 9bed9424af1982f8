"""Detections as GeoJSON, CSV or COCO JSON. Each format takes the results by image name, and gives text."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lssdet_edge.runtime.detector import Detections

    Results = Mapping[str, Detections]


def _contacts(results: Results) -> Iterator[tuple[list[float] | None, dict[str, Any]]]:
    """Each contact's position, if it has one, and its properties."""
    for image, found in results.items():
        nothing = [None] * len(found)
        positions = nothing if found.lonlat is None else found.lonlat.round(7).tolist()
        sizes = nothing if found.size_m is None else found.size_m.round(1).tolist()
        columns = (positions, found.classes.tolist(), found.scores.tolist(), found.xyxy.round(2).tolist(), sizes)
        for position, label, score, box, size in zip(*columns, strict=True):
            yield (
                position,
                {"image": image, "class": found.names[label], "score": round(score, 4), "box": box, "size_m": size},
            )


def as_geojson(results: Results) -> str:
    features = [
        {"type": "Feature", "geometry": point and {"type": "Point", "coordinates": point}, "properties": properties}
        for point, properties in _contacts(results)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"


def as_csv(results: Results) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["image", "class", "score", "x1", "y1", "x2", "y2", "longitude", "latitude", "size_m"])
    for point, row in _contacts(results):
        names = map(_inert, (row["image"], row["class"]))
        writer.writerow([*names, row["score"], *row["box"], *(point or (None, None)), row["size_m"]])
    return text.getvalue()


def _inert(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_coco(results: Results) -> str:
    """Image ids are the file stems where those are distinct numbers, as in COCO and SSDD, and otherwise count up."""
    stems = [PurePath(image).stem for image in results]
    numbers = [int(stem) for stem in stems if stem.isdecimal()]
    ids = dict(zip(results, numbers if len(set(numbers)) == len(stems) else range(1, len(stems) + 1), strict=True))
    names = {name: number for found in results.values() for number, name in enumerate(found.names, 1)}
    annotations = []
    for number, (_, row) in enumerate(_contacts(results), 1):
        x1, y1, x2, y2 = row["box"]
        width, height = round(x2 - x1, 2), round(y2 - y1, 2)
        entry = {"id": number, "image_id": ids[row["image"]], "category_id": names[row["class"]], "iscrowd": 0}
        annotations.append(
            entry | {"bbox": [x1, y1, width, height], "area": round(width * height, 2), "score": row["score"]}
        )
    images = [
        {"id": ids[image], "file_name": image, "height": found.shape[0], "width": found.shape[1]}
        for image, found in results.items()
    ]
    categories = [{"id": number, "name": name} for name, number in names.items()]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories}) + "\n"


FORMATS: dict[str, Callable[[Results], str]] = {"geojson": as_geojson, "csv": as_csv, "coco": as_coco}
SUFFIXES = {".geojson": "geojson", ".csv": "csv", ".json": "coco"}

"""One HTML file that needs no connection: each scene's overview, and a gallery of its ships."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from html import escape
from importlib import resources
from typing import Any

import numpy as np
from PIL import Image

from lssdet_edge.imaging.boxes import Floats, centres, sides
from lssdet_edge.outputs.drawing import BRIGHTEN
from lssdet_edge.outputs.overview import Overview
from lssdet_edge.outputs.writers import Record

OVERVIEW_SIDE = 1600  # px
CHIP_SIDE = 144  # px
GALLERY = 2000  # the best ships of a scene that get a card
DARKNESS = {False: 0, None: 1, True: 2}  # the order in which cards are sorted


@dataclass(frozen=True)
class Summary:
    """What a report opens with, so that a run with failures cannot look complete. `counts` are of ships, by scene."""

    counts: Mapping[str, int]
    problems: Sequence[str]
    model: str
    threshold: float

    def html(self) -> str:
        """The totals, and then the failures and each scene's outcome."""
        totals = f"Ships: {sum(self.counts.values())}. Scenes searched: {len(self.counts)}."
        totals += f" Failures: {len(self.problems)}."
        made = f"Made on {datetime.now(timezone.utc):%Y-%m-%d} with {self.model}, at a threshold of {self.threshold}."
        lines = [f"<li><strong>Failed</strong> {escape(problem)}</li>" for problem in self.problems]
        lines += [f"<li>{escape(name)}: {count} found</li>" for name, count in self.counts.items()]
        return f'<section id="summary"><p>{totals}</p><p>{escape(made)}</p><ul>{"".join(lines)}</ul></section>'


@dataclass(frozen=True)
class Section:
    """One scene's part of the report. `ships` are best first, and `chips` are their pictures."""

    name: str
    shape: tuple[int, int]
    account: str
    overview: Overview
    ships: Sequence[Record]
    chips: Iterable[Image.Image]
    dropped: Sequence[Record]

    def html(self) -> str:
        """With its pictures inside it."""
        height, width = self.shape
        shown = zip(self.ships[:GALLERY], self.chips, strict=False)
        cards = [_card(index, _address(chip, CHIP_SIDE), *record) for index, (record, chip) in enumerate(shown)]
        marks = self._marks(self.ships, "ship") + self._marks(self.dropped, "dropped")
        more = f" The gallery has the best {GALLERY}." if len(self.ships) > GALLERY else ""
        overview = _address(Image.fromarray(self.overview.pixels), OVERVIEW_SIDE)
        return f"""<section>
<h2>{escape(self.name)}</h2>
<p>{width} x {height} px: {escape(self.account)}.{more}</p>
<svg viewBox="0 0 {width} {height}" role="img" aria-label="The scene, with its ships marked">
<image width="{width}" height="{height}" preserveAspectRatio="none" href="{overview}"/>
{marks}</svg>
<div class="gallery">{"".join(cards)}</div>
</section>"""

    def _marks(self, records: Sequence[Record], kind: str) -> str:
        xyxy: Floats = np.reshape([properties["box"] for _, properties in records], (-1, 4))
        radii = np.maximum(np.hypot(*sides(xyxy).T) / 2, max(self.shape) / 200)
        titles = [properties.get("reason", number) for number, (_, properties) in enumerate(records, 1)]
        kinds = [f"{kind} dark" if properties.get("dark") else kind for _, properties in records]
        return "".join(
            f'<circle class="{kind}" data-number="{title}" cx="{x:.0f}" cy="{y:.0f}" r="{radius:.0f}">'
            f"<title>{title}</title></circle>\n"
            for kind, title, (x, y), radius in zip(kinds, titles, centres(xyxy).tolist(), radii.tolist(), strict=True)
        )


def as_html(summary: Summary, sections: Iterable[str]) -> str:
    """The whole page, from the HTML of its sections."""
    page = (resources.files(__package__) / "report.html").read_text("utf-8")
    return page.replace("<!-- scenes -->", "\n".join([summary.html(), *sections]))


def _card(index: int, picture: str, position: list[float] | None, facts: dict[str, Any]) -> str:
    lon, lat = position or (None, None)
    keys = {
        "number": index + 1,
        "score": facts["score"],
        "length": facts["length_m"],
        "peak": facts["peak_db"],
        "dark": DARKNESS[facts["dark"]] if "dark" in facts else None,
        "longitude": lon,
        "latitude": lat,
    }
    lines = [f"<b>{index + 1}</b> {escape(facts['class'])}, score {facts['score']:.2f}"]
    if "dark" in facts:
        lines += [_identity(facts)]
    if position:
        lines += [f"{lat:.5f}, {lon:.5f}"]
    if facts["length_m"] is not None:
        width = "" if facts["width_m"] is None else f" x {facts['width_m']:.0f}"
        lines += [f"{facts['length_m']:.0f}{width} m, axis {facts['bearing']:03.0f}°"]
    if facts["peak_db"] is not None:
        lines += [f"{facts['peak_db']:.0f} dB over the sea"]
    if facts["time"]:
        lines += [f"{facts['time'][:19].replace('T', ' ')} UTC"]
    data = " ".join(f'data-{key}="{value}"' for key, value in keys.items() if value is not None)
    return f'<figure {data}><img src="{picture}" alt=""><figcaption>{"<br>".join(lines)}</figcaption></figure>\n'


def _identity(facts: dict[str, Any]) -> str:
    if facts["mmsi"] is None:
        return "<strong>Dark</strong>" if facts["dark"] else "AIS cannot tell"
    return f"{escape(facts['name'] or 'MMSI')} {facts['mmsi']:09}"


def _address(picture: Image.Image, side: int) -> str:
    picture = picture.copy()
    picture.thumbnail((side, side))
    data = io.BytesIO()
    picture.point(BRIGHTEN).save(data, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"

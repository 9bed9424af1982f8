"""The Python entry to side-scan sonar."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from lssdet_edge.backends.device_arrays import to_host
from lssdet_edge.errors import InputError, ModelError
from lssdet_edge.finder import Finder
from lssdet_edge.imaging.blobs import Grouper
from lssdet_edge.imaging.scene import Origin, Source, naming
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.imaging.tiling import strips_of
from lssdet_edge.sonar.contacts import Contact, Lengths, as_outline, centroid, describe, identity, ring_around
from lssdet_edge.sonar.images import open_image
from lssdet_edge.sonar.lines import PingStream
from lssdet_edge.sonar.readers.formats import is_recording
from lssdet_edge.sonar.recordings import Notebook, Recording
from lssdet_edge.sonar.segmentation import Segmentation
from lssdet_edge.sonar.stitching import Stitcher
from lssdet_edge.sonar.tracer import Tracer
from lssdet_edge.sonar.track import ASSUMED_SPEED
from lssdet_edge.sonar.waterfall import Waterfall
from lssdet_edge.sonar.zoom import Zoomed

log = logging.getLogger(__name__)


class Segmenter(Finder[Segmentation]):
    """Finds targets in side-scan images and recordings of any size.

    It is a context manager, and threads may share it.

    Args:
        model: A shipped name, or the path of a bundle or a training run.
        backend: "auto" for the fastest that works, "cuda", "tensorrt", "openvino" or "onnxruntime".
        conf: The score from which a pixel is target, or None for the model's own threshold.
        precision: "auto" for the back end's fastest, "int8", "fp16" or "fp32".
        threads: CPU threads, or None for every core.
        memory_mb: A limit on the working memory of a call, beyond the loaded model.
        min_length: The length in metres of the shortest contact to report.
        max_length: That of the longest.

    Raises:
        InputError: An argument is out of range.
        ModelError: The model is missing, damaged, or not for sonar.
        BackendError: The back end cannot run here.
    """

    task = "segment"
    lengths = Lengths()

    def __init__(
        self,
        model: str | os.PathLike[str] = "sonar-small",
        backend: str = "auto",
        conf: float | None = None,
        *,
        precision: str = "auto",
        threads: int | None = None,
        memory_mb: int | None = None,
        min_length: float | None = None,
        max_length: float | None = None,
    ):
        self.lengths = Lengths(min_length, max_length)
        super().__init__(model, backend, conf, precision, threads, memory_mb)

    def __call__(
        self,
        source: Source,
        unit: str | None = None,
        *,
        pixel_size: float | None = None,
        crs: str | None = None,
        frequency: float | None = None,
        layback: float | None = None,
    ) -> Segmentation:
        """Finds the contacts in one image or recording.

        Args:
            source: A recording (.xtf, .jsf, .sl2, .sl3, .svlog or Humminbird's .DAT), a JPEG, PNG or TIFF, or an array.
            unit: For an image, "power" or "db" if its values are not amplitudes.
            pixel_size: For an image with no georeferencing, the side of a pixel on the seabed, in metres.
            crs: For a recording whose fixes are in metres, their projection.
            frequency: For a recording with several, the one to use, in kHz.
            layback: For a recording, the horizontal distance in metres from its fixes back to the sonar.

        Returns:
            The contacts, best first.

        Raises:
            InputError: The source cannot be read, or an argument is out of range.
        """
        for name, value in (("pixel_size", pixel_size), ("frequency", frequency)):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be above 0, not {value}")
        if layback is not None and not math.isfinite(layback):
            raise InputError(f"layback must be a number of metres, not {layback}")
        if not isinstance(source, str | os.PathLike) or not is_recording(Path(source)):
            return self._image(to_host(source), unit, pixel_size)
        return self._recording(Recording(Path(source), crs, frequency, layback))

    def stream(
        self, *, live: bool = True, prompt: bool = True, on_rows: Callable[[Strip], None] | None = None
    ) -> PingStream:
        """A new line to push pings to. `on_rows` gets the waterfall as it is drawn.

        A `live` contact has a position only if the fix was fresh. Otherwise a gap is bridged as in a recording.
        A `prompt` line gives a contact within seconds of passing it. Otherwise it waits, as a recording's search does,
        which takes far less computing.
        """
        watcher = (lambda rows: on_rows(rows.pixels)) if on_rows else None
        return PingStream(Waterfall(self._pixel(), live, prompt=prompt), self._tracer(), self.lengths, watcher)

    def _pixel(self) -> float:
        if self.manifest.pixel_size is None:
            raise ModelError("this model does not know its ground scale; repeat its training command with --pixel-size")
        return self.manifest.pixel_size

    def _tracer(self) -> Tracer:
        return Tracer(Stitcher(self.network), Grouper(self.conf, self.manifest.min_area or 1))

    def _image(self, source: Source, unit: str | None, pixel_size: float | None) -> Segmentation:
        with open_image(source, unit) as scene:
            given = scene.pixel_metres() if pixel_size is None else np.full(2, float(pixel_size))
            with naming(source):
                zoomed = Zoomed(scene, given, self.manifest.pixel_size)
            contacts = []
            for blob in self._tracer().trace(strips_of(zoomed)):
                contact = describe(blob, None if given is None else given * zoomed.step)
                contact = replace(contact, id=identity(contact.box, round(contact.score, 4)))
                if scene.locate:
                    places = scene.locate(np.vstack([centroid(blob), ring_around(blob)]) * zoomed.step)
                    lon, lat = places[0].tolist()
                    contact = replace(contact, lonlat=(lon, lat), outline=as_outline(places[1:]))
                contacts.append(contact)
        wanted = list(filter(self.lengths.admit, contacts))
        return Segmentation(
            _ranked(wanted, zoomed.back),
            self.names[0],
            scene.shape,
            Origin.of(source, unit),
            bool(scene.locate),
            pixel_width=None if given is None else float(given[0]),
            terms=self.manifest.terms,
            unwanted=len(contacts) - len(wanted),
        )

    def _recording(self, recording: Recording) -> Segmentation:
        waterfall = Waterfall(self._pixel())
        notebook = Notebook(replace(recording, path=recording.path.absolute()), waterfall.pixel)
        line = PingStream(waterfall, self._tracer(), self.lengths, notebook.add)
        pings = notebook.watch(recording.blocks(line.counts))
        contacts = line.extend(pings, read_ahead=self.threads != 1) + line.finish()
        guessed = line.counts.without_speed
        if guessed:
            message = "%s: %d pings have no fix and no speed, so the last known one or else %g m/s was assumed"
            log.warning(message, recording.path, guessed, ASSUMED_SPEED)
        track_column = -waterfall.left
        return Segmentation(
            _ranked(contacts, lambda blob: replace(blob, left=blob.left + track_column)),
            self.names[0],
            (waterfall.bottom, waterfall.right - waterfall.left),
            Origin.of(recording.path, None),
            pings=line.counts,
            track_column=track_column,
            line=notebook.finish(),
            terms=self.manifest.terms,
            unwanted=line.unwanted,
        )


def _ranked(contacts: list[Contact], to_mask: Callable[[Strip], Strip]) -> list[Contact]:
    return [replace(contact, blob=to_mask(contact.blob)) for contact in sorted(contacts, key=lambda each: -each.score)]

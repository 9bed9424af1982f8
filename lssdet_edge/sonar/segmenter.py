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
from lssdet_edge.errors import InputError
from lssdet_edge.finder import Finder
from lssdet_edge.imaging.scene import Origin, Source
from lssdet_edge.imaging.strips import Strip
from lssdet_edge.model import BundledModel, Model
from lssdet_edge.sonar.contacts import Contact, Lengths
from lssdet_edge.sonar.image_search import search_image
from lssdet_edge.sonar.images import open_image
from lssdet_edge.sonar.lines import PingStream
from lssdet_edge.sonar.readers.formats import is_recording
from lssdet_edge.sonar.recordings import Notebook, Recording
from lssdet_edge.sonar.search import LineSearch
from lssdet_edge.sonar.searchers import BOTH, BothModels, Searcher
from lssdet_edge.sonar.segmentation import Segmentation
from lssdet_edge.sonar.track import ASSUMED_SPEED
from lssdet_edge.sonar.waterfall import Waterfall

log = logging.getLogger(__name__)


class Segmenter(Finder[Segmentation]):
    """Finds targets in side-scan images and recordings of any size.

    It is a context manager, and threads may share it.

    Args:
        model: "sonar-all" for objects and wrecks, "sonar-object" or "sonar-wreck" for one of them, "sonar-small"
            for bodies at short range, or the path of a bundle or a training run.
        backend: "auto" for the fastest that works, "cuda", "tensorrt", "openvino" or "onnxruntime".
        conf: The score from which a pixel is target, or None for each network's own threshold.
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
        model: str | os.PathLike[str] = BOTH,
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
        self._wreck_conf = conf
        super().__init__(model, backend, conf, precision, threads, memory_mb)

    @staticmethod
    def open_model(name: str | os.PathLike[str]) -> Model:
        """The model that a shipped name or a path stands for, not loaded yet."""
        return BothModels() if name == BOTH else BundledModel(name)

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
        search = LineSearch(*self._searchers())
        return PingStream(Waterfall(search.pixel, live, prompt=prompt), search, self.lengths, watcher)

    def _searchers(self) -> list[Searcher]:
        """The main one, and then that for wrecks if both are run."""
        model = self.model
        searchers = [Searcher(model.network, self.manifest, self.conf)]
        if isinstance(model, BothModels):
            manifest = model.wrecks.manifest
            searchers.append(Searcher(model.wrecks.network, manifest, self._wreck_conf or manifest.threshold))
        return searchers

    def _image(self, source: Source, unit: str | None, pixel_size: float | None) -> Segmentation:
        with open_image(source, unit) as scene:
            given = scene.pixel_metres() if pixel_size is None else np.full(2, float(pixel_size))
            found, wreck_parts = search_image(source, scene, given, *self._searchers())
        wanted = list(filter(self.lengths.admit, found))
        return Segmentation(
            _ranked(wanted),
            self.names[0],
            scene.shape,
            Origin.of(source, unit),
            bool(scene.locate),
            pixel_width=None if given is None else float(given[0]),
            terms=self.manifest.terms,
            unwanted=len(found) - len(wanted),
            wreck_parts=wreck_parts,
        )

    def _recording(self, recording: Recording) -> Segmentation:
        search = LineSearch(*self._searchers())
        waterfall = Waterfall(search.pixel)
        notebook = Notebook(replace(recording, path=recording.path.absolute()), waterfall.pixel)
        line = PingStream(waterfall, search, self.lengths, notebook.add)
        pings = notebook.watch(recording.blocks(line.counts))
        contacts = line.extend(pings, read_ahead=self.threads != 1) + line.finish()
        guessed = line.counts.without_speed
        if guessed:
            message = "%s: %d pings have no fix and no speed, so the last known one or else %g m/s was assumed"
            log.warning(message, recording.path, guessed, ASSUMED_SPEED)
        track_column = -waterfall.left
        in_mask = [replace(each, blob=replace(each.blob, left=each.blob.left + track_column)) for each in contacts]
        return Segmentation(
            _ranked(in_mask),
            self.names[0],
            (waterfall.bottom, waterfall.right - waterfall.left),
            Origin.of(recording.path, None),
            pings=line.counts,
            track_column=track_column,
            line=notebook.finish(),
            terms=self.manifest.terms,
            unwanted=line.unwanted,
            wreck_parts=search.wreck_parts,
            smallest_m=search.smallest_m,
        )


def _ranked(contacts: list[Contact]) -> list[Contact]:
    return sorted(contacts, key=lambda contact: -contact.score)

"""Putting a stream together from the options of `lssdet stream`."""

from __future__ import annotations

import functools
import json
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from lssdet_edge.cli.messages import say
from lssdet_edge.cli.status import StatusLine
from lssdet_edge.errors import InputError, OutputError
from lssdet_edge.files import check_writable, replacing
from lssdet_edge.jobs.resume import settings_key
from lssdet_edge.sar.detector import Detector
from lssdet_edge.sonar.searchers import BOTH
from lssdet_edge.sonar.segmenter import Segmenter
from lssdet_edge.stream.health import Health, status_line
from lssdet_edge.stream.log import ContactLog
from lssdet_edge.stream.outputs import Outputs
from lssdet_edge.stream.plotter import NUMBERS, Plotter, check_apart
from lssdet_edge.stream.recorded import Reading, Recorded

TICK = 0.5  # seconds between reports
LOGGED_STATUS = 10.0  # seconds between status lines, where they go to a file
DEFAULTS = {"detect": "lssdet-edge", "segment": BOTH}
# What stands for each of those in a log's keys. It never changes, so that an upgrade does not read every file again.
DEFAULTS_IN_KEYS = {"lssdet-edge": "lssdet-edge", BOTH: "sonar-small"}


def stream(args: Namespace, stop: threading.Event) -> None:
    """Runs it until its source ends, or `stop` is set."""
    live = _check(args)
    named = _named_models(args.model)
    models = DEFAULTS | named
    shared = {name: getattr(args, name) for name in ("backend", "conf", "precision", "threads", "memory_mb")}
    sifting = {name: getattr(args, name) for name in ("land", "land_margin", "structures")}
    lengths = {name: getattr(args, name) for name in ("min_length", "max_length") if getattr(args, name) is not None}
    detector = functools.cache(lambda: Detector(models["detect"], **shared, **sifting, throughput=True))
    segmenter = functools.cache(lambda: Segmenter(models["segment"], **shared, **lengths))
    # What can be refused is refused now, and not hours later when the first file comes.
    if "detect" in named or args.structures or args.land not in ("coastline", "none"):
        detector()
    if "segment" in named or lengths or live:
        segmenter().stream()
    if live and "detect" in named:
        raise InputError(f"{named['detect']}: is a model for ships in SAR, and the source is a sonar")

    health = Health()
    with ExitStack() as stack:
        plotter = (
            stack.enter_context(closing(Plotter(args.nmea, health, args.nmea_numbers or NUMBERS)))
            if args.nmea
            else None
        )
        log = stack.enter_context(closing(ContactLog(args.log)))
        view = None
        if args.view:
            from lssdet_edge.stream.view.view import View

            view = stack.enter_context(closing(View(args.view, log, health)))
            say(f"The live view is at {view.url}")
        outputs = Outputs(log, health, plotter, view)
        chores = [chore for chore in (plotter and plotter.refresh, view and view.commit) if chore]
        stack.enter_context(_reporting(health, args.health, chores))
        if live:
            from lssdet_edge.stream.live import Live, Sonar

            sonar = Sonar(
                args.source, args.side, args.range, args.layback or 0.0, args.nav, args.baud, args.sound_speed
            )
            Live(sonar, segmenter(), outputs, args.log).run(stop, args.once)
            return
        once = args.once or (args.replay and not view)
        deciding = [args.conf, args.unit, args.crs, args.frequency, *sifting.values()]
        if args.layback is not None:  # and not as None, which would change the keys in every stored log
            deciding.append(args.layback)
        if lengths:
            deciding.append(lengths)
        settings = settings_key(list(map(_weights, models.values())), deciding)
        reading = Reading(once, args.replay, args.settle, args.unit, args.crs, args.frequency, args.layback, settings)
        files = Recorded(reading, detector, segmenter, outputs, stop)
        source = Path(args.source)
        if source.is_dir():
            files.folder(source)
        else:
            files.file(source)


def _check(args: Namespace) -> bool:
    """Whether the source is a live sonar."""
    live = args.source.startswith("omniscan://")
    if not live and not Path(args.source).exists():
        raise InputError(f"{args.source}: no such file or folder; a live sonar is omniscan://HOST,HOST")
    if live and args.replay:
        raise InputError("--replay is for a recording")
    if not live and (args.nav or args.side or args.sound_speed):
        raise InputError("--nav, --side and --sound-speed are for a live sonar: a recording has its own")
    if args.nmea and args.nav and args.nav.startswith("udp://"):
        check_apart(args.nav, args.nmea)
    if args.health:
        check_writable(args.health)
        others = [Path(args.source), args.log, args.structures, Path(args.land)]
        if args.health.resolve() in [path.resolve() for path in others if path]:
            raise InputError(f"{args.health}: is named for something else too, and would be overwritten")
    return live


def _named_models(names: list[str]) -> dict[str, str]:
    by_task = {Segmenter.task if name == BOTH else Detector.open_model(name).manifest.task: name for name in names}
    if len(by_task) < len(names):
        raise InputError("--model may be given once for ships, and once for sonar")
    return by_task


def _weights(name: str) -> object:
    """What stands for a model in a log's keys."""
    return DEFAULTS_IN_KEYS.get(name) or Detector.open_model(name).checksums or name


@contextmanager
def _reporting(health: Health, file: Path | None, chores: list[Callable[[], None]]) -> Iterator[None]:
    """A thread keeps the status line and the health file fresh, and does the chores, however busy the stream is."""
    done = threading.Event()
    status = StatusLine(LOGGED_STATUS, keep_start=True)

    def report() -> dict[str, Any]:
        facts = health.report()
        try:
            if file:
                with replacing(file, durable=False) as partial:
                    partial.write_text(json.dumps(facts, indent=1) + "\n")
        except OutputError as error:
            health.warn("the health report", error)
        status.clear()
        health.alarms.announce()
        return facts

    def tick() -> None:
        while not done.wait(TICK):
            facts = report()
            status.show(status_line(facts), is_alarm=bool(facts["alarms"]))
            for chore in chores:
                chore()

    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    ending = "failed"
    try:
        yield
        ending = "stopped"
    finally:
        done.set()
        thread.join()
        health.state = ending
        last = report()
    say(status_line(last))

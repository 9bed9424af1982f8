"""What `detect` and `segment` share: many inputs, pictures for each, and one file of targets."""

from __future__ import annotations

import enum
import functools
import os
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lssdet_edge import __version__
from lssdet_edge.cli.messages import complain, say
from lssdet_edge.errors import InputError, LssDetError
from lssdet_edge.files import check_writable
from lssdet_edge.jobs import resume, runner
from lssdet_edge.jobs.job import Job
from lssdet_edge.model import Model
from lssdet_edge.outputs.report.content import Outcome, Run, Sheet
from lssdet_edge.outputs.writers import Tables, TableWriter, check_suffix

PICTURE_OPTIONS = ("preview", "mask", "chips")
NO_EFFECT_ON_RESULTS = ("threads", "pictures")


class Use(enum.Enum):
    """What a run does with a file. The value says why the file can be no other output."""

    READ = "is an input, and would be overwritten"
    WRITTEN = "is named for two outputs"


class Reservations:
    """The files that a run reads and writes."""

    def __init__(self) -> None:
        self._uses: dict[Path, Use] = {}

    def reserve(self, outputs: Iterable[Path | None], read: Iterable[Path] = ()) -> None:
        """Refuses an output that cannot be written, or that would overwrite an input or another output."""
        for path in read:
            if self._uses.setdefault(path.resolve(), Use.READ) is Use.WRITTEN:
                raise InputError(f"{path}: {Use.READ.value}")
        for path in filter(None, outputs):
            if path.resolve() in self._uses:
                raise InputError(f"{path}: {self._uses[path.resolve()].value}")
            self._uses[path.resolve()] = Use.WRITTEN
            check_writable(path)


class Batch(Reservations):
    """Checks every name before any work is done. `find` lists a folder's inputs, and `kinds` says what they are."""

    def __init__(self, args: Namespace, find: Callable[[Path], list[Path]], kinds: str):
        if args.resume and not args.output:
            raise InputError("--resume keeps its results beside the output: name one with -o")
        if args.report:
            check_suffix(args.report, (".html", ".htm"))
        super().__init__()
        self.problems: list[str] = []
        self._outcomes: dict[Path, Outcome] = {}
        self._other_problems: list[str] = []  # than those that kept an input from being searched
        self._args = args
        self._writer = TableWriter(args.output, args.format, outlines=getattr(args, "outlines", False))
        self._targets = {option: getattr(args, option) for option in PICTURE_OPTIONS if getattr(args, option, None)}
        self._pictures: dict[str, dict[Path, Path]] = {}
        by_real_path = self._gather(args.inputs, find, kinds)
        self.inputs = list(by_real_path.values())
        self._named = list(self.inputs)  # a command may leave some of `inputs` out
        self._uses |= dict.fromkeys(by_real_path, Use.READ)
        self.reserve([args.output, args.report])

    def add_pictures(self, suffixes: Mapping[str, tuple[str, ...]]) -> None:
        """What each picture option, such as "preview", takes. One that takes none gets a folder for each input."""
        if not self.inputs:
            return
        for option, target in self._targets.items():
            paths = _picture_paths(self.inputs, target, option, suffixes[option])
            self._pictures[option] = paths
            self.reserve(path if suffixes[option] else path / "0001.png" for path in paths.values())

    def run(
        self,
        job: Job,
        model: Model,
        watch: runner.Watcher = runner.unwatched,
        finish: Callable[[Any], Any] = lambda result: result,
    ) -> Iterator[tuple[Path, Any]]:
        """Each input that could be read, with its result. Every input gets a line on standard error.

        `finish` is what is done to each result on this machine, also to one that an earlier run kept.
        """
        args = self._args
        kept = None
        if args.output and (args.ray or args.resume):
            deciding = {**job.settings, **job.options}
            options = [value for name, value in deciding.items() if name not in NO_EFFECT_ON_RESULTS]
            settings = resume.settings_key([model.checksums], [__version__, model.manifest.threshold, *options])
            kept = resume.KeptResults(resume.done_path(args.output), settings)
        for outcome in runner.run(job, self.inputs, args.ray, kept, watch):
            if outcome.error:
                self.fail(outcome.error, outcome.source)
            else:
                result = finish(outcome.result)
                account = result.account()
                say(f"{outcome.source}: {account} ({outcome.how})")
                self._outcomes[outcome.source] = Outcome(str(outcome.source), account)
                yield outcome.source, result

    def in_order(self, done: Mapping[Path, Any]) -> dict[str, Any]:
        """What has been kept of each input, by its name, in the order of the inputs."""
        return {str(source): done[source] for source in self.inputs if source in done}

    def write(self, results: Tables) -> None:
        """If no input could be read, the output stays as it was."""
        if results:
            self.attempt(self._writer.write, results)

    def draw(self, option: str, source: Path, write: Callable[[Path], None]) -> None:
        """Writes an input's picture, if it was asked for. Its targets are kept even if that fails."""
        if option in self._pictures:
            self.attempt(write, self._pictures[option][source])

    def write_report(
        self, model: Model, own_threshold: str, sheets: Sequence[Sheet], facts: Mapping[str, str | None]
    ) -> None:
        """With what became of every input, and all that has gone wrong so far. `facts` are more lines for it."""
        from lssdet_edge.outputs.report.document import write_report

        files = [self._outcomes[source] for source in self._named]
        threshold = str(self._args.conf or own_threshold)
        run = Run(model.manifest.task, Path(model.name).name, threshold, files, self._other_problems, dict(facts))
        self.attempt(write_report, self._args.report, run, sheets)

    def attempt(self, work: Callable[..., Any], *arguments: Any, source: Path | None = None) -> Any:
        """None if it fails, which does not stop the other inputs. `source` is as for `fail`."""
        try:
            return work(*arguments)
        except LssDetError as error:
            self.fail(error, source)
            return None

    def fail(self, problem: object, source: Path | None = None) -> None:
        """Reports it, and makes the exit status 1. `source` is the input that it keeps from being searched."""
        complain(problem)
        self.problems.append(str(problem))
        if source:
            self._outcomes[source] = Outcome(str(source), str(problem).removeprefix(f"{source}: "), failed=True)
        else:
            self._other_problems.append(str(problem))

    def _gather(self, inputs: list[Path], find: Callable[[Path], list[Path]], kinds: str) -> dict[Path, Path]:
        """Each file once, by its real path. An earlier run's pictures are not inputs."""
        real_folder = functools.cache(Path.resolve)  # as one may hold thousands
        files: dict[Path, Path] = {}
        for path in inputs:
            found = find(path) if path.is_dir() else [path]
            for output in self._targets.values():
                if path.is_dir() and path.resolve() in output.resolve().parents:
                    found = [file for file in found if output.resolve() not in file.resolve().parents]
            if not found:
                self.fail(f"{path}: holds no {kinds}")
            for file in found:
                is_plain = file is not path and not file.is_symlink()
                files.setdefault(real_folder(file.parent) / file.name if is_plain else file.resolve(), file)
        return files


def _picture_paths(images: list[Path], target: Path, option: str, suffixes: tuple[str, ...]) -> dict[Path, Path]:
    if target.suffix.lower() in suffixes:
        if len(images) > 1:
            raise InputError(f"{target}: one picture cannot show {len(images)} images; give --{option} a folder")
        return {images[0]: target}
    if suffixes and target.suffix and not target.is_dir():
        raise InputError(f"{target}: --{option} takes a {', '.join(suffixes)} file, or a folder")
    # The images' own folders and suffixes keep a.jpg, a.tif and b/a.jpg apart.
    whole = {image: image.parent.resolve() / (image.name or image.resolve().name) for image in images}
    top = os.path.commonpath([path.parent for path in whole.values()])
    ending = ".png" if suffixes else f".{option}"
    return {image: target / f"{path.relative_to(top)}{ending}" for image, path in whole.items()}

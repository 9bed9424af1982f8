"""Running a job over its sources: here or on Ray, from the start or from where an earlier run stopped."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any

from lssdet_edge.jobs.job import Job, Outcome, attempt
from lssdet_edge.jobs.resume import KeptResults
from lssdet_edge.jobs.side_by_side import Group, in_groups, side_by_side

# Is entered around the search of a source on this machine, and gives more options for that call, such as `progress`.
Watcher = Callable[[Path], AbstractContextManager[Mapping[str, Any]]]


def unwatched(_: Path) -> AbstractContextManager[Mapping[str, Any]]:
    """A `Watcher` that does nothing."""
    return nullcontext({})


def run(
    job: Job,
    sources: Sequence[Path],
    ray: str | None = None,
    kept: KeptResults | None = None,
    watch: Watcher = unwatched,
) -> Iterator[Outcome]:
    """Each source's outcome, as it comes. `ray` is a cluster's address. Sources that `kept` has are not searched."""
    keys = {}
    waiting = []
    for source in sources:
        earlier = None
        if kept:
            keys[source] = kept.key(source)
            earlier = kept.get(source, keys[source])
        if earlier is None:
            waiting.append(source)
        else:
            yield Outcome(source, earlier, "skipped, as an earlier run finished it")
    if not waiting:
        return
    for outcome in _on_ray(job, waiting, ray) if ray else _here(job, waiting, watch):
        if kept and not outcome.error:
            kept.put(outcome.source, keys[outcome.source], outcome.result)
        yield outcome


def _here(job: Job, sources: Sequence[Path], watch: Watcher) -> Iterator[Outcome]:
    def search(group: Group) -> list[Outcome]:
        with (watch if len(group) == 1 else unwatched)(group[0]) as more:
            return attempt(finder, group, {**job.options, **more})

    with job.finder(**job.settings) as finder:
        groups = in_groups(sources, finder.threads)
        with closing(side_by_side(search, groups, finder.threads)) as calls:
            for call in calls:
                yield from call()


def _on_ray(job: Job, sources: Sequence[Path], address: str) -> Iterator[Outcome]:
    from lssdet_edge.jobs.cluster import spread

    # A bad setting or file is one error now, and not one for each source. This machine need not have the back end.
    job.finder(**{**job.settings, "backend": "auto", "precision": "auto"}).close()
    return spread(address, job, sources)

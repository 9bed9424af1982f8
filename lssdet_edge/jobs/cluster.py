"""Spreading a job over a Ray cluster, whose machines see the files at the same paths."""

from __future__ import annotations

import functools
import logging
import os
import site
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lssdet_edge import __version__
from lssdet_edge.errors import BackendError, LssDetError
from lssdet_edge.jobs.job import Job, Outcome, attempt

IN_FLIGHT = 4096  # tasks
NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0"}


def spread(address: str, job: Job, sources: Sequence[Path]) -> Iterator[Outcome]:
    """Each source's outcome, as it comes. One source is one task."""
    with _connected(address) as ray:
        threads = job.settings["threads"] or 1
        task = _task(ray, threads, job.settings["backend"])
        settings = {key: value.absolute() if isinstance(value, Path) else value for key, value in job.settings.items()}
        remote_job = replace(job, settings=settings | {"threads": threads})
        waiting = list(reversed(sources))
        running: dict[Any, Path] = {}
        while waiting or running:
            while waiting and len(running) < IN_FLIGHT:
                source = waiting.pop()
                running[task.remote(remote_job, source.absolute(), __version__)] = source
            (done,), _ = ray.wait(list(running))
            source = running.pop(done)
            try:
                yield replace(ray.get(done), source=source)
            except ray.exceptions.RayError as error:  # such as a worker that ran out of memory
                cause = str(error).strip().splitlines()[-1]
                yield Outcome(source, error=BackendError(f"{source}: its worker failed ({cause})"))


def _task(ray: Any, threads: int, backend: str) -> Any:
    """`_search` as a Ray task. One that no machine could take would wait for ever, and is refused."""
    most_cores = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
    if most_cores and threads > most_cores:
        raise BackendError(f"no machine of the cluster has {threads} cores: give --threads {most_cores:.0f} or less")
    gpus = 1 if backend in ("cuda", "tensorrt") else 0
    if gpus > ray.cluster_resources().get("GPU", 0):
        raise BackendError(f"the cluster has no GPU for backend {backend}")
    return ray.remote(num_cpus=threads, num_gpus=gpus, max_retries=1, max_calls=0)(_search)


def _search(job: Job, source: Path, version: str) -> Outcome:
    try:
        if version != __version__:
            raise BackendError(f"{source}: its worker has lssdet-edge {__version__}, and not {version}")
        return attempt(_loaded(job.finder, tuple(job.settings.items())), [source], job.options)[0]
    except LssDetError as error:
        return Outcome(source, error=error)


@functools.lru_cache(1)
def _loaded(finder: Callable[..., Any], settings: tuple[tuple[str, Any], ...]) -> Any:
    """A worker keeps its model from one task to the next."""
    return finder(**dict(settings))


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    local = address == "local"
    with private_ray() if local else _environment(NO_REPORTS):
        import ray

        is_ours = not ray.is_initialized()
        if is_ours:
            _start(ray, address, {"include_dashboard": False} if local else {})
        try:
            yield ray
        finally:
            if is_ours:
                ray.shutdown()


def _start(ray: Any, address: str, options: Mapping[str, Any]) -> None:
    try:
        parts = urlsplit(f"//{address.removeprefix('ray://')}")
        if parts.port:  # Ray itself would try for minutes
            socket.create_connection((parts.hostname, parts.port), 10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (OSError, RuntimeError, ValueError) as error:
        raise BackendError(f"Ray at {address} cannot be reached ({' '.join(str(error).split())})") from error


@contextmanager
def private_ray() -> Iterator[None]:
    """An environment in which a Ray that starts here stays on loopback, and calls nobody.

    Even with its usage reports off, Ray's head asks the clouds' metadata services where it is, unless it finds a
    cluster configuration in the home folder. So its processes get a home that holds one.
    """
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        variables = {
            "HOME": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            # These two would move with the home folder.
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        }
        with _environment(variables | NO_REPORTS):
            yield


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets some variables, and afterwards undoes every change to the environment."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)

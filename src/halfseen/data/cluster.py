"""Blocks on the workers of a Dask cluster. Only functions go there, and only their results come back.

A task costs the scheduler about as much as a block costs a worker, so each task works on a bundle of blocks.
Every bundle is the result of a task, which Dask runs again if its worker dies.
"""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from importlib import import_module
from itertools import compress, cycle, islice, pairwise
from operator import add, call
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker

from halfseen import __version__
from halfseen.data.origins import NO_FILES, Origins
from halfseen.data.sources import Block, Outcome, Part, Source, bytes_in
from halfseen.errors import InputError, listing

PATIENCE = 60
"""Seconds for which a cluster may be without a worker that takes tasks."""
_GLANCE = 5  # seconds between looks at whether it is
_BRANCHES = 16  # of the tree of sums
_FOR_MEMORY = "most likely for want of memory. Give them more, or add workers."


class Cluster(Source[Block]):
    def __init__(self, client: Client, bundles: list[Future], origins: Origins = NO_FILES) -> None:
        """Waits for the bundles, so that their errors are raised here."""
        self.client, self.origins = client, origins
        lengths = self._fetched([self._submit(_length, bundle) for bundle in bundles])
        self.bundles, self._count = list(compress(bundles, lengths)), sum(lengths)

    @classmethod
    def of(
        cls, client: Client, jobs: Sequence[Any], most: int, make: Callable[[Any], Any] = call
    ) -> "Cluster[Any]":
        """A block is what `make` makes of a job, which may be a future. A bundle has `most` of them at most."""
        with _connected(client):
            places = _places(client)
            _check_versions(client)
            count = min(len(jobs), len(places) * -(-len(jobs) // (most * len(places))))
            bundles = [
                client.submit(_made, make, *jobs[a:b], pure=False, workers=[place], allow_other_workers=True)
                for (a, b), place in zip(_even_spans(len(jobs), count), cycle(places))
            ]
        return cls(client, bundles)

    def __len__(self) -> int:
        return self._count

    def located(self, origins: Origins) -> "Cluster[Block]":
        return Cluster(self.client, self.bundles, origins)

    def expand(self, function: Callable[[Block], Sequence[Outcome]]) -> "Cluster[Outcome]":
        return Cluster(self.client, self._on_all(_expanded, function), self.origins)

    def gather(self, function: Callable[[Block], Outcome]) -> Iterator[Outcome]:
        tasks = map(partial(self._submit, _gathered, _Parcel(function)), self.bundles)
        with _connected(self.client):
            ahead = deque(islice(tasks, 1 + len(_places(self.client))))
        while ahead:
            yield from self._fetched([ahead.popleft()])[0]
            ahead.extend(islice(tasks, 1))

    def sum(self, function: Callable[[Block], Outcome]) -> Outcome:
        """One round trip. The tree has a fixed shape, so the bits do not depend on who computed what."""
        sums = self._on_all(_summed, function)
        while len(sums) > _BRANCHES:
            sums = [self._submit(_added, *sums[at : at + _BRANCHES]) for at in range(0, len(sums), _BRANCHES)]
        return reduce(add, self._fetched(sums))

    def regroup(
        self, split: Callable[[Block], Sequence[Part]], merge: Callable[[Sequence[Part]], Outcome]
    ) -> "Cluster[Outcome]":
        parts = Cluster[Any](self.client, self._on_all(_mapped, split), self.origins)
        count = next(parts.gather(len))
        with _connected(self.client):
            places = _places(self.client)
            spans = _even_spans(count, min(count, max(len(self.bundles), len(places))))
            bundles = [
                self.client.submit(
                    _merged,
                    _Parcel(merge),
                    *(self._submit(_cut, *span, bundle) for bundle in parts.bundles),
                    pure=False,
                    workers=[place],
                    allow_other_workers=True,
                )
                for span, place in zip(spans, cycle(places))
            ]
        return Cluster(self.client, bundles, self.origins)

    def _on_all(self, task: Callable[..., Any], function: Callable[[Block], Any]) -> list[Future]:
        """In one message, since Dask holds a second one back for some milliseconds."""
        with _connected(self.client):
            return self.client.map(task, [_Parcel(function)] * len(self.bundles), self.bundles, pure=False)

    def _submit(self, task: Callable[..., Any], *arguments: Any) -> Future:
        with _connected(self.client):
            return self.client.submit(task, *arguments, pure=False)

    def _fetched(self, futures: list[Future]) -> list[Any]:
        """Of several errors, that of the first bundle is raised."""
        try:
            with _connected(self.client):
                for future in futures:
                    self._wait(future)
                return [parcel.open() for parcel in self.client.gather(futures)]
        except InputError as error:
            self.origins.reraise(error)

    def _wait(self, future: Future) -> None:
        idle = 0.0
        while not future.done():
            try:
                future.exception(timeout=_GLANCE)
            except TimeoutError:
                _places(self.client)
                idle = 0 if self.client.run_on_scheduler(_roused) else idle + _GLANCE
            if idle >= PATIENCE:
                raise ClusterError(f"Dask's workers have all paused for {PATIENCE} seconds, {_FOR_MEMORY}")
        if future.status != "finished":
            future.result()


def _places(client: Client) -> list[str]:
    """A worker's address for each of its threads."""
    if not (threads := client.nthreads()):
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise ClusterError(
                f"The Dask cluster has had no worker for {PATIENCE} seconds. Start some with `dask worker`."
            ) from error
        return _places(client)
    return [worker for turn in range(max(threads.values())) for worker in threads if threads[worker] > turn]


def _roused(dask_scheduler: Any) -> bool:
    """Whether any worker takes tasks. After a spell with none, Dask holds a bundle for its dead worker."""
    if not dask_scheduler.running:
        return False
    stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "halfseen")
    return True


def _check_versions(client: Client) -> None:
    """The scheduler unpickles our tasks too. Without the code it fails obscurely, and a worker dies."""

    def version() -> str | None:  # nested, so that it travels whole and runs without halfseen
        try:
            return import_module("halfseen").__version__
        except ImportError:
            return None

    found = {"the scheduler": client.run_on_scheduler(version), **client.run(version, on_error="ignore")}
    if odd := [name for name, own in found.items() if own != __version__]:
        raise ClusterError(
            f"halfseen {__version__} is not installed on {listing(odd, 3, str)}. Install this version for "
            "Dask's scheduler and all its workers, and start them again."
        )


class ClusterError(ConnectionError):
    """The cluster cannot go on."""


@contextmanager
def _connected(client: Client) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Sending large graph"
            )  # scattered data would not survive a worker
            yield
    except KilledWorker as error:
        raise ClusterError(
            f"Dask's workers died again and again over the same rows, {_FOR_MEMORY}"
        ) from error
    except Exception as error:
        if client.status == "running" and not client.scheduler_comm.closed():
            raise
        raise ClusterError(
            "The connection to the Dask scheduler was lost. Start the cluster again, and then the work; "
            "a fit with a checkpoint goes on where it was."
        ) from error


def _even_spans(length: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(length * i // count for i in range(count + 1)))


class _Parcel:
    """Anything, pickled once. Dask does not look inside, and arrays arrive aligned and writable."""

    def __init__(self, content: object) -> None:
        self._pickled = cloudpickle.dumps(content, protocol=5)

    def open(self) -> Any:
        return pickle.loads(self._pickled)

    def __sizeof__(self) -> int:
        return len(self._pickled)


class _Bundle:
    """Dask asks its size, to know what is worth moving and when to spill."""

    def __init__(self, blocks: list[Any]) -> None:
        self.blocks = blocks

    def __sizeof__(self) -> int:
        return bytes_in(self.blocks)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (_Parcel(self.blocks),)


def _unpacked(parcel: _Parcel) -> _Bundle:
    return _Bundle(parcel.open())


def _made(make: Callable[[Any], Any], *jobs: Any) -> _Bundle:
    return _Bundle(list(map(make, jobs)))


def _length(bundle: _Bundle) -> _Parcel:
    return _Parcel(len(bundle.blocks))


def _mapped(function: _Parcel, bundle: _Bundle) -> _Bundle:
    return _Bundle(list(map(function.open(), bundle.blocks)))


def _expanded(function: _Parcel, bundle: _Bundle) -> _Bundle:
    return _Bundle([block for blocks in _mapped(function, bundle).blocks for block in blocks])


def _gathered(function: _Parcel, bundle: _Bundle) -> _Parcel:
    return _Parcel(_mapped(function, bundle).blocks)


def _summed(function: _Parcel, bundle: _Bundle) -> _Parcel:
    return _Parcel(reduce(add, map(function.open(), bundle.blocks)))


def _added(*sums: _Parcel) -> _Parcel:
    return _Parcel(reduce(add, (parcel.open() for parcel in sums)))


def _cut(first: int, stop: int, bundle: _Bundle) -> _Bundle:
    return _Bundle([parts[first:stop] for parts in bundle.blocks])


def _merged(merge: _Parcel, *cuts: _Bundle) -> _Bundle:
    by_block = (parts for cut in cuts for parts in cut.blocks)
    return _Bundle(list(map(merge.open(), zip(*by_block, strict=True))))

"""Where work runs: in this process, on local cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from gpbench.errors import InputError, KilledWorkerError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Progress = Callable[[str, int, int], None]  # what is being done, how much is finished, and of how much

WATCH_SECONDS = 0.2  # between a worker's looks at its parent


def silent(label: str, done: int, total: int) -> None:
    """The progress report that shows nothing."""


def _on_one_thread(function: Callable[[Item], Answer], index: int, item: Item) -> tuple[int, Answer]:
    """BLAS's rounding depends on its thread count, so one thread everywhere keeps results the same for any `jobs`."""
    import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return index, function(item)


def _end_with(parent: int) -> None:
    """Make this worker end when its parent does, even a parent that is killed with no chance to say so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops its workers
    if os.name == "posix":  # where an orphan gets a new parent
        threading.Thread(target=watch, daemon=True).start()


@dataclass(frozen=True)
class Workers:
    """Applies a function to many items, with the same results wherever it runs.

    Attributes
    ----------
    jobs : int or None
        The local processes to use. None means one for each core.
    scheduler : str or None
        The address of a Dask scheduler, to use in place of local processes.
    checkpoints : Path or None
        A folder in which long work may keep its finished parts.
    progress : callable
        Is told what is being done, how much is finished, and of how much.
    """

    jobs: int | None = 1
    scheduler: str | None = None
    checkpoints: Path | None = None
    progress: Progress = silent

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[tuple[int, Answer]]:
        """Each item's index and result, in the order that they finish."""
        if self.scheduler:
            return self._on_dask(function, items)
        if self.jobs == 1 or len(items) < 2:
            return (_on_one_thread(function, index, item) for index, item in enumerate(items))
        return self._on_cores(function, items)

    def gather(self, label: str, function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """The results in the items' order, with progress shown under `label`."""
        results = {}
        self.progress(label, 0, len(items))
        for index, result in self.map(function, items):
            results[index] = result
            self.progress(label, len(results), len(items))
        return [results[index] for index in range(len(items))]

    def map_apart(
        self, function: Callable[[Item], Answer], items: Sequence[Item]
    ) -> Iterator[tuple[int, Answer | KilledWorkerError]]:
        """As `map`, but a local worker that is killed costs only its own item, whose result is then the error."""
        if self.scheduler or self.jobs == 1 or len(items) < 2:
            return self.map(function, items)
        return self._on_separate_cores(function, items)

    def _processes(self) -> int:
        from joblib import cpu_count

        cores = cpu_count()
        return min(self.jobs or cores, cores)

    def _on_cores(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[tuple[int, Answer]]:
        from joblib import Parallel, delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        pool = Parallel(
            self._processes(),
            return_as="generator_unordered",
            batch_size=1,
            initializer=_end_with,
            initargs=(os.getpid(),),
        )
        try:
            yield from pool(delayed(_on_one_thread)(function, index, item) for index, item in enumerate(items))
        except TerminatedWorkerError as error:
            raise KilledWorkerError from error

    def _on_separate_cores(
        self, function: Callable[[Item], Answer], items: Sequence[Item]
    ) -> Iterator[tuple[int, Answer | KilledWorkerError]]:
        """One death breaks a whole pool, so each worker has a pool of its own."""
        from joblib.externals.loky import ProcessPoolExecutor
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        def new_pool() -> ProcessPoolExecutor:
            return ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),))

        pools = [new_pool() for _ in range(min(self._processes(), len(items)))]
        waiting = enumerate(items)
        running: dict[Future[tuple[int, Answer]], tuple[int, int]] = {}  # to its pool's place and its item's index

        def start_next(place: int) -> None:
            for index, item in islice(waiting, 1):
                running[pools[place].submit(_on_one_thread, function, index, item)] = (place, index)

        try:
            for place in range(len(pools)):
                start_next(place)
            while running:
                future = wait(running, return_when=FIRST_COMPLETED).done.pop()
                place, index = running.pop(future)
                killed = isinstance(future.exception(), TerminatedWorkerError)
                if killed:
                    pools[place] = new_pool()
                start_next(place)
                yield (index, KilledWorkerError()) if killed else future.result()
        finally:
            for pool in pools:
                pool.shutdown(kill_workers=bool(running))

    def _on_dask(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[tuple[int, Answer]]:
        try:
            from distributed import Client, KilledWorker, as_completed
        except ImportError:
            raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[dask]"') from None
        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler}. Check --scheduler.") from error
        with client:
            self.progress("waiting for a Dask worker", 0, 1)
            client.wait_for_workers(1)
            self.progress("waiting for a Dask worker", 1, 1)
            futures = (
                client.submit(_on_one_thread, function, index, item, pure=False) for index, item in enumerate(items)
            )
            try:
                for future in as_completed(futures, loop=client.loop):
                    yield future.result()
            except KilledWorker as error:
                raise KilledWorkerError from error

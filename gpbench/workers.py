"""Where work runs: in this process, on local cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from gpbench.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Progress = Callable[[str, int, int], None]  # what is being done, how much is finished, and of how much


def silent(label: str, done: int, total: int) -> None:
    """The progress report that shows nothing."""


def _on_one_thread(function: Callable[[Item], Answer], index: int, item: Item) -> tuple[int, Answer]:
    """BLAS's rounding depends on its thread count, so one thread everywhere keeps results the same for any `jobs`."""
    import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return index, function(item)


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

    def _on_cores(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[tuple[int, Answer]]:
        from joblib import Parallel, cpu_count, delayed

        cores = cpu_count()
        pool = Parallel(min(self.jobs or cores, cores), return_as="generator_unordered", batch_size=1)
        return pool(delayed(_on_one_thread)(function, index, item) for index, item in enumerate(items))

    def _on_dask(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[tuple[int, Answer]]:
        try:
            from distributed import Client, as_completed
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
            for future in as_completed(futures, loop=client.loop):
                yield future.result()

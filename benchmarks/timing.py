"""What the benchmarks share. Each prints Markdown rows, as docs/performance.md has them."""

import resource
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

warnings.simplefilter("ignore")  # the peers'


class Timed(NamedTuple, Generic[T]):
    """How long some work took, and what it returned."""

    seconds: float
    value: T


class Isolated(NamedTuple, Generic[T]):
    """What a function returned, and the peak memory of the process that ran it."""

    value: T
    megabytes: float


def best(work: Callable[[], T], repeats: int = 3) -> Timed[T]:
    """The shortest of several runs, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - started)
    return Timed(min(times), value)


def _with_peak(function: Callable[..., T], *arguments: object) -> Isolated[T]:
    value = function(*arguments)
    return Isolated(value, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def alone(function: Callable[..., T], *arguments: object) -> Isolated[T]:
    """Call a function in a process of its own, where no other library's thread pool competes."""
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def spell(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{1e3 * seconds:.3g} ms"
    return f"{1e6 * seconds:.3g} µs"


def cells(*texts: str) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(texts), "|", flush=True)


def row(work: str, ours: float, peers: Mapping[str, float], note: str = "") -> None:
    """Print our seconds beside the fastest peer's."""
    fastest = min(peers, key=lambda name: peers[name])
    cells(work, spell(ours), f"{spell(peers[fastest])}, {fastest}", f"{peers[fastest] / ours:.1f}×", note)


def run_sections(*sections: Callable[[], None]) -> None:
    """Run the sections that the command line names, or all of them."""
    by_name = {section.__name__: section for section in sections}
    chosen = sys.argv[1:] or list(by_name)
    if not set(chosen) <= by_name.keys():
        sys.exit(f"The sections are: {', '.join(by_name)}.")
    for name in chosen:
        by_name[name]()

"""What the benchmarks share. Each prints Markdown rows, as docs/performance.md has them."""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

warnings.simplefilter("ignore")  # the peers'


def best(work, repeats=3):
    """The shortest time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def _with_peak(function, *arguments):
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def alone(function, *arguments):
    """A function's result and peak memory in MB, from a process of its own, where no other thread pool competes."""
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def spell(seconds):
    return (
        f"{seconds:.3g} s"
        if seconds >= 1
        else f"{1e3 * seconds:.3g} ms"
        if seconds >= 1e-3
        else f"{1e6 * seconds:.3g} µs"
    )


def row(work, ours, peers, note=""):
    name = min(peers, key=peers.get)
    print(f"| {work} | {spell(ours)} | {spell(peers[name])}, {name} | {peers[name] / ours:.1f}× | {note} |", flush=True)

"""Many small problems at once, on threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (only a library that is loaded can be found)

    return ThreadpoolController().select(user_api="blas")


def map_on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in the items' order, which don't depend on the number of threads.

    It takes over BLAS's threads, which gain little on small matrices, and so it obeys any limit that BLAS was given.
    """
    if len(items) == 1:
        return [function(items[0])]
    threads = min(len(items), *(library.num_threads for library in _blas().lib_controllers))
    with _blas().limit(limits=1):
        if threads < 2:
            return [function(item) for item in items]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, items))

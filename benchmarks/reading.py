"""The CPU time to read a million rows into typed columns, beside `pandas.read_csv` on the same file.

python benchmarks/reading.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gpbench.tables import dataset
from gpbench.tables.options import TableOptions
from gpbench.tables.reading import Layout, open_table

ROWS = 1_000_000
REPEATS = 3


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of a few tries."""
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def raw_cells(path: Path) -> pd.DataFrame:
    """The first half of the work, before the schema."""
    return open_table(path, Layout(), ["y"]).whole()


def main() -> None:
    """Print a row for each kind of file."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(ROWS, 6)).round(6), columns=[*"abcde", "y"])
    mixed = numbers[["a", "y"]].assign(
        id=range(ROWS),
        day=pd.Timestamp("2000-01-01") + pd.to_timedelta(random.integers(9000, size=ROWS), "D"),
        city=random.choice(["Zürich", "Bern", "Le Mans"], ROWS),
        rooms=random.integers(9, size=ROWS),
    )
    kinds = {
        "numbers": (numbers, {}),
        "mixed": (mixed, {}),
        "mixed, decimal commas": (mixed, {"sep": ";", "decimal": ","}),
    }
    print("| file | read_csv | cells | typed columns | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (table, spelling) in kinds.items():
            table.to_csv(path, index=False, **spelling)
            peer = cpu_seconds(partial(pd.read_csv, path, **spelling))
            cells = cpu_seconds(partial(raw_cells, path))
            typed = cpu_seconds(partial(dataset.load, TableOptions(data=str(path), target="y")))
            print(f"| {name} | {peer:.2f} s | {cells:.2f} s | {typed:.2f} s | {typed / peer:.1f} |")


if __name__ == "__main__":
    main()

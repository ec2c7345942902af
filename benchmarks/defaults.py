"""The default regressor and classifier beside their peers and release 0.1.0, on real and simulated tables.

python benchmarks/defaults.py --cache FOLDER --release CHECKOUT [--final] [few usual published textbook classes speed]

Every model gets the same matrix, with categories as indicator columns. A model's results on a table are kept in the
cache, and ours are run again when gpbench's source changes. Seconds are CPU seconds on one thread, the median of a
table's splits.
"""

import argparse
import hashlib
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from multiprocessing import get_context
from pathlib import Path

import default_models
import numpy as np
import pandas as pd
import table_lists
from default_models import MODELS, Case
from default_scores import summarise
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel
from sklearn.model_selection import KFold, RepeatedKFold, StratifiedKFold
from table_lists import Table
from timing import cells

CHECKOUT = Path(__file__).resolve().parents[1]
MOST_ROWS = 2000
MOST_CLASSIFIED = 900
SUBSAMPLES = 4
TEXTBOOK = {  # each kernel, with its inputs
    "squared exponential, 1 input": (RBF(0.15) + WhiteKernel(0.04), 1),
    "squared exponential, 3 inputs": (RBF([0.3, 0.5, 1.0]) + WhiteKernel(0.04), 3),
    "Matérn 1/2, 2 inputs": (Matern(0.5, nu=0.5) + WhiteKernel(0.04), 2),
    "Matérn 3/2, 5 inputs": (Matern(1.0, nu=1.5) + WhiteKernel(0.1), 5),
    "Matérn 5/2, 8 inputs": (Matern([0.5, 0.7, 1, 1, 2, 2, 4, 4], nu=2.5) + WhiteKernel(0.25), 8),
}


@cache
def _pool(checkout: Path, jobs: int) -> ProcessPoolExecutor:
    """Processes that import gpbench from this checkout."""
    return ProcessPoolExecutor(jobs, get_context("spawn"), default_models.use_checkout, (checkout,))


@dataclass
class Bench:
    """Where results are kept, and what to run."""

    cache: Path
    release: Path | None
    final: bool
    models: list[str]
    jobs: int
    most_tables: int | None

    @cached_property
    def source(self) -> str:
        """A fingerprint of gpbench's source."""
        files = sorted((CHECKOUT / "gpbench").rglob("*.py"))
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:10]

    @property
    def tables(self) -> list[Table]:
        """The regression tables."""
        return (table_lists.FINAL if self.final else table_lists.DEVELOPMENT)[: self.most_tables]

    def file(self, model: str, case: Case) -> Path:
        """Where the model's results on exactly these rows are kept."""
        arrays = [case.X, case.y, *(rows for split in case.splits for rows in split)]
        fingerprint = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
        folder = self.cache / (f"gpbench-{self.source}" if model == "gpbench" else model)
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{fingerprint}.npz"

    def fill(self, model: str, cases: Sequence[Case]) -> None:
        """Run the model on the cases that the cache lacks, the largest first."""
        missing = [case for case in cases if not self.file(model, case).exists()]
        missing.sort(key=lambda case: -len(case.y))
        pool = _pool(self.release if model == "release" else CHECKOUT, self.jobs)
        for future in [pool.submit(default_models.run, model, case, self.file(model, case)) for case in missing]:
            future.result()

    def scores(self, models: Sequence[str], cases: Sequence[Case], standardised: bool = True) -> pd.DataFrame:
        """A row for each table and model."""
        found = {}
        for model in models:
            if model in self.models:
                self.fill(model, cases)
                for case in cases:
                    with np.load(self.file(model, case)) as rows:
                        found[case.name, model] = summarise(dict(rows), case.y.std() if standardised else 1.0)
        index = pd.MultiIndex.from_tuples(list(found), names=["table", "model"])
        return pd.DataFrame(list(found.values()), index)


def show(title: str, frame: pd.DataFrame) -> None:
    """Print a Markdown table."""
    print(f"\n{title}\n")
    frame = frame.reset_index()
    cells(*frame.columns)
    cells(*["---"] * frame.shape[1])
    for values in frame.itertuples(index=False):
        cells(*(f"{value:.3f}" if isinstance(value, float) else str(value) for value in values))


def show_tables(title: str, scores: pd.DataFrame, loss: str) -> None:
    """Print every table's scores, each model's means, and how ours compares table by table."""
    if scores.empty:
        return
    show(f"{title}: each table", scores.sort_index(level="table", sort_remaining=False))
    show(f"{title}: means over tables", scores.groupby("model", sort=False).mean())
    losses = scores[loss].unstack()
    if "gpbench" not in losses or losses.shape[1] == 1:
        return
    if {"ngboost", "catboost"} <= set(losses):
        losses["the better booster on each table"] = losses[["ngboost", "catboost"]].min(axis=1)
    gains = losses.drop(columns="gpbench").sub(losses["gpbench"], axis=0)
    summary = {"mean": gains.mean(), "se": gains.sem(), "median": gains.median(), "tables won": (gains > 0).sum()}
    show(f"{title}: gpbench's gain in {loss}, on {len(gains)} tables", pd.DataFrame(summary))


def matrix(table: Table, most_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The table's first rows, with categories as indicator columns."""
    inputs, y = table.load()
    return pd.get_dummies(inputs[:most_rows], drop_first=True).to_numpy(float), y[:most_rows]


def few(bench: Bench) -> None:
    """Four subsamples of 10, 20 and 50 rows from each table, each tested on up to 200 other rows."""
    tables = {table.name: matrix(table, MOST_ROWS) for table in bench.tables}
    for size in (10, 20, 50):
        cases = []
        for name, (X, y) in tables.items():
            orders = [np.random.default_rng([size, draw]).permutation(len(y)) for draw in range(SUBSAMPLES)]
            cases.append(Case(name, X, y.astype(float), [(order[:size], order[size:][:200]) for order in orders]))
        show_tables(f"{size} rows", bench.scores(["gpbench", "release"], cases), "NLPD")


def usual(bench: Bench) -> None:
    """Three folds of each table, cut to 2,000 rows."""
    cases = []
    for table in bench.tables:
        X, y = matrix(table, MOST_ROWS)
        cases.append(Case(table.name, X, y.astype(float), list(KFold(3).split(X))))
    show_tables("100 to 2,000 rows", bench.scores(["gpbench", "release", "ngboost", "catboost"], cases), "NLPD")


def published(bench: Bench) -> None:
    """Motorcycle, coal and Concrete in their own units, as papers report them."""
    from gpbench import datasets
    from gpbench.experiments.beyond.held_out import concrete_rows

    X, y = datasets.arrays(datasets.load("motorcycle"))
    tenths = RepeatedKFold(n_splits=10, n_repeats=10, random_state=0)
    cases = [Case("motorcycle, 100 splits", X, y, list(tenths.split(X)))]

    folds = datasets.folds("coal")
    X, y = datasets.arrays(datasets.load("coal"))
    splits = [(np.flatnonzero((folds != fold) & (folds >= 0)), np.flatnonzero(folds == fold)) for fold in range(10)]
    cases.append(Case("coal, 10 folds", X, y.astype(float), splits))

    X, y = datasets.arrays(datasets.load("concrete"))
    cases.append(Case("Concrete, 20 splits", X, y, [concrete_rows(split) for split in range(20)]))
    show("Published tests", bench.scores(["gpbench", "release"], cases[: bench.most_tables], standardised=False))


def textbook(bench: Bench) -> None:
    """Three draws from each of five GPs with normal noise: 500 rows to train on, and 1,000 to test."""
    cases = []
    for number, (name, (kernel, inputs)) in enumerate(TEXTBOOK.items()):
        for draw in range(3):
            rng = np.random.default_rng([number, draw])
            X = rng.uniform(size=(1500, inputs))
            y = np.linalg.cholesky(kernel(X)) @ rng.standard_normal(len(X))
            y = y.round(6)  # so that the cache's fingerprint doesn't depend on the BLAS
            cases.append(Case(f"{name}, draw {draw}", X, y, [(np.arange(500), np.arange(500, 1500))], kernel))
    show_tables("Textbook data", bench.scores(["gpbench", "release", "truth"], cases[: bench.most_tables]), "NLPD")


def classes(bench: Bench) -> None:
    """Three stratified folds of each table with three or more classes, cut to 900 rows."""
    cases = []
    for table in (table_lists.FINAL_CLASSES if bench.final else table_lists.DEVELOPMENT_CLASSES)[: bench.most_tables]:
        X, labels = matrix(table, MOST_CLASSIFIED)
        y = pd.factorize(labels)[0]
        cases.append(Case(table.name, X, y, list(StratifiedKFold(3).split(X, y))))
    show_tables("Several classes", bench.scores(["gpbench", "release", "svc"], cases), "log loss")


def _timed_case(name: str, X: np.ndarray, y: np.ndarray, rows: int) -> Case:
    """Three samples of the rows, so that the median leaves out imports, each with a quarter as many to predict."""
    orders = [np.random.default_rng(draw).permutation(len(y)) for draw in range(3)]
    return Case(f"{name}, {rows:,} rows", X, y, [(order[:rows], order[rows:][: rows // 4]) for order in orders])


def speed(bench: Bench) -> None:
    """Fitting and predicting, on a real table, on Friedman's first function, and on two tables of classes."""
    from gpbench import datasets

    tables = {
        "AER/CPS1988": matrix(Table("AER/CPS1988", "wage"), 12_500),
        "Friedman": make_friedman1(12_500, noise=1.0, random_state=0),
    }
    parts = []
    for rows in (100, 1000, 10_000)[: bench.most_tables]:
        cases = [_timed_case(name, X, y, rows) for name, (X, y) in tables.items()]
        peers = ["ngboost-once", "scikit-learn"] if rows <= 1000 else ["ngboost-once"]
        parts.append(bench.scores(["gpbench", *peers], cases))
    cases = []
    for name in ("iris", "wine"):
        X, labels = datasets.arrays(datasets.load(name))
        cases.append(_timed_case(name, X, pd.factorize(labels)[0], 100))
    scores = pd.concat([*parts, bench.scores(["gpbench", "scikit-learn"], cases)])
    if scores.empty:
        return
    seconds = scores["seconds"].unstack(sort=False)
    show("Seconds to fit and predict", seconds)
    if "gpbench" in seconds:
        show("Times slower than gpbench", seconds.drop(columns="gpbench").div(seconds["gpbench"], axis=0))


def main() -> None:
    """Run the sections that the command line names, or all of them."""
    sections = {section.__name__: section for section in (few, usual, published, textbook, classes, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--cache", type=Path, required=True, help="a folder for each model's results on each table")
    parser.add_argument("--release", type=Path, help="a checkout of release 0.1.0, which is left out without one")
    parser.add_argument("--final", action="store_true", help="the final lists of tables, not those for development")
    parser.add_argument("--without", action="append", default=[], choices=MODELS, help="repeatable: a model to skip")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    parser.add_argument("--tables", type=int, help="only the first few of each section")
    options = parser.parse_args()
    if not set(options.sections) <= sections.keys():
        parser.error(f"The sections are: {', '.join(sections)}.")
    if options.release is None:
        options.without.append("release")
    elif not (options.release / "gpbench").is_dir():
        parser.error(f"{options.release} is no checkout of gpbench.")
    models = [model for model in MODELS if model not in options.without]
    bench = Bench(options.cache, options.release, options.final, models, options.jobs, options.tables)
    for name in options.sections or sections:
        sections[name](bench)


if __name__ == "__main__":
    main()

"""Cross-validation of named models on a table, with every fitted step inside the folds."""

import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from gpbench import scores
from gpbench.core.likelihoods import normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.tables.dataset import Dataset, listed
from gpbench.tables.encoding import encode
from gpbench.tables.model import TableModel

Fold = tuple[Array, Array]
RELEVANCE_ROWS = 300


def make_folds(data: Dataset, count: int, seed: int) -> list[Fold]:
    """Adds a note on how the rows were split."""
    folds = _later_rows(data, count) if "time" in data.extras else _shuffled(data, count, seed)
    if data.classes and any(len(np.unique(data.y[train])) < 2 for train, _ in folds):
        raise InputError("One fold would train on a single class. Add rows of the rarer class, or split another way.")
    return folds


def _later_rows(data: Dataset, count: int) -> list[Fold]:
    times = np.unique(data.extras["time"], return_inverse=True)[1]
    if (distinct := times.max() + 1) < 4:
        raise InputError("--time needs at least 4 different times.")
    later = [part for part in np.array_split(np.arange(distinct // 2, distinct), count) if len(part)]
    data.notes.append(f"{len(later)} folds cover the later half of the times, each trained on all the rows before it.")
    return [(np.flatnonzero(times < part[0]), np.flatnonzero(np.isin(times, part))) for part in later]


def _shuffled(data: Dataset, count: int, seed: int) -> list[Fold]:
    groups, how = data.extras.get("group"), ""
    alike = pd.factorize(pd.util.hash_pandas_object(data.inputs, index=False))[0]
    if groups is not None:
        groups, how = pd.factorize(groups)[0], ", which keep each group together"
        if (count := min(count, int(groups.max()) + 1)) < 2:
            raise InputError("--group needs at least 2 different groups.")
    elif repeats := int(pd.DataFrame({"inputs": alike, "y": data.y}).duplicated().sum()):
        # Where inputs take only a few values, repeats are expected, and new rows will repeat them too.
        if alike.max() >= max(2 * count, len(alike) / 5):
            groups, how = (
                alike,
                f", which keep rows with equal inputs together, since there are duplicates ({repeats:,})",
            )
        else:
            how = f". The {repeats:,} repeated rows count as separate cases, since the inputs take few values"
    rows = np.arange(len(data.y))
    if data.classes and len(lone := np.flatnonzero(np.bincount(data.y) == 1)):
        rows = rows[~np.isin(data.y, lone)]
        data.notes.append(
            f"Classes with one row are trained on but never tested: {listed(data.classes[i] for i in lone)}."
        )
    count = min(count, int(np.bincount(data.y).max()) if data.classes else len(rows))
    if count < 2:
        raise InputError("Every class has just one row, so none can be tested.")
    if groups is None:
        kind = StratifiedKFold if data.classes else KFold
    else:
        kind = StratifiedGroupKFold if data.classes and groups.max() < 5000 else GroupKFold  # the first is slow
    with warnings.catch_warnings(action="ignore"):  # about classes with fewer rows than folds
        splits = kind(count, shuffle=True, random_state=seed).split(
            rows, data.y[rows], None if groups is None else groups[rows]
        )
        tests = [rows[test] for _, test in splits if len(test)]
    data.notes.append(f"{len(tests)} shuffled folds{how}.")
    return [(np.setdiff1d(np.arange(len(data.y)), test), test) for test in tests]


@dataclass
class FoldResult:
    metrics: dict[str, float]
    predictions: Array  # probabilities (m, C), or the mean, sd, lower and upper ends and log density (m, 5)
    relevance: Array | None
    converged: bool


def calibration_bins(y: Array, probabilities: Array) -> tuple[Array, Array, Array]:
    """Each tenth's rows, mean probability and share that came true: for the second class of two, else the likeliest."""
    chosen = np.ones(len(y), int) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    p = probabilities[np.arange(len(y)), chosen]
    bins = np.minimum(10 * p, 9).astype(int)
    counts, promised, happened = (np.bincount(bins, each)[np.unique(bins)] for each in (None, p, chosen == y))
    return counts, promised / counts, happened / counts


def calibration_error(y: Array, probabilities: Array) -> float:
    counts, promised, happened = calibration_bins(y, probabilities)
    return float(np.average(np.abs(promised - happened), weights=counts))


def blind_loss(data: Dataset, fold: Fold) -> float:
    """The loss of predicting from the training targets alone."""
    seen, y = (data.y[rows] for rows in fold)
    if data.classes:
        counts = np.bincount(seen, minlength=len(data.classes)) + 0.5
        return -np.log(counts[y] / counts.sum()).mean()
    return -normal_log_density(y, seen.mean(), seen.var() or data.y.var()).mean()


def pooled(y: Array, predictions: Array, classify: bool) -> dict[str, float]:
    """The scores whose mean over small folds would be biased."""
    if classify:
        return {"calibration_error": calibration_error(y, predictions)}
    return {"rmse": scores.rmse(y - predictions[:, 0])}


def run_fold(data: Dataset, kernel: str | None, seed: int, task: tuple[str, Fold, bool]) -> FoldResult | Exception:
    name, (train, test), explain = task
    started = time.perf_counter()
    try:
        model = TableModel.fit(name, data, kernel, seed, train)
    except (np.linalg.LinAlgError, MemoryError) as error:
        return error
    seconds, inputs, y = time.perf_counter() - started, data.inputs.iloc[test], data.y[test]
    metrics: dict[str, Any]
    if data.classes:
        predictions = model.probabilities(inputs)
        metrics = scores.classification(y, predictions) | {"calibration_error": calibration_error(y, predictions)}
    else:
        predictions = np.column_stack([*model.forecast(inputs).values(), model.log_density(inputs, y)])
        metrics = scores.intervals(y, predictions.T[:4], predictions[:, 4])
    relevance = _relevance(model, inputs, y, np.random.default_rng(seed)) if explain else None
    return FoldResult(metrics | {"fit_seconds": seconds}, predictions, relevance, model.estimator.converged_)


def _relevance(model: TableModel, inputs: pd.DataFrame, y: Array, rng: np.random.Generator) -> Array:
    """How much worse held-out predictions get when one column is shuffled."""
    few = rng.permutation(len(y))[:RELEVANCE_ROWS]
    inputs, y = inputs.iloc[few], y[few]

    def loss(table: pd.DataFrame) -> float:
        if model.classes:
            return -np.log(model.probabilities(table)[np.arange(len(y)), y].clip(min=1e-15)).mean()
        centre = model.estimator.predict(encode(model.columns, table))
        return scores.rmse(y - (np.exp(centre) if model.on_logs else centre))

    shuffled = (inputs.assign(**{name: rng.permutation(inputs[name].to_numpy())}) for name in inputs.columns)
    return np.array([loss(table) for table in shuffled]) - loss(inputs)

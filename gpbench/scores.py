"""Scores for predictions, and intervals for comparing them. Scores reduce the last axis, so they can be resampled."""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.numerics.linalg import Array

Score = np.float64 | Array  # one number, or one for each resample
Z_95 = float(special.ndtri(0.975))


def rmse(errors: Array) -> Score:
    """The root mean squared error."""
    return np.sqrt(np.mean(errors**2, axis=-1))


def regression(y: Array, distribution: Distribution) -> dict[str, float]:
    """The error of the mean, the negative log predictive density, and the share inside the 95% intervals."""
    lower, upper = distribution.interval(0.95)
    return {
        "rmse": float(rmse(y - distribution.mean())),
        "nlpd": -distribution.logpdf(y).mean(),
        "coverage_95": np.mean((lower <= y) & (y <= upper)),
    }


def over_folds(folds: list[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean, and its standard error under the key METRIC_se."""
    row = {}
    for metric in folds[0]:
        values = np.array([fold[metric] for fold in folds])
        values = values[~np.isnan(values)]  # a fold with one class has no AUC
        row[metric] = values.mean() if len(values) else np.nan
        row[f"{metric}_se"] = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return row


def auc(positive: Array, score: Array) -> Score:
    """The chance that a positive row outscores a negative one (Mann and Whitney)."""
    count = positive.sum(axis=-1)
    rank_sum = np.sum(stats.rankdata(score, axis=-1) * positive, axis=-1)
    return (rank_sum - count * (count + 1) / 2) / (count * (positive.shape[-1] - count))


def classification(y: Array, probabilities: Array, predicted: Array | None = None) -> dict[str, float]:
    """With three or more classes, AUC is the mean of each class's against the rest."""
    classes = [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1])
    areas = [auc(y == c, probabilities[:, c]) for c in classes if 0 < np.sum(y == c) < len(y)]
    return {
        "accuracy": np.mean((probabilities.argmax(axis=1) if predicted is None else predicted) == y),
        "auc": float(np.mean(areas)) if areas else np.nan,
        "log_loss": -np.log(probabilities[np.arange(len(y)), y].clip(min=1e-15)).mean(),
    }


def interval(estimate: float, standard_error: float) -> dict[str, float]:
    """An estimate with its normal 95% interval."""
    return {"estimate": estimate, "low": estimate - Z_95 * standard_error, "high": estimate + Z_95 * standard_error}


def mean_interval(values: Array) -> dict[str, float]:
    """The mean with its normal 95% interval."""
    return interval(values.mean(), values.std(ddof=1) / np.sqrt(len(values)))


def bootstrap(statistic: Callable[..., Score], *columns: Array) -> dict[str, float]:
    """A 95% percentile interval from 2,000 resamples of the rows, which stay paired across the columns."""
    rows = np.random.default_rng(0).integers(len(columns[0]), size=(2000, len(columns[0])))
    low, high = np.quantile(statistic(*(column[rows] for column in columns)), [0.025, 0.975])
    return {"estimate": float(statistic(*columns)), "low": low, "high": high}


def paired_shares(first: Array, second: Array) -> dict[str, float]:
    """The difference of two paired shares. Agresti and Min's interval has a width even when no row differs."""
    wins = np.sum(first & ~second) + 0.5
    losses = np.sum(~first & second) + 0.5
    count = len(first) + 2
    error = np.sqrt(wins + losses - (wins - losses) ** 2 / count) / count
    return interval((wins - losses) / count, error) | {"estimate": first.mean() - second.mean()}

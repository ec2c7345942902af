"""Scores that treat densities, counts and atoms alike.

The target's axis is cut into equal bins, and every model is scored on the probability that it gives the true value's
bin. Over the bin's width, that is the density of a continuous model, and a spike on a repeated value can't run away.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np

FINEST = 0.01  # of the target's sd: the narrowest bin
TRUSTED_MASS = 1e-9  # a smaller difference of two cdfs has lost its digits
DRAWS = 200

Rows = dict[str, np.ndarray]  # each entry has one value for each held-out row


class Forecast(Protocol):
    """The part of a frozen `scipy.stats` distribution that the scores use."""

    def mean(self) -> np.ndarray: ...
    def std(self) -> np.ndarray: ...
    def cdf(self, y: np.ndarray) -> np.ndarray: ...
    def logpdf(self, y: np.ndarray) -> np.ndarray: ...
    def rvs(self, size: tuple[int, int], random_state: int) -> np.ndarray: ...


class Bins(NamedTuple):
    """Equal bins whose edges fall between the values that the target can take."""

    start: float
    width: float
    last: int

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        """As wide as the target's resolution, or the first multiple of it that reaches the narrowest bin."""
        resolution = np.diff(np.unique(y)).min()
        width = resolution * np.ceil(FINEST * y.std() / resolution)
        start = y.min() - resolution / 2
        return cls(start, width, int((y.max() - start) // width))


def crps(draws: np.ndarray, y: np.ndarray) -> np.ndarray:
    """E|Y − y| − ½ E|Y − Y′|, without bias, from draws (count, rows)."""
    count = len(draws)
    weights = (2 * np.arange(1, count + 1) - count - 1) / (count * (count - 1))
    return np.abs(draws - y).mean(axis=0) - weights @ np.sort(draws, axis=0)


def covered(below: np.ndarray, through: np.ndarray) -> np.ndarray:
    """The chance that a rank drawn uniformly between these two cdf values lies in the central 95%."""
    through = np.maximum(through, below + 1e-12)
    return (through.clip(0.025, 0.975) - below.clip(0.025, 0.975)) / (through - below)


def score_rows(forecast: Forecast, y: np.ndarray, bins: Bins) -> Rows:
    """Each row's scores, in the target's units."""
    index = (y - bins.start) // bins.width
    below = forecast.cdf(bins.start + index * bins.width)
    through = forecast.cdf(bins.start + (index + 1) * bins.width)
    log_density = forecast.logpdf(y)

    def nlpd(mass: np.ndarray) -> np.ndarray:
        return -np.where(mass > TRUSTED_MASS, np.log(mass.clip(min=TRUSTED_MASS) / bins.width), log_density)

    # With the outer bins open, a model loses nothing by predicting beyond a floor or a ceiling.
    open_mass = np.where(index == bins.last, 1.0, through) - np.where(index == 0, 0.0, below)
    mean = forecast.mean()
    return {
        "mean": mean,
        "error": y - mean,
        "nlpd": nlpd(through - below),
        "open_nlpd": nlpd(open_mass),
        "covered": covered(below, through),
        "crps": crps(forecast.rvs(size=(DRAWS, len(y)), random_state=0), y),
    }


def score_classes(probabilities: np.ndarray, y: np.ndarray) -> Rows:
    """Each row's log loss, and whether its likeliest class is right."""
    return {
        "log_loss": -np.log(probabilities[np.arange(len(y)), y].clip(min=1e-15)),
        "right": probabilities.argmax(axis=1) == y,
    }


def summarise(rows: Rows, unit: float) -> dict[str, float]:
    """One table's scores, with its target measured in this unit."""
    seconds = float(np.median(rows["seconds"]))
    if "log_loss" in rows:
        return {"log loss": rows["log_loss"].mean(), "accuracy %": 100 * rows["right"].mean(), "seconds": seconds}
    fifths = np.array_split(np.argsort(rows["mean"], kind="stable"), 5)
    return {
        "NLPD": rows["nlpd"].mean() - np.log(unit),
        "NLPD, open ends": rows["open_nlpd"].mean() - np.log(unit),
        "CRPS": rows["crps"].mean() / unit,
        "RMSE": np.sqrt(np.mean(rows["error"] ** 2)) / unit,
        "covered %": 100 * rows["covered"].mean(),
        "worst fifth %": 100 * min(rows["covered"][fifth].mean() for fifth in fifths),
        "seconds": seconds,
    }

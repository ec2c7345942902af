"""Pictures of a comparison. Each is a record of numbers that draws itself, so that all that is plotted is stored.

All but the fitted curve show held-out predictions, by model, with the best first.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from gpbench import plots
from gpbench.core.numerics.linalg import Array
from gpbench.tables.dataset import Dataset
from gpbench.tables.model import TableModel
from gpbench.tables.outcomes import coverage
from gpbench.tables.reliability import calibration_bins

MOST_INTERVALS = 400
MOST_POINTS = 5000
MOST_CORNERS = 500  # of an ROC curve
MOST_BARS = 20
JITTER = 0.25
SECONDS_A_DAY = 86400

Series = dict[str, Array]  # arrays of one length, by name


def _some_rows(count: int, most: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:most]


def _spread_out(y: Array) -> Array:
    """Whole numbers are moved a little to either side, so that their intervals don't hide each other."""
    if np.any(y % 1):
        return y
    return y + np.random.default_rng(0).uniform(-JITTER, JITTER, len(y))


@dataclass(frozen=True)
class Regression:
    """The best model's predictions against the observed values, and every model's coverage at every level."""

    model: str
    target: str
    rows: Series
    levels: Array
    coverage: Series

    @classmethod
    def of(cls, y: Array, predictions: dict[str, pd.DataFrame], target: str) -> Self:
        """From each model's held-out predictions of y."""
        best = next(iter(predictions))
        few = _some_rows(len(y), MOST_INTERVALS)
        shown = {name: predictions[best][name].to_numpy()[few] for name in ("mean", "lower", "upper")}
        levels = np.linspace(0, 0.995, 60)
        shares = {name: coverage(predicted["rank"].to_numpy(), levels) for name, predicted in predictions.items()}
        return cls(best, target, {"observed": y[few], "position": _spread_out(y[few]), **shown}, levels, shares)

    def draw(self) -> Figure:
        """The figure."""
        figure, (scatter, curves) = plots.panels(1, 2, size=(4.6, 3.7))
        self._against_observed(scatter)
        for name, shares in self.coverage.items():
            curves.plot(100 * self.levels, 100 * shares, label=name)
        plots.guide(curves, [0, 100], [0, 100])
        curves.set(title="Coverage", xlabel="interval's nominal level (%)", ylabel="held-out values inside (%)")
        return plots.legend(figure, 5)

    def _against_observed(self, axes: Axes) -> None:
        observed = self.rows["position"]
        lower = self.rows["lower"]
        upper = self.rows["upper"]
        axes.vlines(observed, lower, upper, color=plots.SKY, alpha=0.35, linewidth=0.8, label="95% interval")
        plots.points(axes, observed, self.rows["mean"], "prediction")
        ends = np.array([observed.min(), observed.max()])
        plots.guide(axes, ends, ends, "ideal")
        label = plots.literal(self.target)
        title = f"{self.model}, on {len(observed)} held-out rows"
        axes.set(title=title, xlabel=f"observed {label}", ylabel=f"predicted {label}")
        margin = 0.5 * np.ptp(ends)
        if margin:
            axes.set_ylim(max(lower.min(), ends[0] - margin), min(upper.max(), ends[1] + margin))


def _roc(is_positive: Array, probability: Array) -> Series:
    false_rate, true_rate, _ = roc_curve(is_positive, probability)
    kept = np.linspace(0, len(false_rate) - 1, min(len(false_rate), MOST_CORNERS)).round().astype(int)
    return {"false_positive_rate": false_rate[kept], "true_positive_rate": true_rate[kept]}


@dataclass(frozen=True)
class Classification:
    """Every model's ROC curve for the class `positive`, and the reliability of its probabilities of `event`."""

    positive: str
    event: str
    roc: dict[str, Series]
    reliability: dict[str, Series]

    @classmethod
    def of(cls, y: Array, predictions: dict[str, pd.DataFrame], classes: list[str], positive: int) -> Self:
        """From each model's held-out probabilities. `positive` is a class's number."""
        is_binary = len(classes) == 2
        is_positive = y == positive
        roc = {}
        reliability = {}
        for name, predicted in predictions.items():
            probabilities = predicted.to_numpy()
            if is_positive.any() and not is_positive.all():
                roc[name] = _roc(is_positive, probabilities[:, positive])
            if is_binary and positive == 0:
                bins = calibration_bins(1 - y, probabilities[:, ::-1])
            else:
                bins = calibration_bins(y, probabilities)
            reliability[name] = bins._asdict()
        event = classes[positive] if is_binary else "the likeliest class"
        return cls(classes[positive], event, roc, reliability)

    def draw(self) -> Figure:
        """The figure."""
        figure, (roc, reliability) = plots.panels(1, 2, size=(4.4, 3.6))
        for rates in self.roc.values():
            roc.plot(rates["false_positive_rate"], rates["true_positive_rate"])
        for name, bins in self.reliability.items():
            (line,) = reliability.plot(bins["promised"], bins["happened"], label=name)
            areas = 4 + 120 * bins["counts"] / bins["counts"].sum()
            reliability.scatter(bins["promised"], bins["happened"], areas, line.get_color())
        for axes in (roc, reliability):
            plots.guide(axes, [0, 1], [0, 1], "chance (ROC), ideal (reliability)")
        label = plots.literal(self.positive)
        roc.set(title=f"ROC for {label}", xlabel="false positive rate", ylabel="true positive rate")
        event = plots.literal(self.event)
        reliability.set(
            title="Reliability; dots grow with rows", xlabel=f"probability of {event}", ylabel="share that came true"
        )
        return plots.legend(figure)


@dataclass(frozen=True)
class Relevance:
    """The rise in a model's loss when each column is shuffled, largest first, and its standard error over folds."""

    model: str
    loss: str
    columns: list[str]
    rise: Array
    rise_se: Array

    @classmethod
    def of(cls, model: str, rises: Array, data: Dataset) -> Self:
        """From rises of shape (folds, columns)."""
        mean = rises.mean(axis=0)
        error = rises.std(axis=0, ddof=1) / np.sqrt(len(rises))
        order = np.argsort(mean)[::-1]
        loss = "log loss" if data.classes else "RMSE"
        return cls(model, loss, list(data.inputs.columns[order]), mean[order], error[order])

    def draw(self) -> Figure:
        """The figure, of the columns that matter most."""
        labels = [plots.literal(column) for column in self.columns[:MOST_BARS]]
        heights = -np.arange(len(labels))
        figure, (axes,) = plots.panels(size=(6.5, 1 + 0.24 * len(labels)))
        axes.barh(heights, self.rise[:MOST_BARS], xerr=self.rise_se[:MOST_BARS], tick_label=labels)
        axes.set(title=f"Relevance to {self.model}", xlabel=f"rise in {self.loss} when the column is shuffled")
        return figure


@dataclass(frozen=True)
class Curve:
    """A model of one column, over the data. Dates are days since 1970."""

    model: str
    column: str
    is_date: bool
    quantity: str
    fitted: Series
    rows: Series

    @classmethod
    def of(cls, model: TableModel, data: Dataset, positive: int) -> Self:
        """From a model of a table whose only input holds numbers or dates."""
        ((column, kind),) = data.kinds.items()
        x = data.inputs[column].to_numpy()
        margin = 0.08 * (np.nanmax(x) - np.nanmin(x))
        grid = np.linspace(np.nanmin(x) - margin, np.nanmax(x) + margin, 800)
        inputs = pd.DataFrame({column: grid})
        if data.classes:
            fitted = {"x": grid, "probability": model.probabilities(inputs)[:, positive]}
            y = (data.y == positive).astype(int)
            quantity = f"p({data.classes[positive]})"
        else:
            distribution = model.distribution(inputs)
            lower, upper = distribution.interval(0.95)
            fitted = {"x": grid, "mean": distribution.mean(), "lower": lower, "upper": upper}
            y = data.y
            quantity = data.target
        few = _some_rows(len(x), MOST_POINTS)
        return cls(model.name, column, kind == "date", quantity, fitted, {"x": x[few], "y": y[few]})

    def draw(self) -> Figure:
        """The figure."""
        figure, (axes,) = plots.panels(size=(8, 3.5))
        grid = self._on_axis(self.fitted["x"])
        if "probability" in self.fitted:
            axes.plot(grid, self.fitted["probability"], label="probability", zorder=4)
        else:
            plots.shade(axes, grid, self.fitted["lower"], self.fitted["upper"], label="95% interval")
            axes.plot(grid, self.fitted["mean"], label="mean", zorder=4)
        plots.points(axes, self._on_axis(self.rows["x"]), self.rows["y"])
        title = f"{self.model}, fitted to all rows"
        axes.set(title=title, xlabel=plots.literal(self.column), ylabel=plots.literal(self.quantity))
        return plots.legend(figure)

    def _on_axis(self, x: Array) -> Array:
        return pd.to_datetime(SECONDS_A_DAY * x, unit="s").to_numpy() if self.is_date else x


Picture = Regression | Classification | Relevance | Curve

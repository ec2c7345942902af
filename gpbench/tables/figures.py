"""Pictures of a comparison. All but the fitted curve show held-out predictions, by model, with the best first."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from gpbench import plots
from gpbench.core.numerics.linalg import Array
from gpbench.tables.dataset import Dataset
from gpbench.tables.model import TableModel
from gpbench.tables.reliability import calibration_bins

MOST_INTERVALS = 400
MOST_POINTS = 5000
MOST_BARS = 20
SECONDS_A_DAY = 86400


def _some_rows(count: int, most: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:most]


def _against_observed(axes: Axes, y: Array, predictions: pd.DataFrame, name: str, target: str) -> None:
    few = _some_rows(len(y), MOST_INTERVALS)
    observed = y[few]
    shown = predictions.iloc[few]
    axes.vlines(
        observed, shown["lower"], shown["upper"], color=plots.SKY, alpha=0.35, linewidth=0.8, label="95% interval"
    )
    plots.points(axes, observed, shown["mean"].to_numpy(), "prediction")
    ends = np.array([observed.min(), observed.max()])
    plots.guide(axes, ends, ends, "ideal")
    label = plots.literal(target)
    axes.set(title=f"{name}, on {len(few)} held-out rows", xlabel=f"observed {label}", ylabel=f"predicted {label}")
    margin = 0.5 * np.ptp(ends)
    if margin:
        axes.set_ylim(max(shown["lower"].min(), ends[0] - margin), min(shown["upper"].max(), ends[1] + margin))


def coverage(cdf: Array, levels: Array) -> Array:
    """The share of values inside the central interval of each level, given each value's predictive cdf."""
    levels_needed = np.sort(np.abs(2 * cdf - 1))
    return np.searchsorted(levels_needed, levels) / len(cdf)


def regression(y: Array, predictions: dict[str, pd.DataFrame], target: str) -> Figure:
    """The best model's predictions against the observed values, and every model's coverage at every level."""
    best = next(iter(predictions))
    figure, (scatter, curves) = plots.panels(1, 2, size=(4.6, 3.7))
    _against_observed(scatter, y, predictions[best], best, target)
    levels = np.linspace(0, 0.995, 60)
    for name, predicted in predictions.items():
        curves.plot(100 * levels, 100 * coverage(predicted["cdf"].to_numpy(), levels), label=name)
    plots.guide(curves, [0, 100], [0, 100])
    curves.set(title="Coverage", xlabel="interval's nominal level (%)", ylabel="held-out values inside (%)")
    return plots.legend(figure, 5)


def classification(y: Array, predictions: dict[str, pd.DataFrame], classes: list[str], positive: int) -> Figure:
    """Every model's ROC curve for the class `positive`, and its reliability."""
    figure, (roc, reliability) = plots.panels(1, 2, size=(4.4, 3.6))
    is_binary = len(classes) == 2
    is_positive = y == positive
    for name, predicted in predictions.items():
        probabilities = predicted.to_numpy()
        if is_positive.any() and not is_positive.all():
            false_rate, true_rate, _ = roc_curve(is_positive, probabilities[:, positive])
            roc.plot(false_rate, true_rate)
        if is_binary and positive == 0:
            bins = calibration_bins(1 - y, probabilities[:, ::-1])
        else:
            bins = calibration_bins(y, probabilities)
        (line,) = reliability.plot(bins.promised, bins.happened, label=name)
        reliability.scatter(bins.promised, bins.happened, 4 + 120 * bins.counts / len(y), line.get_color())
    for axes in (roc, reliability):
        plots.guide(axes, [0, 1], [0, 1], "chance (ROC), ideal (reliability)")
    label = plots.literal(classes[positive])
    roc.set(title=f"ROC for {label}", xlabel="false positive rate", ylabel="true positive rate")
    event = label if is_binary else "the likeliest class"
    reliability.set(
        title="Reliability; dots grow with rows", xlabel=f"probability of {event}", ylabel="share that came true"
    )
    return plots.legend(figure)


def relevance(name: str, rises: Array, data: Dataset) -> Figure:
    """The columns that matter most to a model. `rises` in its loss are (folds, columns)."""
    mean = rises.mean(axis=0)
    error = rises.std(axis=0, ddof=1) / np.sqrt(len(rises))
    top = np.argsort(mean)[-MOST_BARS:]
    labels = [plots.literal(column) for column in data.inputs.columns[top]]
    figure, (axes,) = plots.panels(size=(6.5, 1 + 0.24 * len(top)))
    axes.barh(range(len(top)), mean[top], xerr=error[top], tick_label=labels)
    loss = "log loss" if data.classes else "RMSE"
    axes.set(title=f"Relevance to {name}", xlabel=f"rise in {loss} when the column is shuffled")
    return figure


def curve(model: TableModel, data: Dataset, positive: int) -> Figure:
    """A model of one column of numbers or dates, over the data."""
    ((column, kind),) = data.kinds.items()

    def on_axis(values: Array) -> Array:
        return pd.to_datetime(SECONDS_A_DAY * values, unit="s").to_numpy() if kind == "date" else values

    x = data.inputs[column].to_numpy()
    margin = 0.08 * (np.nanmax(x) - np.nanmin(x))
    grid = np.linspace(np.nanmin(x) - margin, np.nanmax(x) + margin, 800)
    inputs = pd.DataFrame({column: grid})
    few = _some_rows(len(x), MOST_POINTS)
    figure, (axes,) = plots.panels(size=(8, 3.5))
    if data.classes:
        axes.plot(on_axis(grid), model.probabilities(inputs)[:, positive], label="probability", zorder=4)
        plots.points(axes, on_axis(x[few]), data.y[few] == positive)
        ylabel = f"p({data.classes[positive]})"
    else:
        distribution = model.distribution(inputs)
        lower, upper = distribution.interval(0.95)
        axes.fill_between(on_axis(grid), lower, upper, color=plots.BLUE, alpha=0.2, linewidth=0, label="95% interval")
        axes.plot(on_axis(grid), distribution.mean(), label="mean", zorder=4)
        plots.points(axes, on_axis(x[few]), data.y[few])
        ylabel = data.target
    axes.set(title=f"{model.name}, fitted to all rows", xlabel=plots.literal(column), ylabel=plots.literal(ylabel))
    return plots.legend(figure)

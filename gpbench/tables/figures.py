"""Pictures of a comparison. All but the fitted curve show held-out predictions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special
from sklearn.metrics import roc_curve

from gpbench import plots
from gpbench.core.numerics.linalg import Array
from gpbench.tables.dataset import Dataset
from gpbench.tables.model import TableModel
from gpbench.tables.validation import calibration_bins

MOST_POINTS, MOST_BARS = 400, 20


def regression(y: Array, predictions: dict[str, Array], target: str) -> Figure:
    """The first model is the best."""
    best = next(iter(predictions))
    figure, (scatter, curve) = plots.panels(1, 2, size=(4.6, 3.7))
    few = np.random.default_rng(0).permutation(len(y))[:MOST_POINTS]
    seen, (mean, _, lower, upper, _) = y[few], predictions[best][few].T
    scatter.vlines(seen, lower, upper, color=plots.SKY, alpha=0.35, linewidth=0.8, label="95% interval")
    plots.points(scatter, seen, mean, "prediction")
    ends = np.array([seen.min(), seen.max()])
    plots.guide(scatter, ends, ends, "ideal")
    label, margin = plots.literal(target), 0.5 * np.ptp(ends)
    scatter.set(title=f"{best}, on {len(few)} held-out rows", xlabel=f"observed {label}", ylabel=f"predicted {label}")
    if margin:
        scatter.set_ylim(max(lower.min(), ends[0] - margin), min(upper.max(), ends[1] + margin))
    levels = np.linspace(0, 0.995, 60)
    for name, found in predictions.items():
        # The normal, on logs where the model is, that has the same 95% interval.
        values, low, high = (np.log if name.endswith("_log") else np.array)([y, found[:, 2], found[:, 3]])
        z = np.sort(np.abs(2 * values - low - high) / (high - low + 1e-300) * special.ndtri(0.975))
        curve.plot(100 * levels, 100 * np.searchsorted(z, special.ndtri(0.5 + levels / 2)) / len(y), label=name)
    plots.guide(curve, [0, 100], [0, 100])
    curve.set(title="Coverage", xlabel="interval's nominal level (%)", ylabel="held-out values inside (%)")
    return plots.legend(figure, 5)


def classification(y: Array, predictions: dict[str, Array], classes: list[str], positive: int) -> Figure:
    figure, (roc, reliability) = plots.panels(1, 2, size=(4.4, 3.6))
    label, binary = plots.literal(classes[positive]), len(classes) == 2
    for name, found in predictions.items():
        if 0 < np.sum(y == positive) < len(y):
            roc.plot(*roc_curve(y == positive, found[:, positive])[:2])
        counts, promised, happened = calibration_bins(
            *((1 - y, found[:, ::-1]) if binary and not positive else (y, found))
        )
        (line,) = reliability.plot(promised, happened, label=name)
        reliability.scatter(promised, happened, 4 + 120 * counts / len(y), line.get_color())
    for panel in (roc, reliability):
        plots.guide(panel, [0, 1], [0, 1], "chance (ROC), ideal (reliability)")
    roc.set(title=f"ROC for {label}", xlabel="false positive rate", ylabel="true positive rate")
    about = label if binary else "the likeliest class"
    reliability.set(
        title="Reliability; dots grow with rows", xlabel=f"probability of {about}", ylabel="share that came true"
    )
    return plots.legend(figure)


def relevance(name: str, rises: Array, data: Dataset) -> Figure:
    """`rises` are by fold and column."""
    mean, error = rises.mean(axis=0), rises.std(axis=0, ddof=1) / np.sqrt(len(rises))
    top = np.argsort(mean)[-MOST_BARS:]
    figure, (axes,) = plots.panels(size=(6.5, 1 + 0.24 * len(top)))
    axes.barh(
        range(len(top)), mean[top], xerr=error[top], tick_label=[plots.literal(data.inputs.columns[i]) for i in top]
    )
    axes.set(
        title=f"Relevance to {name}",
        xlabel=f"rise in {'log loss' if data.classes else 'RMSE'} when the column is shuffled",
    )
    return figure


def curve(model: TableModel, data: Dataset, positive: int) -> Figure:
    ((column, kind),) = data.kinds.items()
    x = data.inputs[column].to_numpy()
    margin = 0.08 * (np.nanmax(x) - np.nanmin(x))
    grid = np.linspace(np.nanmin(x) - margin, np.nanmax(x) + margin, 800)
    across, where = (pd.to_datetime(86400 * each, unit="s") if kind == "date" else each for each in (grid, x))
    figure, (axes,) = plots.panels(size=(8, 3.5))
    few = np.random.default_rng(0).permutation(len(x))[:5000]
    if data.classes:
        axes.plot(across, model.probabilities(pd.DataFrame({column: grid}))[:, positive], label="probability", zorder=4)
        plots.points(axes, where[few], data.y[few] == positive)
    else:
        found = model.forecast(pd.DataFrame({column: grid}))
        axes.fill_between(
            across, found["lower"], found["upper"], color=plots.BLUE, alpha=0.2, linewidth=0, label="95% interval"
        )
        axes.plot(across, found["mean"], label="mean", zorder=4)
        plots.points(axes, where[few], data.y[few])
    ylabel = f"p({data.classes[positive]})" if data.classes else data.target
    axes.set(title=f"{model.name}, fitted to all rows", xlabel=plots.literal(column), ylabel=plots.literal(ylabel))
    return plots.legend(figure)

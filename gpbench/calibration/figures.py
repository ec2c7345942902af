"""Pictures of ranks. Grey is always the range that right inference stays in."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from gpbench import plots
from gpbench.calibration import uniformity
from gpbench.calibration.sbc.diagnosis import Calibration
from gpbench.core.numerics.linalg import Array

EXPECTED: dict[str, Any] = {"color": "#d4d4d4", "linewidth": 0}
MOST_ROWS = 12


def bin_edges(draws: int, count: int) -> Array:
    """Whole ranks to a bin. Where the widths can't all be equal, each bin is read against its own expectation."""
    bins = min(draws + 1, 17 if count < 500_000 else 51)
    return np.linspace(0, draws + 1, bins + 1).round().astype(int)


def histogram(axes: Axes, ranks: Array, draws: int, colour: str = plots.BLUE) -> None:
    edges, axes.use_sticky_edges = bin_edges(draws, len(ranks)), False
    counts = np.diff(np.array([0, *uniformity.counts_below(ranks, draws), len(ranks)])[edges])
    shares = np.diff(edges) / (draws + 1)
    low, high = np.array(stats.binom.interval(0.99, len(ranks), shares)) / (len(ranks) * shares)
    axes.stairs(high, edges - 0.5, baseline=low, fill=True, label="expected in each bin (99%)", **EXPECTED)
    axes.stairs(counts / (len(ranks) * shares), edges - 0.5, baseline=None, color=colour, linewidth=1.6, linestyle="-")
    axes.set(xlabel=f"rank of the truth among {draws} draws", ylabel="count ÷ expected")


def ecdf_difference(axes: Axes, ranks: Array, draws: int, colour: str = plots.BLUE) -> None:
    count, level = len(ranks), np.array([0, *uniformity.levels(draws), 1])

    def excess(below: Array) -> Array:
        return 100 * (np.array([0, *below, count]) / count - level)

    low, high = uniformity.band(uniformity.threshold(count, draws), count, draws)
    axes.fill_between(level, excess(low), excess(high), label="simultaneous band (95%)", **EXPECTED)
    axes.plot(level, excess(uniformity.counts_below(ranks, draws)), "-", color=colour)
    axes.set(xlabel="fractional rank", ylabel="ECDF − uniform (% points)")


def coverage_curve(axes: Axes, ranks: Array, draws: int, colour: str = plots.BLUE) -> None:
    count, cut = len(ranks), np.arange(draws // 2 + 1)
    below = np.array([0, *uniformity.counts_below(ranks, draws), count])
    nominal, actual = 1 - 2 * cut / (draws + 1), (below[draws + 1 - cut] - below[cut]) / count
    low, high = np.array(stats.binom.interval(0.99, count, nominal)) / count
    axes.fill_between(100 * nominal, 100 * (low - nominal), 100 * (high - nominal), **EXPECTED)
    axes.plot(100 * nominal, 100 * (actual - nominal), "-", color=colour)
    axes.set(xlabel="central interval's nominal level (%)", ylabel="coverage − nominal (% points)")


def diagnostics(results: list[Calibration]) -> Figure:
    """One row for each method and quantity. With very many, the least uniform are shown."""
    rows = [(i, result, quantity) for i, result in enumerate(results) for quantity in result.ranks]
    worst = sorted(rows, key=lambda row: row[1].quantities[row[2]]["p_value"])[:MOST_ROWS]
    figure, axes = plots.panels(len(worst), 3, size=(3.4, 2.5))
    for row, (i, result, quantity) in zip(axes.reshape(-1, 3), (row for row in rows if row in worst)):
        for panel, draw in zip(row, (histogram, ecdf_difference, coverage_curve)):
            draw(panel, result.ranks[quantity], result.problem.draws, plots.COLOURS[i % 6])
        summary = result.quantities[quantity]
        row[0].set_title(
            f"{plots.name(result.name)}\n{quantity.replace('_', ' ')}, N = {len(result.ranks[quantity]):,}"
        )
        row[1].set_title(f"p = {summary['p_value']:.2g}" if summary["p_value"] > 1e-99 else "p < 1e-99")
        if "coverage_95" in summary:
            row[2].set_title(f"95% intervals cover {summary['coverage_95']:.2%}")
    return plots.legend(figure)

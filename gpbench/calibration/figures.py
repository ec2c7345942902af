"""Pictures of ranks. Grey is always the range that right inference stays in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from gpbench import plots
from gpbench.calibration import uniformity
from gpbench.core.numerics.linalg import Array

GREY = "#d4d4d4"
MOST_ROWS = 12


class Row(NamedTuple):
    """One quantity's ranks, with their p_value and, if they have one, their coverage_95 in `summary`."""

    method: str
    quantity: str
    ranks: Array
    draws: int
    summary: Mapping[str, float]


def bin_edges(draws: int, count: int) -> Array:
    """Whole ranks to a bin. Where the widths can't all be equal, each bin is read against its own expectation."""
    bins = min(draws + 1, 17 if count < 500_000 else 51)
    return np.linspace(0, draws + 1, bins + 1).round().astype(int)


def _running_counts(ranks: Array, draws: int) -> Array:
    """How many ranks lie below each of 0..L + 1."""
    return np.array([0, *uniformity.counts_below(ranks, draws), len(ranks)])


def histogram(axes: Axes, ranks: Array, draws: int, colour: str = plots.BLUE) -> None:
    """Each bin's count, as a multiple of what uniform ranks would put there."""
    edges = bin_edges(draws, len(ranks))
    counts = np.diff(_running_counts(ranks, draws)[edges])
    shares = np.diff(edges) / (draws + 1)
    expected = len(ranks) * shares
    low, high = np.array(stats.binom.interval(0.99, len(ranks), shares)) / expected
    axes.use_sticky_edges = False
    axes.stairs(high, edges - 0.5, baseline=low, fill=True, label="expected in each bin (99%)", color=GREY, linewidth=0)
    axes.stairs(counts / expected, edges - 0.5, baseline=None, color=colour, linewidth=1.6, linestyle="-")
    axes.set(xlabel=f"rank of the truth among {draws} draws", ylabel="count ÷ expected")


def ecdf_difference(axes: Axes, ranks: Array, draws: int, colour: str = plots.BLUE) -> None:
    """The ranks' ECDF less the uniform one, in the band that the test uses."""
    count = len(ranks)
    level = np.array([0, *uniformity.levels(draws), 1])

    def excess(below: Array) -> Array:
        return 100 * (np.array([0, *below, count]) / count - level)

    low, high = uniformity.simultaneous_band(count, draws)
    axes.fill_between(level, excess(low), excess(high), label="simultaneous band (95%)", color=GREY, linewidth=0)
    axes.plot(level, excess(uniformity.counts_below(ranks, draws)), "-", color=colour)
    axes.set(xlabel="fractional rank", ylabel="ECDF − uniform (% points)")


def coverage_curve(axes: Axes, ranks: Array, draws: int, colour: str = plots.BLUE) -> None:
    """How much more often than promised each central interval holds the truth."""
    count = len(ranks)
    below = _running_counts(ranks, draws)
    cut = np.arange(draws // 2 + 1)  # the ranks left out at each end
    nominal = 1 - 2 * cut / (draws + 1)
    actual = (below[draws + 1 - cut] - below[cut]) / count
    low, high = np.array(stats.binom.interval(0.99, count, nominal)) / count
    axes.fill_between(100 * nominal, 100 * (low - nominal), 100 * (high - nominal), color=GREY, linewidth=0)
    axes.plot(100 * nominal, 100 * (actual - nominal), "-", color=colour)
    axes.set(xlabel="central interval's nominal level (%)", ylabel="coverage − nominal (% points)")


def diagnostics(rows: Sequence[Row]) -> Figure:
    """The three pictures of each row, in a colour for each method. Of very many rows, the least uniform are shown."""
    by_p_value = sorted(range(len(rows)), key=lambda index: rows[index].summary["p_value"])
    shown = [rows[index] for index in sorted(by_p_value[:MOST_ROWS])]
    methods = list(dict.fromkeys(row.method for row in rows))
    figure, axes = plots.panels(len(shown), 3, size=(3.4, 2.5))
    for (left, middle, right), row in zip(axes.reshape(-1, 3), shown):
        colour = plots.COLOURS[methods.index(row.method) % len(plots.COLOURS)]
        histogram(left, row.ranks, row.draws, colour)
        left.set_title(f"{plots.name(row.method)}\n{row.quantity.replace('_', ' ')}, N = {len(row.ranks):,}")
        ecdf_difference(middle, row.ranks, row.draws, colour)
        middle.set_title(uniformity.spell_p_value(row.summary["p_value"]))
        coverage_curve(right, row.ranks, row.draws, colour)
        if "coverage_95" in row.summary:
            right.set_title(f"95% intervals cover {row.summary['coverage_95']:.2%}")
    return plots.legend(figure)

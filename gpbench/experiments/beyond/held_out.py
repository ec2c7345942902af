"""What the experiments on deep, decoupled, implicit and fixed-mean models share: data, scores and one kind of panel."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gpbench import datasets, plots, scores
from gpbench.core.numerics.linalg import Array


class Split(NamedTuple):
    X: Array
    y: Array
    X_test: Array
    y_test: Array

    def fit(self, model: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):  # `score` reports whether it converged
            return model.set_params(verbose=False).fit(self.X, self.y)

    def score(self, model: Any) -> dict[str, Any]:
        summary, density = model.predict_summary(self.X_test), model.log_density(self.X_test, self.y_test)
        return scores.intervals(self.y_test, summary, density) | {"converged": model.converged_}

    def draw(self, axes: Axes, title: str, grid: Array, summary: Any) -> None:
        """`summary` is a mean, sd and interval at the grid."""
        mean, _, lower, upper = summary
        axes.fill_between(grid[:, 0], lower, upper, color=plots.BLUE, alpha=0.2, linewidth=0, label="95% interval")
        axes.plot(grid, mean, "-", color=plots.BLUE, label="mean", zorder=4)
        plots.points(axes, self.X, self.y)
        axes.set(title=title, xlabel="x", ylabel="y")


def simulate(
    function: Callable[[Array], Array], inputs: Callable[[int], Array], rows: int, sd: float, rng: Any
) -> Split:
    """`rows` to train on, and 2,000 more from the same source to test on."""
    x = inputs(rows + 2000)
    y = function(x) + sd * rng.standard_normal(len(x))
    return Split(x[:rows, None], y[:rows], x[rows:, None], y[rows:])


def with_a_gap(rows: int, rng: np.random.Generator) -> Split:
    """A smooth function, seen on [-3, -1] and [1, 3]."""
    return simulate(
        lambda x: np.sin(2 * x) + x / 3, lambda n: rng.choice([-1, 1], n) * rng.uniform(1, 3, n), rows, 0.15, rng
    )


def concrete_split(index: int) -> Split:
    """One of the literature's 20 standard splits: 927 rows to train on, and 103 to test on."""
    (X, y), stream = datasets.arrays(datasets.load("concrete")), np.random.RandomState(1)
    train, test = np.split([stream.permutation(len(y)) for _ in range(index + 1)][-1], [927])
    return Split(X[train], y[train], X[test], y[test])

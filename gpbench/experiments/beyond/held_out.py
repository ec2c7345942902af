"""What the experiments in this folder share: data, scores and one kind of panel."""

import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes

from gpbench import datasets, plots, scores
from gpbench.core.kernels import Matern
from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.numerics.linalg import Array
from gpbench.estimators.gp_regressor import GPRegressor
from gpbench.estimators.regressor import Regressor

Model = TypeVar("Model", bound=Regressor)
Scores = dict[str, float]

CONTENDERS = {"textbook": "Textbook GP", "default": "Default"}
TEST_ROWS = 2000  # of simulated data
CONCRETE_ROWS = 1030
CONCRETE_TRAINING_ROWS = 927


class Split(NamedTuple):
    """Rows to train on, and rows to test on."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array

    def fit(self, model: Model) -> Model:
        """Fit the model to the training rows, quietly."""
        with warnings.catch_warnings(action="ignore"):  # `score` reports whether it converged
            return model.set_params(verbose=False).fit(self.X, self.y)

    def score(self, model: Regressor) -> Scores:
        """A fitted model's scores on the test rows."""
        predicted = model.predict_distribution(self.X_test)
        return scores.regression(self.y_test, predicted) | {"converged": model.converged_}

    def draw(self, axes: Axes, title: str, grid: Array, predicted: Distribution) -> None:
        """Draw the training rows, under a prediction at the grid (m, 1)."""
        lower, upper = predicted.interval(0.95)
        plots.shade(axes, grid, lower, upper, label="95% interval")
        axes.plot(grid, predicted.mean(), "-", color=plots.BLUE, label="mean", zorder=4)
        plots.points(axes, self.X, self.y)
        axes.set(title=title, xlabel="x", ylabel="y")


def textbook_gp(data: Split) -> GPRegressor:
    """The baseline: Matérn 3/2 with one ℓ per input and constant normal noise, at the evidence's peak."""
    kernel = Matern(1.5, ard=True) if data.X.shape[1] > 1 else Matern(1.5, units="sd")
    return GPRegressor(kernel, likelihood="gaussian", hyperparameters="evidence")


def contender(name: str, data: Split) -> GPRegressor:
    """The model that a key of `CONTENDERS` stands for."""
    return textbook_gp(data) if name == "textbook" else GPRegressor()


def simulate(
    function: Callable[[Array], Array], inputs: Callable[[int], Array], rows: int, sd: float, rng: np.random.Generator
) -> Split:
    """Noisy values of a function of one input: `rows` to train on, and more from the same source to test on."""
    x = inputs(rows + TEST_ROWS)
    y = function(x) + sd * rng.standard_normal(len(x))
    return Split(x[:rows, None], y[:rows], x[rows:, None], y[rows:])


def with_a_gap(rows: int, rng: np.random.Generator) -> Split:
    """A smooth function, seen on [-3, -1] and [1, 3]."""

    def inputs(count: int) -> Array:
        return rng.choice([-1, 1], count) * rng.uniform(1, 3, count)

    return simulate(lambda x: np.sin(2 * x) + x / 3, inputs, rows, 0.15, rng)


def concrete_rows(index: int) -> tuple[Array, Array]:
    """The training and test rows of a standard split. The 20 are successive permutations from one seeded generator."""
    stream = np.random.RandomState(1)
    for _ in range(index + 1):
        order = stream.permutation(CONCRETE_ROWS)
    return order[:CONCRETE_TRAINING_ROWS], order[CONCRETE_TRAINING_ROWS:]


def concrete_split(index: int) -> Split:
    """One of the literature's 20 standard splits."""
    X, y = datasets.arrays(datasets.load("concrete"))
    train, test = concrete_rows(index)
    return Split(X[train], y[train], X[test], y[test])

"""The registry of experiments. It imports none of them until one is asked for, so that listing them is quick."""

import importlib
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, cast

from gpbench.errors import unknown

if TYPE_CHECKING:
    from gpbench.experiments.base import Parameters, Result
    from gpbench.workers import Workers


class Experiment(Protocol):
    """What an experiment's module holds. Its docstring is its help, and its text in the report."""

    Settings: "type[Parameters]"

    def run(self, settings: "Parameters", workers: "Workers") -> "Result":
        """Compute the metrics and draw the figures, given an instance of the module's own `Settings`."""


class Entry(NamedTuple):
    """Where an experiment lives, and what is known of it before it is imported."""

    folder: Literal["thesis", "calibration", "lecture", "beyond"]
    summary: str
    figures: tuple[int, ...] = ()  # the thesis's
    runs: tuple[dict[str, object], ...] = ({},)  # the options of each run that `run all` makes


EXPERIMENTS = {
    "gaussians": Entry("thesis", "Normal densities, and the GP's graphical model", (1, 2, 3)),
    "bayesian-updating": Entry("thesis", "A line's posterior as points arrive", (4,)),
    "prior-posterior": Entry("thesis", "Draws from a GP before and after four points", (5,)),
    "regression-comparison": Entry("thesis", "Least squares, Bayesian linear and GP regression", (6, 7, 8)),
    "hyperparameters": Entry("thesis", "What ℓ, σf and σn do, and the evidence's terms", (9, 10, 11)),
    "equivalent-kernel": Entry("thesis", "The predictive mean as a linear smoother"),
    "basis-functions": Entry("thesis", "Extrapolation with an integrated mean"),
    "concrete": Entry("thesis", "GP against linear regression on Concrete", (12, 13)),
    "toy-classification": Entry("thesis", "Laplace, EP and MCMC on one input", (14,)),
    "breast-cancer": Entry("thesis", "Laplace, EP and logistic regression", (15, 16, 17)),
    "variance-maps": Entry("thesis", "Laplace's and EP's latent variance", (18,)),
    "multiclass": Entry("thesis", "Joint softmax Laplace, and its linear case"),
    "sbc-gpr": Entry("calibration", "Calibration of GP regression, ours or yours", (19,)),
    "sbc-gpc": Entry("calibration", "Calibration of GP classification, ours or yours", (20, 21), ({}, {"range": 30})),
    "calibration-map": Entry("calibration", "When Laplace is good enough"),
    "sbc-power": Entry("calibration", "The replications needed to see an error"),
    "sbc-hyperparameters": Entry("calibration", "Plugging in hyperparameters against integrating"),
    "sbc-planted": Entry("calibration", "Planted bugs, and the shapes that they leave"),
    "sbc-sparse": Entry("calibration", "The calibration of VFE, FITC and Vecchia against size"),
    "kernel-zoo": Entry("lecture", "Kernels, their draws, and a forecast of CO2"),
    "weight-space": Entry("lecture", "Polynomial bases, and the primal and dual solutions"),
    "neal-limit": Entry("lecture", "Wide networks become a GP"),
    "sparse": Entry("lecture", "VFE and FITC on Snelson's data"),
    "scaling": Entry("lecture", "Time and memory against the number of rows"),
    "noise-models": Entry("beyond", "Varying noise, outliers and counts, beside the textbook GP"),
    "kernel-search": Entry("beyond", "The kernels chosen for four series, and their forecasts"),
    "neighbours": Entry("beyond", "Accuracy against time for exact, VFE and Vecchia"),
    "decoupled": Entry("beyond", "Separate bases for the mean and the covariance"),
    "deep-gp": Entry("beyond", "Deep GPs on a step function and on Concrete"),
    "implicit-process": Entry("beyond", "A prior that is known only by its draws"),
    "fixed-mean": Entry("beyond", "Error bars for a trained network, and for boosted trees"),
    "concrete-splits": Entry("beyond", "Concrete's standard splits, beside published results"),
}


def module(name: str) -> Experiment:
    """Import the experiment of this name."""
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    path = f"{__name__}.{EXPERIMENTS[name].folder}.{name.replace('-', '_')}"
    return cast(Experiment, importlib.import_module(path))

"""The registry. An experiment is a module with a docstring, a `Settings` class and `run(settings, workers)`."""

import importlib
from typing import Any, NamedTuple

from gpbench.errors import unknown


class Entry(NamedTuple):
    summary: str
    figures: tuple[int, ...] = ()  # the thesis's
    runs: tuple[dict[str, Any], ...] = ({},)  # what `run all` runs


EXPERIMENTS = {
    "gaussians": Entry("Normal densities, and the GP's graphical model", (1, 2, 3)),
    "bayesian-updating": Entry("A line's posterior as points arrive", (4,)),
    "prior-posterior": Entry("Draws from a GP before and after four points", (5,)),
    "regression-comparison": Entry("Least squares, Bayesian linear and GP regression", (6, 7, 8)),
    "hyperparameters": Entry("What ℓ, σf and σn do, and the evidence's terms", (9, 10, 11)),
    "equivalent-kernel": Entry("The predictive mean as a linear smoother"),
    "basis-functions": Entry("Extrapolation with an integrated mean"),
    "concrete": Entry("GP against linear regression on Concrete", (12, 13)),
    "toy-classification": Entry("Laplace, EP and MCMC on one input", (14,)),
    "breast-cancer": Entry("Laplace, EP and logistic regression", (15, 16, 17)),
    "variance-maps": Entry("Laplace's and EP's latent variance", (18,)),
    "multiclass": Entry("Joint softmax Laplace, and its linear case"),
    "sbc-gpr": Entry("Calibration of GP regression, ours or yours", (19,)),
    "sbc-gpc": Entry("Calibration of GP classification, ours or yours", (20, 21), ({}, {"range": 30})),
    "calibration-map": Entry("When Laplace is good enough"),
    "sbc-power": Entry("The replications needed to see an error"),
    "sbc-hyperparameters": Entry("Plugging in hyperparameters against integrating"),
    "sbc-planted": Entry("Planted bugs, and the shapes that they leave"),
    "sbc-sparse": Entry("The calibration of VFE and FITC against M"),
    "kernel-zoo": Entry("Kernels, their draws, and a forecast of CO2"),
    "weight-space": Entry("Polynomial bases, and the primal and dual solutions"),
    "neal-limit": Entry("Wide networks become a GP"),
    "sparse": Entry("VFE and FITC on Snelson's data"),
    "scaling": Entry("Time and memory against the number of rows"),
    "decoupled": Entry("Separate bases for the mean and the covariance"),
    "deep-gp": Entry("Deep GPs on a step function and on Concrete"),
    "implicit-process": Entry("A prior that is known only by its draws"),
    "fixed-mean": Entry("Error bars for a trained network, and for boosted trees"),
    "concrete-splits": Entry("Concrete's standard splits, beside published results"),
}


def module(name: str) -> Any:
    if name not in EXPERIMENTS and name != "compare":
        raise unknown("experiment", name, EXPERIMENTS)
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")

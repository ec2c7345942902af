"""The registry. An experiment is a module with a docstring, a `Settings` class and `run(settings, workers)`."""

import importlib
from typing import Any, NamedTuple

from gpbench.errors import unknown


class Entry(NamedTuple):
    folder: str
    summary: str
    figures: tuple[int, ...] = ()  # the thesis's
    runs: tuple[dict[str, Any], ...] = ({},)  # what `run all` runs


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
    "sbc-sparse": Entry("calibration", "The calibration of VFE and FITC against M"),
    "kernel-zoo": Entry("lecture", "Kernels, their draws, and a forecast of CO2"),
    "weight-space": Entry("lecture", "Polynomial bases, and the primal and dual solutions"),
    "neal-limit": Entry("lecture", "Wide networks become a GP"),
    "sparse": Entry("lecture", "VFE and FITC on Snelson's data"),
    "scaling": Entry("lecture", "Time and memory against the number of rows"),
    "decoupled": Entry("beyond", "Separate bases for the mean and the covariance"),
    "deep-gp": Entry("beyond", "Deep GPs on a step function and on Concrete"),
    "implicit-process": Entry("beyond", "A prior that is known only by its draws"),
    "fixed-mean": Entry("beyond", "Error bars for a trained network, and for boosted trees"),
    "concrete-splits": Entry("beyond", "Concrete's standard splits, beside published results"),
}


def module(name: str) -> Any:
    if name == "compare":
        return importlib.import_module(f"{__name__}.compare")
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    return importlib.import_module(f"{__name__}.{EXPERIMENTS[name].folder}.{name.replace('-', '_')}")

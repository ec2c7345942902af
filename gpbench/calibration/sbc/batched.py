"""The core's inference on a whole batch of data sets y (B, n) at once, which is what makes a million of them quick."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gpbench.calibration.sbc.beliefs import Draws, Moments
from gpbench.calibration.sbc.problem import Problem
from gpbench.core.inference.ep import ep_sites
from gpbench.core.inference.exact import exact
from gpbench.core.inference.laplace import laplace_sites
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.posterior import GaussianPosterior
from gpbench.core.inference.sites import FeatureConditional, FeaturePrior, Solution
from gpbench.core.inference.slice_sampling import slice_sample
from gpbench.core.inference.softmax import SoftmaxFeatureConditional, SoftmaxFeaturePrior
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics import stacks
from gpbench.core.numerics.linalg import Array, blocks, square_root
from gpbench.core.variational.inducing import Inducing

SAMPLER_DRAWS = 199  # so that 95% of the ranks is a whole number of them

SparseInference = Callable[[Inducing, Gaussian, Array, Array], GaussianPosterior]


def exact_regression(problem: Problem, y: Array, rng: np.random.Generator) -> Moments:
    """The exact posterior. One factorisation serves the whole batch."""
    posterior = exact(problem.model.kernel, _gaussian(problem), problem.X, y.T)
    return _regression_moments(posterior, problem, y, rng)


def sparse_regression(
    infer: SparseInference, inducing: int, problem: Problem, y: Array, rng: np.random.Generator
) -> Moments:
    """VFE or FITC, with inducing inputs at so many training inputs, spread evenly through the design."""
    centres = (np.arange(inducing) + 0.5) * len(problem.X) / inducing
    chosen = problem.X[np.unique(centres.astype(int))]
    posterior = infer(Inducing(problem.model.kernel, chosen), _gaussian(problem), problem.X, y.T)
    return _regression_moments(posterior, problem, y, rng)


def neighbour_regression(neighbours: int, problem: Problem, y: Array, rng: np.random.Generator) -> Moments:
    """Each test input's posterior given its cell's neighbours. It has no joint draws, and so no log-likelihoods."""
    weights, variance = neighbour_smoother(neighbours, problem)
    return Moments(y @ weights, variance, failed=np.zeros(len(y), bool))


@lru_cache(maxsize=1)
def neighbour_smoother(neighbours: int, problem: Problem) -> tuple[Array, Array]:
    """The weights (n, m) of the targets in each mean, and the variances (m,), which every data set shares."""
    kernel = problem.model.kernel
    noise = _gaussian(problem)
    posterior = NeighbourPosterior.of(kernel, problem.X, np.zeros(len(problem.X)), noise.variances, neighbours)
    weights = np.zeros((len(problem.X), len(problem.X_test)))
    for cell, inside in posterior.cells.group(kernel.coordinates(problem.X_test - problem.X[0])).items():
        rows = posterior.cells.neighbourhood(cell)
        given_unit_targets = exact(kernel, noise, problem.X[rows], np.eye(len(rows)))
        weights[np.ix_(rows, inside)] = given_unit_targets.predict(problem.X_test[inside])[0].T
    return weights, posterior.predict(problem.X_test)[1]


def laplace(problem: Problem, y: Array, rng: np.random.Generator) -> Moments:
    """Laplace's approximation, jointly over the classes if there are several."""
    if problem.latent_shape:
        return _softmax_laplace(problem, y, rng)
    prior = FeaturePrior(problem.training_features)
    return _site_moments(prior, laplace_sites(prior, problem.model.likelihood, y), problem, y, rng)


def ep(problem: Problem, y: Array, rng: np.random.Generator) -> Moments:
    """Expectation propagation."""
    prior = FeaturePrior(problem.training_features)
    return _site_moments(prior, ep_sites(prior, problem.model.likelihood, y), problem, y, rng)


def slice_sampling(problem: Problem, y: Array, rng: np.random.Generator) -> Draws:
    """Elliptical slice sampling, with one chain for each data set."""
    count = max(problem.draws, SAMPLER_DRAWS)
    states, _, mixed = slice_sample(problem.root, problem.model.likelihood, y, count, rng)
    samples = []
    scores = []
    for f in states:
        samples.append(problem.ranked(f))
        if problem.log_likelihood:
            scores.append(problem.score(y, f[:, None]))
    return Draws(
        np.stack(samples, axis=1),
        failed=np.full(len(y), not mixed),
        reason="the chains didn't mix",
        log_likelihoods=np.hstack(scores) if scores else None,
    )


def _gaussian(problem: Problem) -> Gaussian:
    likelihood = problem.model.likelihood
    assert isinstance(likelihood, Gaussian)  # the regression methods accept no other
    return likelihood


def _regression_moments(posterior: GaussianPosterior, problem: Problem, y: Array, rng: np.random.Generator) -> Moments:
    """From a posterior with a mean for each data set, and one covariance that they share."""
    n = len(problem.X)
    means, covariance = posterior.predict_joint(problem.inputs)
    means = means.T  # (B, n + m)
    root = square_root(covariance[:n, :n]).T

    def draw(rows: slice) -> Array:
        noise = rng.standard_normal((len(y[rows]), problem.draws, len(root)))
        return means[rows, None, :n] + noise @ root

    scores = _score_draws(problem, y, draw) if problem.log_likelihood else None
    return Moments(means[:, n:], covariance.diagonal()[n:], failed=np.zeros(len(y), bool), log_likelihoods=scores)


def _site_moments(
    prior: FeaturePrior, solution: Solution, problem: Problem, y: Array, rng: np.random.Generator
) -> Moments:
    """From the sites that Laplace or EP ended with."""
    fitted = prior.condition(solution.sites)
    at_test = FeaturePrior(problem.test_features)
    mean = fitted.coefficients @ at_test.features.T
    variance = stacks.variances(fitted.chol, at_test.features, at_test.products)
    scores = _score_weight_draws(problem, y, fitted, rng) if problem.log_likelihood else None
    return Moments(mean, variance, failed=~solution.converged, log_likelihoods=scores)


def _softmax_laplace(problem: Problem, y: Array, rng: np.random.Generator) -> Moments:
    prior = SoftmaxFeaturePrior(problem.training_features)
    solution = laplace_sites(prior, problem.model.likelihood, y)
    fitted = prior.condition(solution.sites)
    first_class = np.kron(np.eye(1, problem.model.classes), problem.test_features)  # weights go class by class
    mean = fitted.coefficients @ first_class.T
    variance = stacks.variances(fitted.chol, first_class, None)
    scores = _score_weight_draws(problem, y, fitted, rng) if problem.log_likelihood else None
    return Moments(mean, variance, failed=~solution.converged, log_likelihoods=scores)


def _score_weight_draws(
    problem: Problem, y: Array, fitted: FeatureConditional | SoftmaxFeatureConditional, rng: np.random.Generator
) -> Array:
    """The log-likelihoods (B, L) of f = F w, for draws of w from a posterior whose precision is chol cholᵀ."""
    roots = np.ascontiguousarray(stacks.invert_lower(fitted.chol).transpose(2, 0, 1))
    features = problem.training_features

    def draw(rows: slice) -> Array:
        batch = len(y[rows])
        noise = rng.standard_normal((batch, problem.draws, roots.shape[1]))
        weights = fitted.coefficients[rows, None] + noise @ roots[rows]
        f = weights.reshape(-1, features.shape[1]) @ features.T
        return np.moveaxis(f.reshape(batch, problem.draws, *problem.latent_shape, -1), -1, 2)

    return _score_draws(problem, y, draw)


def _score_draws(problem: Problem, y: Array, draw: Callable[[slice], Array]) -> Array:
    """The log-likelihoods (B, L) of joint draws, which are made for a cache-sized part of the batch at a time."""
    part_size = max(1, 2**15 // (problem.draws * len(problem.X)))
    return np.concatenate([problem.score(y[rows], draw(rows)) for rows in blocks(len(y), part_size)])

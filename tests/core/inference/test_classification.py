import numpy as np
import pytest
from helpers import classification_data, finite_differences
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, linalg, special, stats
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF

from gpbench.core.inference import ep as ep_module
from gpbench.core.inference.ep import ep, ep_sites
from gpbench.core.inference.exact import exact
from gpbench.core.inference.laplace import laplace, laplace_sites
from gpbench.core.inference.linear import bayesian_logistic
from gpbench.core.inference.sites import FeaturePrior, GramPrior
from gpbench.core.inference.slice_sampling import slice_sample
from gpbench.core.inference.softmax import softmax_laplace
from gpbench.core.likelihoods import Gaussian, Logit, Probit, Softmax
from gpbench.core.numerics.linalg import square_root
from gpbench.kernels import Linear, SquaredExponential

X, y = classification_data()
THREE = classification_data(classes=3)[1]
X_NEW = classification_data(6, seed=5)[0]
KERNEL = SquaredExponential([0.9, 1.7], 3.0)
LINKS = [Probit(), Logit()]


def test_logit_laplace_matches_scikit_learn():
    theirs = GaussianProcessClassifier(3.0 * RBF([0.9, 1.7]), optimizer=None).fit(X, y)
    ours = laplace(KERNEL, Logit(), X, y)
    assert ours.log_evidence == pytest.approx(theirs.log_marginal_likelihood_value_)
    assert_allclose(Logit().probabilities(*ours.predict(X_NEW)), theirs.predict_proba(X_NEW), atol=5e-4)


@pytest.mark.parametrize(
    ("infer", "likelihood", "labels"),
    [*((infer, link, y) for infer in (laplace, ep) for link in LINKS), (softmax_laplace, Softmax(), THREE)],
)
def test_evidence_gradient(infer, likelihood, labels):
    numeric = finite_differences(
        lambda t: infer(KERNEL.with_theta(t), likelihood, X, labels).log_evidence, KERNEL.theta
    )
    assert_allclose(infer(KERNEL, likelihood, X, labels).evidence_gradient(), numeric, atol=2e-5)


@pytest.mark.parametrize("infer", [laplace, ep])
def test_a_gaussian_likelihood_gives_exact_regression(infer):
    ours, truth = infer(KERNEL, Gaussian(0.3), X, X[:, 0]), exact(KERNEL, Gaussian(0.3), X, X[:, 0])
    assert_allclose(ours.predict(X_NEW), truth.predict(X_NEW), atol=1e-9)
    assert ours.log_evidence == pytest.approx(truth.log_evidence)


@pytest.mark.parametrize("link", LINKS)
def test_ep_evidence_on_one_point_is_a_half(link):
    assert ep(KERNEL, link, X[:1], y[:1]).log_evidence == pytest.approx(np.log(0.5), abs=1e-12)


def test_ep_evidence_agrees_with_an_orthant_probability():
    sign = 2 * y[:4] - 1
    covariance = (KERNEL(X[:4]) + np.eye(4)) * np.outer(sign, sign)
    truth = stats.multivariate_normal(cov=covariance, seed=0).cdf(np.zeros(4))
    assert ep(KERNEL, Probit(), X[:4], y[:4]).log_evidence == pytest.approx(np.log(truth), abs=5e-3)


@pytest.mark.parametrize(("infer", "moments"), [(laplace, (0.506054, 0.661296)), (ep, (0.564190, 0.681690))])
def test_one_label_has_known_moments(infer, moments):
    posterior = infer(SquaredExponential(1.0, 1.0), Probit(), np.zeros((1, 1)), np.ones(1))
    assert_allclose(np.ravel(posterior.predict([0.0])), moments, atol=1e-6)


@pytest.mark.parametrize("solve", [laplace_sites, ep_sites])
@pytest.mark.parametrize("link", LINKS)
def test_a_batch_equals_its_problems_one_by_one(solve, link, rng):
    labels = rng.integers(0, 2, (150, len(X)))
    features, gram = FeaturePrior(square_root(KERNEL(X))), GramPrior(KERNEL.gram(X))
    together = features.condition(solve(features, link, labels).sites)
    for row in (0, 77, 149):
        alone = gram.condition(solve(gram, link, labels[[row]]).sites)
        for name in ("mean", "variance", "log_det"):
            assert_allclose(getattr(together, name)[row], getattr(alone, name)[0], atol=1e-6)


def test_far_tails():
    assert Probit().expand(np.ones(1), np.array([-40.0])).slope.item() == pytest.approx(40.024969, abs=1e-6)
    inputs = np.linspace(-3, 3, 40)[:, None]
    labels = (inputs[:, 0] > 0).astype(int)
    labels[3] = 1
    for infer in (laplace, ep):
        for link in LINKS:
            posterior = infer(SquaredExponential(2.0, 1e4), link, inputs, labels)
            assert posterior.convergence.converged
            assert np.isfinite([*np.ravel(posterior.predict(inputs)), *posterior.evidence_gradient()]).all()


def test_an_unfinished_iteration_says_so(monkeypatch):
    monkeypatch.setattr(ep_module, "MAX_SWEEPS", 2)
    assert not ep(KERNEL, Probit(), X, y).convergence.converged


def test_logit_probabilities_in_hard_places():
    p = Logit().probabilities(np.array([100.0, -15, 1]), np.array([1e4, 1, 0]))[:, 1]
    assert_allclose(p, [0.841305, np.exp(-14.5), special.expit(1)], rtol=2e-6)


@given(st.floats(-30, 30), st.floats(0.01, 50), st.sampled_from(LINKS))
def test_tilted_moments_match_quadrature(mean, variance, link):
    f = np.linspace(-100, 100, 40001)
    log_mass = link.log_density(np.ones(1), f) + stats.norm.logpdf(f, mean, np.sqrt(variance))
    mass = np.exp(log_mass - log_mass.max())
    centre = np.average(f, weights=mass)
    value, slope, curvature = np.ravel(link.tilted(np.ones(1), np.array([mean]), np.array([variance])))
    assert value == pytest.approx(np.log(integrate.trapezoid(mass, f)) + log_mass.max(), abs=1e-7)
    assert mean + variance * slope == pytest.approx(centre, abs=1e-6)
    assert variance - variance**2 * curvature == pytest.approx(np.average((f - centre) ** 2, weights=mass), rel=1e-6)


def test_softmax_laplace_equals_a_dense_brute_force():
    K, f, chosen = np.kron(KERNEL(X), np.eye(3)), np.zeros(90), np.eye(3)[THREE].ravel()
    for _ in range(30):
        p = special.softmax(f.reshape(-1, 3), axis=1)
        W = linalg.block_diag(*(np.diag(row) - np.outer(row, row) for row in p))
        f = np.linalg.solve(np.eye(90) + K @ W, K @ (W @ f + chosen - p.ravel()))
    weights, cross = chosen - p.ravel(), np.kron(KERNEL(X, X_NEW[:1]), np.eye(3))
    evidence = np.log(p.ravel()) @ chosen - weights @ f / 2 - np.linalg.slogdet(np.eye(90) + K @ W)[1] / 2
    ours = softmax_laplace(KERNEL, Softmax(), X, THREE)
    (mean,), (covariance,) = ours.predict(X_NEW[:1])
    assert ours.log_evidence == pytest.approx(evidence)
    assert_allclose(mean, weights @ cross)
    assert_allclose(covariance, 3 * np.eye(3) - cross.T @ np.linalg.solve(np.eye(90) + W @ K, W @ cross))


def test_softmax_probabilities_match_plain_monte_carlo(rng):
    mean, covariance = softmax_laplace(KERNEL, Softmax(), X, THREE).predict(X_NEW[:1])
    plain = special.softmax(rng.multivariate_normal(mean[0], covariance[0], 400_000), axis=1).mean(axis=0)
    assert_allclose(Softmax().probabilities(mean, covariance)[0], plain, atol=3e-3)


@pytest.mark.parametrize(
    ("infer", "likelihood", "labels"), [(laplace, Logit(), y), (softmax_laplace, Softmax(), THREE)]
)
def test_bayesian_logistic_regression_is_the_linear_gp(infer, likelihood, labels):
    primal, dual = bayesian_logistic(likelihood, X, labels, 2.0), infer(Linear(2.0, 2.0), likelihood, X, labels)
    for mine, other in zip(primal.predict(X_NEW), dual.predict(X_NEW)):
        assert_allclose(mine, other, atol=1e-8)
    assert primal.log_evidence == pytest.approx(dual.log_evidence)


def test_slice_sampling_finds_a_known_posterior(rng):
    targets = np.tile(X[:5, 0], (200, 1))
    draws, _, mixed = slice_sample(square_root(KERNEL(X[:6])), Gaussian(0.5), targets, 40, rng)
    draws = np.concatenate(list(draws))
    mean, variance = exact(KERNEL, Gaussian(0.5), X[:5], X[:5, 0]).predict(X[:6])
    assert mixed
    assert_allclose(draws.mean(axis=0), mean, atol=0.06)
    assert_allclose(draws.var(axis=0), variance, rtol=0.08)

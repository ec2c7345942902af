"""SBC with any likelihood, kernel expression, or entry of the table of methods."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from gpbench.calibration.sbc.checkpoints import Checkpoints
from gpbench.calibration.sbc.methods import METHODS
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.core.fitting import methods as fitting
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.likelihoods import Gaussian, Likelihood, Logit, Poisson, Softmax, StudentT
from gpbench.core.numerics.convergence import Convergence
from gpbench.errors import InputError, RunError
from gpbench.kernels import Matern, SquaredExponential
from gpbench.sbc import GenerativeModel, assert_calibrated, calibrate


class Logistic(Likelihood):
    """A user's likelihood, with nothing but a density and a sampler."""

    def log_density(self, y, f):
        return special.log_expit(y - f) + special.log_expit(f - y)

    def sample(self, f, rng):
        return f + rng.logistic(size=f.shape)


def problem_with(likelihood):
    return Problem(GenerativeModel(SquaredExponential(1.0, 1.0), likelihood), grid(2, 12), np.array([[0.0], [0.37]]))


def model_given_to_methods(**options):
    seen = []

    def method(X, y, X_test, prior, rng):
        seen.append(prior)
        return np.zeros((50, len(X_test), *prior.likelihood.latent_shape))

    calibrate(method, replications=2, **options)
    return seen[0]


@pytest.mark.parametrize(
    ("options", "kind", "noise_variance", "link", "classes"),
    [
        ({"noise_variance": 0.3}, Gaussian, 0.3, None, 2),
        ({"likelihood": "student", "noise_variance": 0.3}, StudentT, 0.3, None, 2),
        ({"likelihood": "student"}, StudentT, 0.1, None, 2),
        ({"likelihood": StudentT(0.2, 3)}, StudentT, 0.2, None, 2),
        ({"likelihood": "poisson"}, Poisson, None, None, 2),
        ({"link": "logit"}, Logit, None, "logit", 2),
        ({"likelihood": Logit()}, Logit, None, "logit", 2),
        ({"link": "softmax", "classes": 4}, Softmax, None, "softmax", 4),
        ({"likelihood": Softmax(5)}, Softmax, None, "softmax", 5),
    ],
)
def test_methods_are_told_the_likelihood(options, kind, noise_variance, link, classes):
    prior = model_given_to_methods(**options)
    assert type(prior.likelihood) is kind
    assert (prior.noise_variance, prior.link, prior.classes) == (noise_variance, link, classes)


def test_a_kernel_can_be_an_expression():
    prior = model_given_to_methods(noise_variance=0.1, kernel="matern32(lengthscale=2)")
    assert (prior.lengthscale, prior.variance) == (2.0, 1.0)
    assert_array_equal(prior.kernel(grid(2, 5)), Matern(1.5, 2.0, 1.0)(grid(2, 5)))


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        ("ep", {"link": "log"}, 'likelihood="poisson"'),
        ("ep", {"link": "student"}, 'likelihood="student"'),
        ("ep", {"link": "probbit"}, "Did you mean 'probit'"),
        ("ep", {"likelihood": "poison"}, "Did you mean 'poisson'"),
        ("ep", {"likelihood": Poisson}, "an object such as"),
        ("ep", {}, "Give noise_variance"),
        ("ep", {"likelihood": "poisson", "link": "probit"}, "not both"),
        ("ep", {"link": "probit", "noise_variance": 0.1}, "Leave out noise_variance"),
        ("exact", {"likelihood": Gaussian(0.2), "noise_variance": 0.1}, "Leave out noise_variance"),
        ("exact", {"likelihood": Gaussian(0.1, known=np.ones(25))}, "one positive variance"),
        ("exact", {"noise_variance": 0.1, "kernel": np.dot}, "an expression"),
        (
            "ep",
            {"likelihood": "student"},
            "doesn't suit the student likelihood. Choose from: laplace, ess, vecchia, svgp",
        ),
        ("exact", {"likelihood": "poisson"}, "doesn't suit the poisson likelihood"),
        ("laplace", {"likelihood": "poisson", "kernel": "se(variance=1e4)"}, "Lower the kernel's variance"),
        ("svpg", {"likelihood": "poisson"}, "Did you mean 'svgp'"),
    ],
)
def test_a_wrong_choice_names_its_cure(method, options, words):
    with pytest.raises(InputError, match=words):
        calibrate(method, **options)


@pytest.mark.parametrize(
    ("name", "infer", "likelihood"),
    [("laplace", laplace, Poisson()), ("laplace", laplace, StudentT(0.3)), ("ep", ep, Poisson(3.0))],
)
def test_batches_equal_single_fits(name, infer, likelihood, rng):
    problem = problem_with(likelihood)
    y = problem.simulate(0)[1][:40]
    belief = METHODS[name].infer(problem, y, rng)
    assert not belief.failed.any()
    for row in range(5):
        expected = infer(problem.model.kernel, likelihood, problem.X, y[row]).predict(problem.X_test)
        assert_allclose([belief.mean[row], belief.variance[row]], expected, atol=1e-4)


def test_laplace_on_one_count_covers_what_a_direct_sum_says():
    counts = np.arange(400)
    f = np.linspace(-7, 7, 5601)[:, None]
    joint = stats.norm.pdf(f) * stats.poisson.pmf(counts, np.exp(f))
    mode = counts - special.wrightomega(counts.astype(float))  # solves f + exp(f) = y
    covered = np.abs(f - mode) * np.sqrt(1 + np.exp(mode)) <= special.ndtri(0.975)
    result = calibrate("laplace", likelihood="poisson", X=[0.0], replications=100_000)
    assert result.coverage_95 == pytest.approx(joint[covered].sum() / joint.sum(), abs=3.3 * 0.00072)
    assert result.finding == "biased up"  # the posterior leans left of its mode


@pytest.mark.parametrize(
    ("method", "likelihood", "replications"),
    [
        ("ep", "poisson", 500),
        ("ep", "negative_binomial", 300),
        ("ep", "ordinal", 300),
        ("ess", "poisson", 200),
        ("ess", StudentT(1.0), 200),
        ("laplace", Logistic(), 300),
        ("laplace", Gaussian(0.1), 1000),
        ("ep", Gaussian(0.1), 1000),
        ("svgp", "poisson", 100),
        ("svgp", "softmax", 20),
    ],
)
def test_good_methods_pass(method, likelihood, replications):
    result = assert_calibrated(
        method, likelihood=likelihood, X=grid(2, 4), log_likelihood=True, replications=replications
    )
    assert list(result.ranks) == ["latent", "log_likelihood"]
    assert result.failures == 0


@pytest.mark.parametrize(
    ("truth", "assumed", "finding"),
    [(Poisson(), Poisson(1.5), "biased down"), (StudentT(0.4), StudentT(0.1), "overconfident")],
)
def test_a_method_with_the_wrong_likelihood_is_caught(truth, assumed, finding):
    def method(X, y, X_test, prior, rng):
        return laplace(prior.kernel, assumed, X, y).predict_joint(X_test)

    result = calibrate(method, likelihood=truth, replications=200, alpha=0.001)
    assert result.finding == finding


class Added(fitting.Method):
    """A user's entry in the table of methods: exact regression, with the noise off by a factor."""

    def __init__(self, factor):
        self.factor = factor

    def accepts(self, likelihood):
        return likelihood.conjugate

    def fit(self, task):
        assert not task.optimize
        noise = Gaussian(self.factor * task.likelihood.noise_variance)
        return fitting.METHODS["exact"].fit(replace(task, likelihood=noise))


@pytest.mark.parametrize(("factor", "finding"), [(1.0, "calibrated"), (0.25, "overconfident")])
def test_an_added_method_is_tested_by_name(monkeypatch, factor, finding):
    monkeypatch.setitem(fitting.METHODS, "added", Added(factor))
    result = calibrate("added", noise_variance=0.1, replications=200, alpha=0.001)
    assert result.finding == finding
    assert list(result.ranks) == ["latent", "log_likelihood"]
    with pytest.raises(InputError, match="'added' doesn't suit the poisson"):
        calibrate("added", likelihood="poisson")


def test_a_fit_that_did_not_converge_is_a_failure(monkeypatch):
    class Stalled(Added):
        def fit(self, task):
            fit = super().fit(task)
            return fit._replace(posterior=replace(fit.posterior, convergence=Convergence(converged=False)))

    monkeypatch.setitem(fitting.METHODS, "stalled", Stalled(1.0))
    with pytest.raises(RunError, match="didn't converge"):
        calibrate("stalled", noise_variance=0.1)


def test_checkpoints_are_never_shared_between_likelihoods(tmp_path):
    def folder(likelihood):
        return Checkpoints.under(tmp_path, problem_with(likelihood), METHODS["laplace"]).folder

    likelihoods = [Poisson(), Poisson(1.0000001), StudentT(0.1), StudentT(0.1, 5), Gaussian(0.1)]
    assert len(set(map(folder, likelihoods))) == len(likelihoods)
    assert folder(Poisson()) == folder(Poisson())
    assert folder(Logistic()) is None


def test_the_command_takes_a_name(cli):
    metrics = json.loads(cli("run sbc-gpr --likelihood student --noise-sd 0.5 --smoke --json")[1])
    direct = calibrate("laplace", likelihood=StudentT(0.25), kernel="se(0.5)", replications=200)
    assert metrics["parameters"]["likelihood"] == "student"
    assert metrics["models"]["laplace"]["verdict"] == direct.verdict
    assert "as_printed" not in metrics


def test_the_command_takes_an_object(cli, monkeypatch):
    Path("busy_counts.py").write_text("from gpbench.core.likelihoods import Poisson\nbusy = Poisson(20.0)\n")
    monkeypatch.syspath_prepend(Path.cwd())
    metrics = json.loads(cli("run sbc-gpr --likelihood busy_counts:busy --smoke --json")[1])
    direct = calibrate("laplace", likelihood=Poisson(20.0), kernel="se(0.5)", replications=200)
    assert metrics["models"]["laplace"]["verdict"] == direct.verdict


def test_a_gaussian_run_stores_no_likelihood(cli):
    assert "likelihood" not in json.loads(cli("run sbc-gpr --points 3 --smoke --json")[1])["parameters"]


@pytest.mark.parametrize(
    ("options", "words"),
    [("--likelihood probit", "sbc-gpc"), ("--likelihood poisson --noise-sd 1", "Leave out --noise-sd")],
)
def test_the_command_refuses_options_that_clash(cli, options, words):
    status, _, error = cli(f"run sbc-gpr {options}")
    assert status == 2
    assert words in error

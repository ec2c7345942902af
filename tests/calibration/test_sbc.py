import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gpbench.calibration import uniformity
from gpbench.calibration.sbc.beliefs import rank_among
from gpbench.calibration.sbc.methods import METHODS
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.calibration.sbc.ranking import Ranking
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.likelihoods import Probit
from gpbench.errors import InputError, RunError
from gpbench.experiments.calibration.sbc_planted import BUGS, no_bug, try_bug
from gpbench.kernels import Linear, Matern, SquaredExponential
from gpbench.sbc import GenerativeModel, assert_calibrated, calibrate

PLANTED_SHAPES = {
    "no_bug": "calibrated",
    "noise_sd_for_variance": "underconfident",  # 0.15 is more than 0.15²
    "missing_transpose": "overconfident",  # the test input comes last, where L's column is nearly empty
    "shifted_mean": "biased up",
    "dropped_observation": "wrong joint posterior",  # a right posterior, but for less data
    "returns_the_prior": "wrong joint posterior",
    "thesis_sbc_laplace": "overconfident",  # the mode diverges, and the variance can't follow it
    "thesis_laplace": "overconfident",
    "thesis_ep": "underconfident",
}


def test_ties_are_broken_at_random(rng):
    assert uniformity.p_value(rank_among(np.zeros(2000), np.zeros((2000, 50)), rng), 50) > 0.01


@pytest.mark.parametrize(("name", "infer"), [("laplace", laplace), ("ep", ep)])
@pytest.mark.parametrize(("half_width", "variance", "dimensions"), [(2, 1, 1), (30, 1, 1), (2, 100, 1), (2, 1, 2)])
def test_batched_moments_equal_the_library_s(name, infer, half_width, variance, dimensions, rng):
    kernel = SquaredExponential(1.0, variance)
    X_test = np.outer([0, 0.37], np.ones(dimensions))
    problem = Problem(GenerativeModel(kernel, Probit()), grid(half_width, 25, dimensions), X_test)
    y = problem.simulate(0)[1][:100]
    belief = METHODS[name].infer(problem, y, rng)
    for row in range(5):
        expected = infer(kernel, Probit(), problem.X, y[row]).predict(X_test)
        assert_allclose([belief.mean[row], belief.variance[row]], expected, atol=1e-5 * variance)


def test_laplace_is_found_overconfident_by_the_exactly_known_amount():
    result = calibrate("laplace", link="probit", X=[0.0], replications=400_000)
    assert result.coverage_95 == pytest.approx(0.945443, abs=3.3 * 0.00036)
    assert result.verdict.startswith("overconfident: 95% intervals cover 94.")


def test_exact_inference_is_rejected_at_the_nominal_rate():
    p_values = [calibrate("exact", noise_variance=0.1, replications=300, seed=seed).p_value for seed in range(150)]
    assert stats.binomtest(int(np.sum(np.array(p_values) < 0.05)), 150, 0.05).pvalue > 0.01
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("bug", BUGS)
def test_each_planted_bug_leaves_its_shape(bug):
    result = try_bug(1000, 0, bug)
    assert result.finding == PLANTED_SHAPES[bug]
    assert (result.p_value < 1e-3) == (bug != "no_bug")


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (
            "exact",
            {"noise_variance": 0.1, "kernel": Matern(1.5) + Linear(), "X": grid(2, 30, 3), "X_test": grid(1, 3, 3)},
        ),
        ("ep", {"link": "logit", "X": grid(2, 8)}),
        ("softmax", {"link": "softmax", "kernel": SquaredExponential(1.0, 0.3), "X": grid(2, 8)}),
        ("ess", {"link": "probit", "kernel": SquaredExponential(1.0, 9.0), "X": grid(2, 4), "replications": 500}),
        ("ess", {"link": "softmax", "X": grid(2, 3), "replications": 200}),
        ("gpbench.examples.with_sklearn:regression", {"noise_variance": 0.1, "replications": 100}),
        ("gpbench.examples.with_sklearn:laplace", {"link": "logit", "replications": 100}),
    ],
)
def test_right_methods_pass_on_every_quantity(method, options):
    assert "log_likelihood" in assert_calibrated(method, log_likelihood=True, **options).ranks


def test_the_assertion_fails_with_the_verdict():
    def too_sure(X, y, X_test, prior, rng):
        mean, covariance = no_bug(X, y, X_test, prior, rng)
        return mean, covariance.diagonal() / 2

    with pytest.raises(AssertionError, match=r"overconfident.*log-likelihood check wasn't made"):
        assert_calibrated(too_sure, noise_variance=0.1, replications=400)


def test_the_assertion_does_not_pass_a_method_that_it_could_not_check():
    with pytest.raises(AssertionError, match="Variances alone"):
        assert_calibrated(lambda X, y, at, *_: (np.zeros(len(at)), np.ones(len(at))), noise_variance=0.1)


def test_a_rare_failure_does_not_change_the_diagnosis():
    def prior(X, y, at, prior, rng):
        return np.zeros(len(at)) + (np.nan if rng.random() < 0.01 else 0), prior.kernel(at)

    result = calibrate(prior, noise_variance=0.1, replications=500)
    assert (result.failures > 0, result.finding) == (True, "wrong joint posterior")


def test_fifty_perfect_draws_cover_ninety_five_percent():
    def sampler(X, y, X_test, prior, rng):
        return np.sqrt(prior.variance) * rng.standard_normal((50, 1))

    result = calibrate(sampler, link="probit", log_likelihood=False, replications=3000)
    assert result.coverage_95 == pytest.approx(0.95, abs=0.013)


def test_failed_fits_are_counted_and_withhold_the_verdict():
    def flaky(X, y, X_test, prior, rng):
        if (luck := rng.random()) < 0.1:
            raise ArithmeticError("no luck")
        mean, covariance = no_bug(X, y, X_test, prior, rng)
        return mean * (np.nan if luck < 0.2 else 1), covariance

    result = calibrate(flaky, noise_variance=0.1, replications=300)
    assert 40 < result.failures < 80
    assert result.finding == "inconclusive"


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (lambda m: 1 / 0, RunError, "ZeroDivisionError"),
        (lambda m: (np.full(m, np.nan), np.ones(m)), RunError, "NaN"),
        (lambda m: (np.zeros(m), -np.ones(m)), RunError, "negative"),
        (lambda m: (np.zeros(m + 1), np.ones(m + 1)), InputError, "shape"),
        (lambda m: (np.zeros(m), np.triu(np.ones((m, m)))), RunError, "symmetric"),
        (lambda m: None, InputError, "NoneType"),
        (lambda m: np.zeros((10, m)), InputError, "10 draws"),
    ],
)
def test_a_broken_method_gets_a_message(answer, error, words):
    with pytest.raises(error, match=words):
        calibrate(lambda X, y, X_test, prior, rng: answer(len(X_test)), link="probit")


def test_ranks_are_the_same_for_any_jobs_and_no_data_repeat():
    one, two = (calibrate("laplace", link="probit", replications=11_000, jobs=jobs) for jobs in (1, 2))
    assert_array_equal(one.ranks["latent"], two.ranks["latent"])
    assert len(np.unique([one.problem.simulate(block)[0][:, 0] for block in range(11)])) == 11_000


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_first_failure_is_reported_whichever_task_finishes_first(order):
    problem = calibrate("exact", noise_variance=0.1, replications=2).problem
    whole = Ranking.empty(problem, 2)
    for start in order:
        part = Ranking.empty(problem, 1)
        part.failed[:] = True
        part.error = f"failure {start}"
        whole.fill(start, part)
    assert whole.error == "failure 0"


def test_the_figure_shows_the_least_uniform_quantities_in_their_order():
    def wrong_at_the_end(X, y, X_test, prior, rng):
        mean, covariance = no_bug(X, y, X_test, prior, rng)
        mean[-1] += 1
        return mean, covariance

    result = calibrate(wrong_at_the_end, noise_variance=0.1, X_test=grid(2, 13), log_likelihood=False, replications=50)
    titles = [axes.get_title("left") + axes.get_title() for axes in result.figure().axes[::3]]
    assert len(titles) == 12
    assert titles[-1].endswith("latent 12, N = 50")

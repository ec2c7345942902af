"""What `GPRegressor()` chooses, on data whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gpbench import GPRegressor, InputError
from gpbench.core.inference.ensemble import Ensemble
from gpbench.kernels import Matern


def line(rng, rows=600):
    """Inputs, a function of them, and standard normal noise. The first 200 rows are for training."""
    x = rng.uniform(0, 6, (rows, 1))
    return x, np.sin(2 * x[:, 0]), rng.standard_normal(rows)


def coverage(model, X, y):
    lower, upper = model.predict_distribution(X).interval(0.95)
    return np.mean((lower <= y) & (y <= upper))


def test_ten_rows_give_honest_intervals_where_the_plain_peak_does_not(rng):
    textbook = GPRegressor(likelihood="gaussian", hyperparameters="evidence")
    shares = []
    for _ in range(30):
        X = rng.standard_normal((110, 3))
        y = X[:, 0] + rng.standard_normal(110)
        shares.append([coverage(model.fit(X[:10], y[:10]), X[10:], y[10:]) for model in (GPRegressor(), textbook)])
    ours, plain = np.mean(shares, axis=0)
    assert ours == pytest.approx(0.95, abs=0.03)
    assert plain < 0.88


def test_a_textbook_gp_s_data_get_the_textbook_model(rng):
    X = rng.uniform(0, 3, (1000, 2))
    kernel = Matern(2.5, 1.0, 1.0)
    y = np.linalg.cholesky(kernel(X) + 0.1 * np.eye(1000)) @ rng.standard_normal(1000)
    ours = GPRegressor().fit(X[:500], y[:500])
    truth = GPRegressor(kernel, 0.1, "zero", optimize=False).fit(X[:500], y[:500])
    assert ours.likelihood_.conjugate
    assert np.mean(ours.log_density(X[500:], y[500:]) - truth.log_density(X[500:], y[500:])) > -0.02


def test_two_inputs_of_many_are_found_on_few_rows(rng):
    X = rng.random((370, 25))
    y = np.sin(5 * X[:, 2]) + X[:, 7] ** 2 + 0.05 * rng.standard_normal(370)
    assert GPRegressor().fit(X[:70], y[:70]).score(X[70:], y[70:]) > 0.97


@pytest.mark.parametrize("likelihood", ["auto", "lognormal", "transformed"])
def test_a_log_normal_target_is_found_and_stays_positive(likelihood, rng):
    x, f, noise = line(rng)
    y = np.exp(2 * f + 0.3 * noise)
    model = GPRegressor(likelihood=likelihood).fit(x[:200], y[:200])
    truth = stats.lognorm(0.3, scale=np.exp(2 * f[200:]))
    assert np.mean(model.log_density(x[200:], y[200:]) - truth.logpdf(y[200:])) > -0.1
    far = model.predict_distribution([[-1e3], [-20], [30], [1e3]])
    lower, upper = far.interval(0.95)
    assert np.isfinite([far.mean(), far.std(), upper]).all()
    assert np.all((lower >= 0) & (far.mean() <= far.ppf(0.9999)) & (upper <= far.mean() + 7 * far.std()))


def test_a_value_just_outside_the_range_is_not_impossible(rng):
    x, f, noise = line(rng, 100)
    for y in (np.exp(2 * f + 0.3 * noise), np.clip(f + 0.3 * noise, 0, 1), rng.poisson(np.exp(f))):
        assert np.isfinite(GPRegressor().fit(x, y).log_density(x[:3], [-0.01, 0.5, 1.01 * y.max()])).all()


@pytest.mark.parametrize("likelihood", ["auto", "heteroscedastic"])
def test_noise_that_varies_is_followed(likelihood, rng):
    x, f, noise = line(rng, 300)
    model = GPRegressor(likelihood=likelihood).fit(x, f + 0.05 * np.exp(x[:, 0] / 2) * noise)
    places = np.array([1.0, 3.0, 5.0])
    assert_allclose(model.predict(places[:, None], return_std=True)[1], 0.05 * np.exp(places / 2), rtol=0.3)


def test_heavy_tails_are_found(rng):
    x, f, _ = line(rng, 900)
    y = f + 0.1 * rng.standard_t(2.5, 900)
    model = GPRegressor().fit(x[:400], y[:400])
    assert np.mean(model.log_density(x[400:], y[400:]) - stats.t.logpdf(y[400:], 2.5, f[400:], 0.1)) > -0.08


@pytest.mark.parametrize("likelihood", ["auto", "censored"])
def test_values_that_pile_up_are_a_floor_and_a_ceiling(likelihood, rng):
    x, f, noise = line(rng)
    y = np.clip(f + 0.3 * noise, -0.5, 0.8)
    distribution = GPRegressor(likelihood=likelihood).fit(x[:200], y[:200]).predict_distribution(x[200:])
    lower, upper = distribution.interval(0.99)
    assert (lower.min(), upper.max()) == (-0.5, 0.8)
    assert np.abs(distribution.pdf(-0.5) - stats.norm.cdf(-0.5, f[200:], 0.3)).mean() < 0.04


@pytest.mark.parametrize(("rows", "slip"), [(20, 40.0), (80, 40.0), (80, -1e6), (80, 2.0), (6500, 1e3)])
def test_one_wild_target_is_named_and_changes_little(rows, slip, rng):
    x, f, noise = line(rng, rows)
    y = f + 0.1 * noise
    grid = np.linspace(0.5, 5.5, 50)[:, None]
    clean = GPRegressor().fit(x[1:], y[1:]).predict(grid, return_std=True)
    y[0] += slip
    model = GPRegressor().fit(x, y)
    mean, sd = model.predict(grid, return_std=True)
    assert 0 in model.outliers_
    assert np.abs((mean - clean[0]) / clean[1]).max() < 1
    assert np.median(sd / clean[1]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(("method", "spread"), [("auto", 0.004), ("auto", 0.0), ("vfe", 0.0)])
def test_copies_give_the_fit_to_their_averages(method, spread, rng):
    x, f, noise = line(rng, 50)
    readings = (f + 0.3 * noise)[:, None] + spread * rng.standard_normal((50, 3))
    model = GPRegressor(method=method)
    expected = model.fit(x, readings.mean(axis=1)).predict(x, return_std=True)
    assert_allclose(model.fit(np.repeat(x, 3, axis=0), readings.ravel()).predict(x, return_std=True), expected, 1e-3)
    assert model.noise_variance_ == pytest.approx(0.09, rel=0.5)


def test_real_repeats_are_not_taken_for_copies(rng):
    x = np.repeat(np.arange(8.0), 10)[:, None]
    model = GPRegressor().fit(x, 3 * x[:, 0] + 0.1 * rng.standard_normal(80))
    assert model.noise_variance_ == pytest.approx(0.01, rel=0.4)
    assert len(model.leave_one_out()[0]) == 80


def test_forrester_s_function_is_nearly_interpolated():
    x = np.linspace(0, 1, 12)
    y = (6 * x - 2) ** 2 * np.sin(12 * x - 4)
    assert_allclose(GPRegressor().fit(x[:, None], y).predict(x[:, None]), y, atol=0.005 * np.ptp(y))


def test_a_skewed_target_s_units_do_not_matter(rng):
    x, f, noise = line(rng, 100)
    y = np.exp(f + 0.1 * x[:, 0] * noise)
    expected = GPRegressor().fit(x, y).predict_summary(x)
    assert_allclose(np.divide(GPRegressor().fit(1e-6 * x, 1e6 * y).predict_summary(1e-6 * x), 1e6), expected, 1e-3)


def test_what_is_pinned_is_obeyed(rng):
    x, f, noise = line(rng, 60)
    y = np.exp(2 * f + 0.3 * noise)
    for pinned in ({"optimize": False}, {"noise_variance": 0.5}, {"likelihood": "gaussian"}):
        assert GPRegressor(**pinned).fit(x, y).likelihood_.conjugate
    given_variance = GPRegressor("matern32(variance=4)").fit(x, y).likelihood_
    assert given_variance.conjugate or given_variance.warp.bend == 0
    assert not isinstance(GPRegressor(hyperparameters="evidence").fit(x, y).posterior_, Ensemble)
    with pytest.raises(InputError, match="positive"):
        GPRegressor(likelihood="lognormal").fit(x, f)


def test_the_evidence_includes_the_jacobian(rng):
    x, f, noise = line(rng, 60)
    y = np.exp(f + 0.3 * noise)
    settings = {"kernel": "matern32", "hyperparameters": "evidence"}
    on_logs = GPRegressor(likelihood="gaussian", **settings).fit(x, np.log(y))
    ours = GPRegressor(likelihood="lognormal", **settings).fit(x, y)
    assert ours.log_evidence_ == pytest.approx(on_logs.log_evidence_ - np.log(y).sum(), abs=0.05)
    assert_allclose(ours.predict_distribution(x).median(), np.exp(on_logs.predict(x)), rtol=0.01)


def test_a_refit_forgets_the_last_one(rng):
    x, f, noise = line(rng, 40)
    model = GPRegressor().fit(np.repeat(x, 2, axis=0), np.repeat(np.exp(3 * f), 2))
    assert_array_equal(model.fit(x, f + noise).leave_one_out(), GPRegressor().fit(x, f + noise).leave_one_out())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["an exact plane", "all but one are zero", "no input varies"])
def test_tables_with_nothing_in_them_to_shape(kind, rng):
    X = np.ones((60, 2)) if kind == "no input varies" else rng.standard_normal((60, 2))
    y = {"an exact plane": X @ [1.0, 2.0], "all but one are zero": 7.5 * (np.arange(60) == 0)}.get(kind, rng.random(60))
    mean, sd = GPRegressor().fit(X, y).predict(X, return_std=True)
    assert mean.mean() == pytest.approx(y.mean(), abs=0.15)
    assert sd.max() < 1e-3 if kind == "an exact plane" else np.mean(sd**2) > 0.1 * y.var()


def test_precise_replicates_at_a_few_settings_are_not_taken_for_copies(rng):
    x = np.repeat(np.arange(5.0), 12)[:, None]
    y = np.array([3.0, -2, 5, 0, 4]).repeat(12) + 0.02 * rng.standard_normal(60)
    _, sd = GPRegressor().fit(x, y).predict(x[::12], return_std=True)
    assert_allclose(sd, 0.02, rtol=0.4)


@pytest.mark.parametrize("shape", [np.exp, lambda z: np.maximum(z, 0)], ids=["positive", "floor"])
def test_one_negative_mistake_changes_little(shape, rng):
    x = rng.uniform(-3, 3, (1200, 1))
    y = shape(1.5 * np.sin(x[:, 0]) + 0.3 * rng.standard_normal(1200))
    spoilt = np.append(-9.0, y[1:200])
    clean, other = (GPRegressor().fit(x[:200], z).log_density(x[200:], y[200:]).mean() for z in (y[:200], spoilt))
    assert other == pytest.approx(clean, abs=0.1)


def test_a_linear_mean_with_a_coefficient_that_one_row_decides(rng):
    X = np.column_stack([rng.uniform(-3, 3, 80), np.arange(80) == 0])
    y = 2 * X[:, 0] + 0.1 * rng.standard_normal(80)
    assert GPRegressor(mean="linear").fit(X, y).noise_variance_ == pytest.approx(0.01, rel=0.5)


def test_a_floor_s_probability_is_at_most_one_and_the_covariance_is_one(rng):
    x = rng.uniform(-3, 3, (60, 1))
    y = 1e-6 * np.maximum(2 * np.sin(x[:, 0]) + 0.1 * rng.standard_normal(60), 0)
    model = GPRegressor().fit(x, y)
    grid = np.linspace(-6, 6, 50)[:, None]
    assert np.log(0.95) < model.log_density(grid, np.zeros(50)).max() <= 1e-12
    eigenvalues = np.linalg.eigvalsh(model.predict(grid, return_cov=True)[1])
    assert eigenvalues[0] > -1e-6 * eigenvalues[-1]

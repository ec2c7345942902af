"""Evidence, whole fits and prediction beside scikit-learn, GPy and GPyTorch, in float64 on all cores.

Name sections to run only those: python benchmarks/library.py gradients fits sparse prediction defaults

Each measurement has a process of its own, and imports only the library that it measures.
"""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from timing import Timed, alone, best, cells, row, run_sections, spell

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

Task = Literal["regression", "ep", "laplace"]


class Case(NamedTuple):
    """A size of data, and a kernel with one ℓ per input."""

    rows: int
    columns: int
    kernel: Literal["SE", "Matérn", "SE + Matérn"] = "SE"

    @property
    def lengthscales(self) -> list[float]:
        """Long enough that the rows are correlated."""
        return [self.columns**0.5] * self.columns

    @property
    def large(self) -> bool:
        """Whether it is slow enough to be repeated only a little."""
        return self.rows > 1000


def synthetic(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Normal inputs, and a noisy function of two of them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, np.sin(X[:, 0]) + X[:, -1] + 0.3 * rng.standard_normal(rows)


def our_gradient(case: Case) -> float:
    """Seconds for one evidence and gradient, as a search computes them."""
    from gpbench.core.inference.exact import exact
    from gpbench.core.likelihoods import Gaussian
    from gpbench.kernels import Matern, SquaredExponential

    X, y = synthetic(case.rows, case.columns)
    se = SquaredExponential(case.lengthscales, 1.0)
    matern = Matern(2.5, case.lengthscales, 1.0)
    kernel = {"SE": se, "Matérn": matern, "SE + Matérn": se + matern}[case.kernel]
    repeats = 3 if case.large else 30
    return best(lambda: exact(kernel, Gaussian(0.1), X, y).evidence_gradient(overwrite=True), repeats).seconds


def sklearn_gradient(case: Case) -> float:
    """The same in scikit-learn."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

    se = 1.0 * RBF(case.lengthscales)
    matern = 1.0 * Matern(case.lengthscales, nu=2.5)
    kernel = {"SE": se, "Matérn": matern, "SE + Matérn": se + matern}[case.kernel] + WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(*synthetic(case.rows, case.columns))
    return best(lambda: model.log_marginal_likelihood(kernel.theta, eval_gradient=True), 1 if case.large else 4).seconds


def gpy_gradient(case: Case) -> float:
    """The same in GPy."""
    import GPy

    X, y = synthetic(case.rows, case.columns)
    se = GPy.kern.RBF(case.columns, 1.0, case.lengthscales, ARD=True)
    matern = GPy.kern.Matern52(case.columns, 1.0, case.lengthscales, ARD=True)
    kernel = {"SE": se, "Matérn": matern}.get(case.kernel) or se + matern
    model = GPy.models.GPRegression(X, y[:, None], kernel, noise_var=0.1)
    # The small step defeats its cache.
    return best(lambda: model._objective_grads(model.optimizer_array + 1e-6), 1 if case.large else 4).seconds


def gpytorch_gradient(case: Case, inducing: int = 0) -> float:
    """The same in GPyTorch, by Cholesky; or VFE's, given a number of inducing inputs."""
    import gpytorch
    import torch
    from gpytorch import kernels, settings

    class Model(gpytorch.models.ExactGP):
        def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
            return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    X, y = map(torch.tensor, synthetic(case.rows, case.columns))
    likelihood = gpytorch.likelihoods.GaussianLikelihood().initialize(noise=0.1)
    lengthscale = case.lengthscales[0]
    se = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=case.columns).initialize(lengthscale=lengthscale))
    matern = kernels.ScaleKernel(kernels.MaternKernel(ard_num_dims=case.columns).initialize(lengthscale=lengthscale))
    kernel = {"SE": se, "Matérn": matern, "SE + Matérn": se + matern}[case.kernel]
    is_sparse = inducing > 0
    model = Model(X, y, likelihood)
    model.kernel = kernels.InducingPointKernel(kernel, X[:inducing].clone(), likelihood) if is_sparse else kernel
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model.double())
    with settings.fast_computations(False, is_sparse, is_sparse), settings.max_cholesky_size(10**4):
        return best(lambda: objective(model(X), y).backward(), 2 if case.large else 5).seconds


def lapack_floor(rows: int) -> float:
    """Seconds for the factorisation and the inverse, which no exact gradient can do without."""
    from scipy.linalg import lapack

    repeats = 3
    copies = [np.asfortranarray(np.eye(rows) + 0.5) for _ in range(repeats)]

    def invert() -> None:
        factor, _ = lapack.dpotrf(copies.pop(), lower=1, overwrite_a=1)
        lapack.dpotri(factor, lower=1, overwrite_c=1)

    return best(invert, repeats).seconds


def gradients() -> None:
    """One exact evidence and its gradient."""
    peers = {"scikit-learn": sklearn_gradient, "GPy": gpy_gradient, "GPyTorch": gpytorch_gradient}
    with_floor = [Case(800, 8), Case(4000, 8)]
    for case in [*with_floor, Case(800, 8, "Matérn"), Case(800, 8, "SE + Matérn"), Case(800, 100), Case(50, 8)]:
        ours = alone(our_gradient, case).value
        note = f"{ours / alone(lapack_floor, case.rows).value:.2f}× potrf + potri" if case in with_floor else ""
        theirs = {name: alone(gradient, case).value for name, gradient in peers.items()}
        row(f"evidence + gradient, {case.rows:,} × {case.columns}, {case.kernel}", ours, theirs, note)


def thesis_data(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The thesis's training rows: Concrete for regression, and Breast Cancer otherwise."""
    from gpbench.experiments.thesis.sources import BreastCancerSplit, ConcreteSplit

    rows = ConcreteSplit().rows() if task == "regression" else BreastCancerSplit().rows()
    return rows.X, rows.y


def our_fit(task: Task) -> Timed[float]:
    """The log evidence at its peak, and the time to find it."""
    import scipy.optimize  # noqa: F401  (so that its import isn't timed)

    from gpbench.estimators.gp_classifier import GPClassifier
    from gpbench.estimators.gp_regressor import GPRegressor

    X, y = thesis_data(task)
    model = {
        "regression": GPRegressor("se(ard=true)", mean="zero", likelihood="gaussian", hyperparameters="evidence"),
        "ep": GPClassifier("se", method="ep", link="probit", hyperparameters="evidence"),
        "laplace": GPClassifier("se", method="laplace", link="logit", hyperparameters="evidence"),
    }[task]
    return best(lambda: model.fit(X, y).log_evidence_)


def sklearn_fit(task: Task) -> Timed[float]:
    """The same in scikit-learn, which has no EP."""
    from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels

    X, y = thesis_data(task)
    if task == "regression":
        model = GaussianProcessRegressor(1.0 * kernels.RBF(np.ones(X.shape[1])) + kernels.WhiteKernel())
    else:
        model = GaussianProcessClassifier(1.0 * kernels.RBF())
    return best(lambda: model.fit(X, y).log_marginal_likelihood_value_, 1 if task == "regression" else 3)


def gpy_fit(task: Task) -> Timed[float]:
    """The same in GPy, by EP for classes."""
    import GPy

    X, y = thesis_data(task)

    def fit() -> float:
        kernel = GPy.kern.RBF(X.shape[1], ARD=task == "regression")
        if task == "regression":
            model = GPy.models.GPRegression(X, y[:, None], kernel)
        else:
            nested = GPy.inference.latent_function_inference.EP(ep_mode="nested")
            model = GPy.core.GP(X, y[:, None], kernel, GPy.likelihoods.Bernoulli(), inference_method=nested)
        model.optimize()
        return float(np.squeeze(model.log_likelihood()))

    return best(fit, 1)


def fits() -> None:
    """Whole fits to the thesis's data. Each library starts from its own defaults."""
    for work, task, peers in [
        ("whole fit, Concrete, one ℓ per input", "regression", {"GPy": gpy_fit, "scikit-learn": sklearn_fit}),
        ("whole EP fit, Breast Cancer", "ep", {"GPy": gpy_fit}),
        ("whole logit Laplace fit, Breast Cancer", "laplace", {"scikit-learn": sklearn_fit}),
    ]:
        ours = alone(our_fit, task).value
        theirs = {name: alone(fit, task).value for name, fit in peers.items()}
        note = f"log evidence {ours.value:.3f}; peer's {max(fit.value for fit in theirs.values()):.3f}"
        row(work, ours.seconds, {name: fit.seconds for name, fit in theirs.items()}, note)


def our_sparse_gradient(case: Case, count: int) -> float:
    """Seconds for VFE's bound and gradient, with `count` inducing inputs."""
    from gpbench.core.likelihoods import Gaussian
    from gpbench.core.variational.inducing import Inducing
    from gpbench.core.variational.sparse import vfe
    from gpbench.kernels import SquaredExponential

    X, y = synthetic(case.rows, case.columns)
    kernel = SquaredExponential(case.lengthscales, 1.0)

    def gradient() -> np.ndarray:
        inducing = Inducing(kernel, X[:count], np.ones(case.columns))
        return vfe(inducing, Gaussian(0.1), X, y).evidence_gradient(overwrite=True)

    return best(gradient, 2 if case.rows > 100_000 else 5).seconds


def sparse() -> None:
    """VFE's time and memory."""
    ours = alone(our_sparse_gradient, Case(100_000, 8), 256)
    theirs = alone(gpytorch_gradient, Case(100_000, 8), 256)
    memory = f"{ours.megabytes:.0f} MB; peer's {theirs.megabytes:,.0f}"
    row("VFE bound + gradient, 100,000 × 8, M = 256", ours.value, {"GPyTorch": theirs.value}, memory)
    large = alone(our_sparse_gradient, Case(1_000_000, 8), 256)
    note = f"{large.value / ours.value:.1f}× the time at 100,000; {large.megabytes:.0f} MB"
    cells("the same, 1,000,000 rows", spell(large.value), "", "", note)


def predicting(model: "BaseEstimator", rows: int, count: int, with_sd: bool) -> float:
    """Seconds to predict `count` rows from `rows`."""
    model.fit(*synthetic(rows, 8))
    X_test, _ = synthetic(count, 8)
    return best(lambda: model.predict(X_test, return_std=with_sd), 5).seconds


def prediction() -> None:
    """Prediction from the same fixed model."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    from gpbench.estimators.gp_regressor import GPRegressor

    ours = GPRegressor("se(3, 1)", 0.1, optimize=False, likelihood="gaussian", hyperparameters="evidence")
    theirs = GaussianProcessRegressor(kernels.RBF(3.0), alpha=0.1, optimizer=None)
    for rows, count, with_sd in [(800, 20_000, False), (800, 20_000, True), (50, 50, True)]:
        work = f"predict {count:,} rows from {rows}" + (", with sd" if with_sd else "")
        our_seconds = alone(predicting, ours, rows, count, with_sd).value
        row(work, our_seconds, {"scikit-learn": alone(predicting, theirs, rows, count, with_sd).value})


def fit_and_predict(model: "BaseEstimator", rows: int, classes: int) -> str:
    """The time to fit, and to predict 10,000 rows with their uncertainty. No classes means regression."""
    X, y = synthetic(rows + 10_000, 6)
    y += np.abs(X[:, 1] * X[:, 2])
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    fitted = best(lambda: model.fit(X[:rows], y[:rows]), 2 if rows <= 100 else 1)
    predicted = best(lambda: model.predict_proba(X[rows:]) if classes else model.predict(X[rows:], return_std=True), 1)
    return f"{spell(fitted.seconds)} + {spell(predicted.seconds)}"


def defaults() -> None:
    """Every estimator as it comes, on 100, 1,000 and 10,000 rows; and scikit-learn's GPs with one ℓ per input."""
    from sklearn import gaussian_process as peer
    from sklearn.linear_model import Ridge

    import gpbench

    def measure(model: "BaseEstimator", classes: int = 0, sizes: tuple[int, ...] = (100, 1000, 10_000)) -> None:
        name = type(model).__name__ + (f", {classes} classes" if classes else "")
        cells(name, *(alone(fit_and_predict, model, rows, classes).value for rows in sizes))

    kernel = 1.0 * peer.kernels.RBF(np.ones(6))
    measure(gpbench.GPRegressor())
    measure(peer.GaussianProcessRegressor(kernel + peer.kernels.WhiteKernel(), normalize_y=True), sizes=(100, 1000))
    for classes in (2, 3):
        measure(gpbench.GPClassifier(), classes)
        measure(peer.GaussianProcessClassifier(kernel), classes, sizes=(100, 1000))
    measure(gpbench.DecoupledGPRegressor())
    measure(gpbench.DeepGPRegressor())
    measure(gpbench.ImplicitProcessRegressor())
    measure(gpbench.FixedMeanRegressor(Ridge()))
    measure(gpbench.BayesianLinearRegression())
    measure(gpbench.BayesianLogisticRegression(), classes=2)


if __name__ == "__main__":
    run_sections(gradients, fits, sparse, prediction, defaults)

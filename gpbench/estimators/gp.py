"""The GP regressor and classifier."""

import re
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpbench.core.fitting.tuning import Tuned, tune
from gpbench.core.inference.bases import Basis, Polynomial
from gpbench.core.inference.ep import ep
from gpbench.core.inference.exact import exact, exact_with_basis
from gpbench.core.inference.laplace import laplace
from gpbench.core.inference.linear import least_squares
from gpbench.core.inference.softmax import softmax_laplace
from gpbench.core.kernels import Constant, Kernel, Matern
from gpbench.core.likelihoods import LINKS, Gaussian, Likelihood, Softmax
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Setting, column_spread, column_units
from gpbench.core.variational.inducing import Inducing, choose_inducing, movable
from gpbench.core.variational.sparse import fitc, vfe
from gpbench.core.variational.svgp import sparse_posterior, train
from gpbench.errors import InputError
from gpbench.estimators.base import Classifier, Estimator, Regressor, generator

# `method="auto"` conditions on all rows, but tunes on at most this many, since hyperparameters need far fewer.
MOST_EXACT_ROWS, MOST_EP_ROWS = 8000, 3000
TUNING_ROWS = {"exact": 2000, "ep": 1000, "vfe": 20_000}
PILOT_ROWS = 800  # for the exact fit from which a sparse one starts
PLENTY = 20  # times the fewest rows for one ℓ per input, from where a shared ℓ isn't worth trying
SPARSE_TOLERANCE = 5e-5  # nats a row; inducing inputs creep long after predictions have settled


def default_kernels(X: Array, rows_per_lengthscale: int) -> list[Kernel]:
    """Matérn 3/2 with one ℓ in standard deviations, and with one ℓ per input: those that the rows leave in doubt."""
    varying, shared, separate = np.count_nonzero(column_spread(X)), Matern(1.5, units="sd"), Matern(1.5, ard=True)
    if varying < 2 or len(X) < rows_per_lengthscale * varying:
        return [shared]
    return [shared, separate] if len(X) < PLENTY * rows_per_lengthscale * varying else [separate]


def merit(posterior: Any, rows: int) -> float:
    """The log evidence, less half the log of the rows for each hyperparameter that was tuned to it (BIC)."""
    return posterior.log_evidence - len(getattr(posterior, "inducing", posterior).kernel.theta) * np.log(rows) / 2


class KernelModel(Estimator):
    method_: str
    optimize: bool
    n_restarts: int
    n_inducing: int
    random_state: Any

    @property
    def kernel_(self) -> Kernel:
        return getattr(self.posterior_, "inducing", self.posterior_).kernel

    @property
    def inducing_inputs_(self) -> Array:
        return self.posterior_.inducing.Z

    def _tune(
        self,
        infer: Any,
        kernel: Any,
        likelihood: Likelihood,
        X: Array,
        y: Array,
        variance: float,
        most: int | None,
        **options: Any,
    ) -> Tuned:
        """The hyperparameters, from at most `most` rows."""
        if not self.optimize:
            return Tuned(kernel.initialised(X, variance), likelihood.initialised(variance))
        rng = generator(self.random_state)
        rows: Any = slice(None) if most is None or len(X) <= most else some_rows(y, most, rng)
        options = {"restarts": self.n_restarts} | options
        X, y = X[rows], y[rows]
        tuned = tune(infer, kernel, likelihood.at(rows), X, y, variance, seed=rng, **options)
        if (once := _rows_if_copies_mislead(tuned, X, y)) is not None:
            tuned = tune(infer, kernel, likelihood, X[once], y[once], variance, seed=rng, **options)
        return tuned._replace(likelihood=likelihood) if np.ndim(getattr(likelihood, "noise_variance", 0)) else tuned

    def _condition(
        self,
        infer: Any,
        kernels: list[Kernel],
        likelihood: Likelihood,
        X: Array,
        y: Array,
        *tuning: Any,
        **options: Any,
    ) -> None:
        """Tune each kernel and keep the best."""
        fits = []
        for kernel in kernels:
            tuned = self._tune(infer, kernel, likelihood, X, y, *tuning, **options)
            fits.append((infer(tuned.kernel, tuned.likelihood, X, y), tuned.likelihood, tuned.convergence))
        self._keep(*max(fits, key=lambda fit: merit(fit[0], len(y))))

    def _train(
        self, kernels: list[Kernel], likelihood: Likelihood, X: Array, y: Array, outputs: int, variance: float
    ) -> None:
        """Train SVGP with each kernel and keep the best."""
        fits = []
        with self._schedule(**{} if self.optimize else {"max_steps": 0}) as schedule:
            for kernel in kernels:
                start = movable(kernel, X, self.n_inducing, rng := generator(self.random_state))
                found = train(start, likelihood, X, y, schedule, rng, variance=variance)
                fits.append((sparse_posterior(found), found.likelihood))
        self._keep(*max(fits, key=lambda fit: merit(fit[0], len(y))))

    def summary(self) -> str:
        """The fitted model in words and numbers, in the data's units."""
        check_is_fitted(self, "posterior_")
        names = np.array(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))
        quantity = "log evidence" if self.method_ in ("exact", "ep", "laplace", "fitc") else "evidence bound"
        lines = [
            f"{type(self).__name__} by {self.method_}: {quantity} {self.log_evidence_:.3f}",
            "kernel: " + re.sub(r"\[[^\]]{40,}\]", "[…]", str(self.kernel_)),  # long lists follow, by column
        ]
        for leaf in self.kernel_.leaves():
            units: Any = getattr(leaf, "units", None)
            scales: Any = getattr(leaf, "lengthscale", 0) * (1 if units is None else units)
            if np.ndim(scales):
                lines.append(f"{type(leaf).__name__} length-scales:")
                lines += [f"  {name}: {scale:.4g}" for name, scale in zip(names[leaf.columns or slice(None)], scales)]
        if isinstance(self, Regressor):
            lines.append(f"noise sd: {np.sqrt(np.mean(self.noise_variance_)):.4g}")
        if jitter := getattr(self.posterior_, "jitter", 0):
            lines.append(f"jitter added to the diagonal: {jitter:.2g}")
        return "\n".join(lines)


def _rows_if_copies_mislead(tuned: Tuned, X: Array, y: Array) -> Array | None:
    """Each distinct row once, if the noise has collapsed: a copied row looks like a repeat that had none."""
    if not (len(tuned.likelihood.theta) and isinstance(tuned.kernel, Kernel)):
        return None
    once = np.sort(np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1])
    if len(once) == len(y):
        return None
    unseen_variance = exact(tuned.kernel, tuned.likelihood, X[once], y[once]).leave_one_out()[1]
    return once if np.median(unseen_variance) > 3 * tuned.likelihood.noise_variance else None


def some_rows(y: Array, count: int, rng: np.random.Generator) -> Array:
    """A random subset, to which a few rows of every class are added."""
    order = rng.permutation(len(y))
    extra = [order[y[order] == label][:5] for label in np.unique(y)] if y.dtype.kind == "i" else []
    return np.unique(np.concatenate([order[:count], *extra]))


class GPRegressor(Regressor, KernelModel):
    """GP regression: exact, or sparse by "vfe", "fitc" or "svgp". See docs/library.md."""

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        noise_variance: Setting = None,
        mean: str | Basis = "constant",
        method: str = "auto",
        n_inducing: int = 256,
        optimize: bool = True,
        n_restarts: int = 0,
        random_state: Any = 0,
        batch_size: int = 512,
        max_steps: int = 20_000,
        verbose: bool = True,
    ) -> None:
        self.kernel = kernel
        self.noise_variance = noise_variance
        self.mean = mean
        self.method = method
        self.n_inducing = n_inducing
        self.optimize = optimize
        self.n_restarts = n_restarts
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose

    def fit(self, X: Any, y: Any, noise_variance: Any = None) -> Self:
        """`noise_variance` gives each row's known noise. Cross-validation splits it along with the rows."""
        method = self._choice("method", ["auto", "exact", "vfe", "fitc", "svgp"])
        mean = self.mean if isinstance(self.mean, Basis) else self._choice("mean", ["constant", "zero", "linear"])
        basis = Polynomial(1) if mean == "linear" else mean if isinstance(mean, Basis) else None
        X, y, variance = self._regression_data(X, y, centre=mean != "zero" and not (basis and basis.prior_variance))
        kernels = default_kernels(X, 10) if self.kernel is None else [self._resolved(self.kernel)]
        likelihood = Gaussian(self.noise_variance if noise_variance is None else noise_variance)
        if np.shape(likelihood.noise_variance) not in [(), y.shape][: 1 if method == "svgp" else 2]:
            raise InputError('Give one noise_variance, or one for each row with any method but "svgp".')
        self.method_ = method if method != "auto" else "exact" if len(X) <= MOST_EXACT_ROWS or basis else "vfe"
        if basis and self.method_ != "exact":
            raise InputError('A mean with a basis needs method="exact". Add a Linear kernel in its place.')
        if basis and not basis.prior_variance:  # the kernel and the noise are sized by what the trend leaves
            variance = max(least_squares(basis.initialised(X)(X), y).noise_variance, 1e-12 * variance)
        most = TUNING_ROWS[self.method_] if method == "auto" else None
        if self.method_ == "exact":
            infer: Any = partial(exact_with_basis, basis.initialised(X)) if basis else exact
            self._condition(infer, kernels, likelihood, X, y, variance, most)
        elif self.method_ == "svgp":
            kernel, likelihood, _ = self._tune(exact, kernels[-1], likelihood, X, y, variance, PILOT_ROWS)
            self._train([kernel], likelihood, X, y, 1, variance)
        else:
            self._collapse(kernels[-1], likelihood, X, y, variance, most)
        return self

    def _collapse(
        self, kernel: Kernel, likelihood: Gaussian, X: Array, y: Array, variance: float, most: int | None
    ) -> None:
        infer, fits = vfe if self.method_ == "vfe" else fitc, []
        for restarts in sorted({0, self.n_restarts}):  # the pilot's best start needn't be the sparse model's
            start, noise, _ = self._tune(
                exact, kernel, likelihood, X, y, variance, PILOT_ROWS, restarts=restarts, tolerance=1e-5
            )
            Z = choose_inducing(start, X, self.n_inducing, generator(self.random_state))
            inducing = Inducing(start, Z, None if Z is X else column_units(X))
            tolerance = SPARSE_TOLERANCE if len(X) > PILOT_ROWS else 1e-9
            tuned = self._tune(infer, inducing, noise, X, y, variance, most, restarts=0, tolerance=tolerance)
            fits.append((infer(tuned.kernel, tuned.likelihood, X, y).compact(), tuned.likelihood, tuned.convergence))
        self._keep(*max(fits, key=lambda fit: fit[0].log_evidence))

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each training target's mean and observed sd given the other rows, at the fitted hyperparameters."""
        check_is_fitted(self, "posterior_")
        if self.method_ != "exact":
            raise InputError('Leave-one-out needs method="exact". For a sparse model, use cross-validation.')
        mean, variance = self.posterior_.leave_one_out()
        return self.y_offset_ + mean, np.sqrt(variance)


class GPClassifier(Classifier, KernelModel):
    """GP classification by "ep", "laplace" or "svgp". Three or more classes share a joint softmax."""

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        method: str = "auto",
        link: str = "probit",
        optimize: bool = True,
        n_inducing: int = 128,
        n_restarts: int = 0,
        random_state: Any = 0,
        batch_size: int = 256,
        max_steps: int = 20_000,
        verbose: bool = True,
    ) -> None:
        self.kernel = kernel
        self.method = method
        self.link = link
        self.optimize = optimize
        self.n_inducing = n_inducing
        self.n_restarts = n_restarts
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        method, link = self._choice("method", ["auto", "ep", "laplace", "svgp"]), LINKS[self._choice("link", LINKS)]
        X, y = self._classification_data(X, y)
        binary = len(self.classes_) == 2
        if method == "ep" and not binary:
            raise InputError('EP is for two classes. Use method="laplace" or "svgp", which have the joint softmax.')
        # The constant lets the model return to the base rate far from the data.
        defaults: list[Kernel] = [kernel + Constant() for kernel in default_kernels(X, 25)]
        kernels = defaults if self.kernel is None else [self._resolved(self.kernel)]
        likelihood = link if binary else Softmax(len(self.classes_))
        self.method_ = method if method != "auto" else "ep" if binary and len(X) <= MOST_EP_ROWS else "svgp"
        if self.method_ == "svgp":
            variance = 4.0 if self.optimize else 1.0
            starts = [kernel.initialised(X, variance) for kernel in kernels]
            self._train(starts, likelihood, X, y, 1 if binary else len(self.classes_), variance)
            return self
        infer: Any = ep if self.method_ == "ep" else laplace if binary else softmax_laplace
        most = TUNING_ROWS["ep"] if method == "auto" else None
        self._condition(infer, kernels, likelihood, X, y, 1.0, most, tolerance=1e-7)
        return self

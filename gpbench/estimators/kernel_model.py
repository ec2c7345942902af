"""What models with a kernel show of themselves."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpbench.core.fitting.methods import METHODS
from gpbench.core.inference.classes import SeparatePosterior, SharedPosterior
from gpbench.core.inference.ensemble import most_probable
from gpbench.core.inference.exact import ExactPosterior
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.posterior import DualPosterior, GaussianPosterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.variational.layer import MultiOutputPosterior
from gpbench.core.variational.sparse import SparsePosterior
from gpbench.estimators.base import Estimator
from gpbench.estimators.regressor import Regressor
from gpbench.estimators.summary import choices, hyperparameters

SURVEYED_ROWS = 1000


class KernelModel(Estimator):
    """An estimator whose prior is a GP with one kernel."""

    method_: str
    outliers_: Array = np.empty(0, int)
    row_groups_: Array | None = None  # each training row's place among the distinct ones, if copies were merged

    @property
    def kernel_(self) -> Kernel:
        """The kernel with its most probable hyperparameters. Under a transform, its variance is on that scale."""
        posterior = most_probable(self.posterior_)
        if isinstance(posterior, MultiOutputPosterior):
            return posterior.inducing.kernel
        if isinstance(posterior, SharedPosterior | SeparatePosterior):
            return posterior.kernel
        assert isinstance(posterior, GaussianPosterior | SoftmaxPosterior) and posterior.kernel is not None
        return posterior.kernel

    @property
    def inducing_inputs_(self) -> Array:
        """A sparse model's inducing inputs, (n_inducing, columns)."""
        if not isinstance(self.posterior_, SparsePosterior | MultiOutputPosterior):
            raise AttributeError(f"A model fitted by {self.method_!r} has no inducing inputs.")
        return self.posterior_.inducing.Z

    def summary(self, row_names: Sequence[object] | None = None) -> str:
        """What the fit chose, in words and in the data's units.

        It gives the target's scale, limits and tails, where the noise is larger, each input's share of the function's
        variation, any season, the rows that were merged or left out, and the hyperparameters. Their intervals come from
        the draws that predictions mix, or else from the curvature at the peak. A sparse model has none.

        Parameters
        ----------
        row_names
            What to call each training row, such as a DataFrame's index. By default they count from 0.

        Examples
        --------
        >>> from gpbench import GPRegressor
        >>> text = GPRegressor().fit([[0], [1], [2], [3]], [0.1, 0.9, 1.1, 0.2]).summary()
        """
        check_is_fitted(self, "posterior_")
        is_bound = self.method_ not in METHODS or METHODS[self.method_].is_bound
        quantity = "evidence bound" if is_bound else "log evidence"
        posterior = most_probable(self.posterior_)
        if isinstance(posterior, SharedPosterior):
            quantity = "held-out log probability"
        X = self._surveyed_inputs()
        variance = hyperparameters.modelled_variance(posterior, self.likelihood_, self.kernel_, X)
        lines = [
            f"{type(self).__name__} by {self.method_}: {quantity} {self.log_evidence_:.3f}",
            *choices.target_lines(self.likelihood_),
            *self._noise_lines(X),
            *choices.input_lines(posterior, X, self.encoding_, variance),
            *choices.season_lines(self.kernel_, self.encoding_),
            *self._row_lines(row_names),
            *self._kernel_lines(X, variance),
        ]
        return "\n".join(lines)

    def _surveyed_inputs(self) -> Array:
        """Some training rows in a random order, or for a sparse model its inducing inputs."""
        posterior = most_probable(self.posterior_)
        if isinstance(
            posterior, DualPosterior | NeighbourPosterior | SoftmaxPosterior | SharedPosterior | SeparatePosterior
        ):
            X = posterior.X
        else:
            X = self.inducing_inputs_
        return X[np.random.default_rng(0).permutation(len(X))[:SURVEYED_ROWS]]

    def _noise_lines(self, X: Array) -> Iterator[str]:
        if not isinstance(self, Regressor):
            return
        if isinstance(self.likelihood_, Gaussian) and self.likelihood_.known is not None:
            yield f"noise sd beyond the known errors: {np.sqrt(self.likelihood_.noise_variance):.4g}"
        else:
            yield choices.noise_line(self.likelihood_, most_probable(self.posterior_), X, self.encoding_)
        yield f"noise sd in an average row: {np.sqrt(self.noise_variance_):.4g}"

    def _row_lines(self, row_names: Sequence[object] | None) -> Iterator[str]:
        if self.row_groups_ is not None:
            distinct = self.row_groups_.max() + 1
            yield f"copies: {len(self.row_groups_):,} rows were merged into {distinct:,}, as repeats all but agree"
        if len(self.outliers_):
            names = self.outliers_ if row_names is None else np.asarray(row_names)[self.outliers_]
            counting = " (counting from 0)" if row_names is None else ""
            yield f"rows left out as outliers{counting}: {choices.some_of(names.tolist())}"

    def _kernel_lines(self, X: Array, variance: float) -> Iterator[str]:
        yield "kernel: " + re.sub(r"\[[^\[\]()]{40,}\]", "[…]", str(self.kernel_))  # long lists follow, by column
        names = self.encoding_.names
        if not self.encoding_.is_identity:
            yield "columns: " + ", ".join(f"{position} {name!r}" for position, name in enumerate(names))
        settings = self.get_params(deep=False)
        if settings.get("optimize", True):
            priors = settings.get("hyperparameters") == "auto"
            ranges = hyperparameters.intervals(self.posterior_, self.likelihood_, priors)
            bounds = hyperparameters.search_bounds(self.kernel_, self.likelihood_, X, variance)
            yield from hyperparameters.table(self.kernel_, self.likelihood_, names, ranges, bounds)
        if isinstance(self.posterior_, ExactPosterior) and self.posterior_.jitter:
            yield f"jitter added to the diagonal: {self.posterior_.jitter:.2g}"

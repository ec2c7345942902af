"""What models with a kernel show of themselves."""

import re

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gpbench.core.fitting.methods import METHODS
from gpbench.core.inference.ensemble import most_probable
from gpbench.core.inference.exact import ExactPosterior
from gpbench.core.inference.posterior import GaussianPosterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.kernels import Kernel, Stationary
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.variational.layer import MultiOutputPosterior
from gpbench.core.variational.sparse import SparsePosterior
from gpbench.estimators.base import Estimator
from gpbench.estimators.regressor import Regressor


class KernelModel(Estimator):
    """An estimator whose prior is a GP with one kernel."""

    method_: str

    @property
    def kernel_(self) -> Kernel:
        """The kernel with its most probable hyperparameters. Under a transform, its variance is on that scale."""
        posterior = most_probable(self.posterior_)
        if isinstance(posterior, MultiOutputPosterior):
            return posterior.inducing.kernel
        assert isinstance(posterior, GaussianPosterior | SoftmaxPosterior) and posterior.kernel is not None
        return posterior.kernel

    @property
    def inducing_inputs_(self) -> Array:
        """A sparse model's inducing inputs, (n_inducing, columns)."""
        if not isinstance(self.posterior_, SparsePosterior | MultiOutputPosterior):
            raise AttributeError(f"A model fitted by {self.method_!r} has no inducing inputs.")
        return self.posterior_.inducing.Z

    def summary(self) -> str:
        """The fitted model in words and numbers, in the data's units."""
        check_is_fitted(self, "posterior_")
        is_bound = self.method_ not in METHODS or METHODS[self.method_].is_bound
        quantity = "evidence bound" if is_bound else "log evidence"
        kernel = re.sub(r"\[[^\]]{40,}\]", "[…]", str(self.kernel_))  # long lists follow, by column
        lines = [f"{type(self).__name__} by {self.method_}: {quantity} {self.log_evidence_:.3f}", f"kernel: {kernel}"]
        if not self.encoding_.is_identity:
            lines.append("columns: " + ", ".join(f"{i} {name!r}" for i, name in enumerate(self.encoding_.names)))
        lines += self._lengthscale_lines()
        if not self.likelihood_.conjugate:
            lines.append(f"likelihood: {self.likelihood_}")
        if isinstance(self, Regressor):
            lines.append(f"noise sd: {np.sqrt(self.noise_variance_):.4g}")
        if isinstance(self.likelihood_, Gaussian) and self.likelihood_.known is not None:
            lines.append(f"noise sd beyond the known errors: {np.sqrt(self.likelihood_.noise_variance):.4g}")
        if isinstance(self.posterior_, ExactPosterior) and self.posterior_.jitter:
            lines.append(f"jitter added to the diagonal: {self.posterior_.jitter:.2g}")
        return "\n".join(lines)

    def _lengthscale_lines(self) -> list[str]:
        names = np.array(self.encoding_.names)
        lines = []
        for leaf in self.kernel_.leaves():
            if not isinstance(leaf, Stationary):
                continue
            has_units = isinstance(leaf.units, np.ndarray | float)
            scales = np.asarray(leaf.lengthscale) * (leaf.units if has_units else 1.0)
            if scales.ndim:
                lines.append(f"{type(leaf).__name__} length-scales:")
                lines += [f"  {name}: {scale:.4g}" for name, scale in zip(names[leaf.positions(len(names))], scales)]
        return lines

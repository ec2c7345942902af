"""GPBoost's Vecchia approximation and MuyGPyS, each as a function from a split to predictions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import stats

from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.numerics.linalg import Array

if TYPE_CHECKING:
    from MuyGPyS.gp import MuyGPS

NOISE_SHARE = 1e-3  # of the variance, for MuyGPyS. Both of its tables are almost free of noise
SCALE_VALUES = 10_000  # targets from which it estimates the variance


class Split(NamedTuple):
    """Training rows and test rows."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array


def _design(X: Array, trend: bool) -> Array:
    ones = np.ones((len(X), 1))
    return np.hstack([ones, X]) if trend else ones


@dataclass(frozen=True)
class GPBoost:
    """Its Vecchia approximation with a Matérn kernel, whose ν it is told."""

    nu: float
    ard: bool
    trend: bool
    neighbours: int
    prediction_neighbours: int
    tolerance: float

    def __call__(self, split: Split) -> Distribution:
        """Fit and predict."""
        import gpboost

        model = gpboost.GPModel(
            gp_coords=split.X,
            cov_function="matern_ard" if self.ard else "matern",
            cov_fct_shape=self.nu,
            gp_approx="vecchia",
            num_neighbors=self.neighbours,
        )
        model.fit(split.y, _design(split.X, self.trend), params={"delta_rel_conv": self.tolerance})
        model.set_prediction_data(num_neighbors_pred=self.prediction_neighbours)
        design = _design(split.X_test, self.trend)
        predicted = model.predict(gp_coords_pred=split.X_test, X_pred=design, predict_var=True)
        return stats.norm(predicted["mu"], np.sqrt(predicted["var"]))


@dataclass(frozen=True)
class MuyGPs:
    """MuyGPyS with a Matérn kernel, whose ν it is told. It has no mean, so least squares takes one out first."""

    nu: float
    ard: bool
    trend: bool
    neighbours: int
    prediction_neighbours: int
    batch: int

    def __call__(self, split: Split) -> Distribution:
        """Fit and predict. With a length-scale for each input, predictions use the neighbours in those units."""
        from MuyGPyS.neighbors import NN_Wrapper

        slopes = np.linalg.lstsq(_design(split.X, self.trend), split.y)[0]
        y = split.y - _design(split.X, self.trend) @ slopes
        lengthscales = self._tune(split.X, y)
        X = split.X / lengthscales
        X_test = split.X_test / lengthscales
        model = self._unit_model()
        lookup = NN_Wrapper(X, self.prediction_neighbours, algorithm="kd_tree")
        batch = self._batch(len(y))[: SCALE_VALUES // self.prediction_neighbours]
        _, pairwise, _, targets = model.make_train_tensors(batch, lookup.get_batch_nns(batch)[0], X, y)
        model = model.optimize_scale(pairwise, targets)
        mean = _design(split.X_test, self.trend) @ slopes
        variance = np.empty(len(mean))
        nearest, _ = lookup.get_nns(X_test)
        for rows in np.array_split(np.arange(len(mean)), len(mean) * self.prediction_neighbours**2 // 500_000 + 1):
            crosswise, pairwise, targets = model.make_predict_tensors(rows, nearest[rows], X_test, X, y)
            K = model.kernel(pairwise)
            cross = model.kernel(crosswise)
            mean[rows] += model.posterior_mean(K, cross, targets)
            variance[rows] = model.posterior_variance(K, cross) + NOISE_SHARE * model.scale()
        return stats.norm(mean, np.sqrt(variance))

    def _batch(self, rows: int) -> Array:
        return np.random.default_rng(0).choice(rows, min(self.batch, rows), replace=False)

    def _unit_model(self) -> "MuyGPS":
        from MuyGPyS.gp import MuyGPS
        from MuyGPyS.gp.deformation import Isotropy, l2
        from MuyGPyS.gp.hyperparameter import AnalyticScale, Parameter
        from MuyGPyS.gp.kernels import Matern
        from MuyGPyS.gp.noise import HomoscedasticNoise

        kernel = Matern(Parameter(self.nu), Isotropy(l2, Parameter(1.0)))
        return MuyGPS(kernel, HomoscedasticNoise(NOISE_SHARE), AnalyticScale())

    def _tune(self, X: Array, y: Array) -> Array:
        """The length-scales, by its leave-one-out likelihood on a batch."""
        from MuyGPyS.gp import MuyGPS
        from MuyGPyS.gp.deformation import Anisotropy, Isotropy, l2
        from MuyGPyS.gp.hyperparameter import AnalyticScale, Parameter, VectorParameter
        from MuyGPyS.gp.kernels import Matern
        from MuyGPyS.gp.noise import HomoscedasticNoise
        from MuyGPyS.neighbors import NN_Wrapper
        from MuyGPyS.optimize import L_BFGS_B_optimize

        def lengthscale() -> Parameter:
            return Parameter(2.0 if self.ard else 0.2, (0.01, 100.0))

        if self.ard:
            deformation = Anisotropy(l2, VectorParameter(*(lengthscale() for _ in X.T)))
        else:
            deformation = Isotropy(l2, lengthscale())
        model = MuyGPS(Matern(Parameter(self.nu), deformation), HomoscedasticNoise(NOISE_SHARE), AnalyticScale())
        batch = self._batch(len(y))
        nearest, _ = NN_Wrapper(X, self.neighbours, algorithm="kd_tree").get_batch_nns(batch)
        crosswise, pairwise, own, targets = model.make_train_tensors(batch, nearest, X, y)
        tuned = L_BFGS_B_optimize(model, own, targets, crosswise, pairwise, options={"ftol": 1e-4})
        return np.array(tuned.kernel.get_opt_params()[1])

"""Two likelihoods for three or more classes whose latent functions are independent under the posterior."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import special

from gpbench.core.likelihoods.base import Expansion, Likelihood
from gpbench.core.likelihoods.bernoulli import Probit
from gpbench.core.numerics.linalg import LOG_2PI, Array, blocks
from gpbench.errors import InputError

NODES, NODE_WEIGHTS = special.roots_hermitenorm(16)
NEWTON_STEPS = 4
KNEE = 0.03  # the share below which a regression's output is no longer taken at its word


class Multinomial(Likelihood):
    """Labels count from 0, and latent values have one entry for each class on their last axis.

    Parameters
    ----------
    counts
        The training rows of each class.
    """

    labels = True
    discrete = True

    def __init__(self, counts: Sequence[int] = (1, 1, 1)) -> None:
        super().__init__()
        self.counts = [int(count) for count in counts]
        if len(self.counts) < 2 or min(self.counts) < 1:
            raise InputError(f"counts needs a positive number for each of several classes, not {counts!r}.")
        self.classes = len(self.counts)
        self.rates = np.array(self.counts) / sum(self.counts)

    @property
    def latent_shape(self) -> tuple[int, ...]:
        """One latent value for each class."""
        return (self.classes,)

    @abstractmethod
    def log_probabilities(self, mean: Array, variance: Array) -> Array:
        """Each class's predictive log probability (n, C), from the latent means and variances (n, C)."""

    def probabilities(self, mean: Array, variance: Array) -> Array:
        """Each class's predictive probability (n, C)."""
        return np.exp(self.log_probabilities(mean, variance))

    def _from_scores(self, scores: Array) -> Array:
        """Log probabilities, from scores that are zero at the base rates.

        No calibration on n rows can vouch for less than one miss in n + 1, so that share stays at the base rates.
        """
        rows = sum(self.counts)
        log_rates = np.log(self.rates)
        trusted = special.log_softmax(log_rates + scores, axis=-1)
        return np.logaddexp(np.log(rows) + trusted, log_rates) - np.log(rows + 1)


class MultinomialProbit(Multinomial):
    """The class is the one whose latent value is highest, once each has had standard normal noise added.

    Parameters
    ----------
    counts
        The training rows of each class.
    power
        Predictive probabilities, relative to the base rates, are raised to this. Above 1, it undoes the doubt that
        independent posteriors overstate when classes lie well apart.
    """

    def __init__(self, counts: Sequence[int] = (1, 1, 1), power: float = 1.0) -> None:
        super().__init__(counts)
        self.power = float(power)

    def settings(self) -> dict[str, object]:
        """The constructor arguments that rebuild this likelihood."""
        return {"counts": self.counts, "power": self.power}

    def log_density(self, y: Array, f: Array) -> Array:
        """The log probability of labels (n,) at latent values (n, C)."""
        return self.tilted(y, f, np.zeros_like(f)).value

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One label for each row of latent values."""
        return np.argmax(f + rng.standard_normal(f.shape), axis=-1)

    def tilted(self, y: Array, mean: Array, variance: Array) -> Expansion:
        """log Z (n,), and its slope and curvature in each class's mean (n, C), for independent normal latent values.

        With k the label, j the other classes and s² = 1 + variance, Z = ∫ N(t | m_k, s_k²) Π Φ((t - m_j) / s_j) dt.
        Gauss-Hermite nodes are placed round the integrand's peak.
        """
        own = y[:, None] == np.arange(self.classes)
        shape = (len(y), self.classes - 1, 1)
        centre = mean[own][:, None]
        spread = 1 + variance[own][:, None]
        rivals = mean[~own].reshape(shape)
        rival_sds = np.sqrt(1 + variance[~own]).reshape(shape)
        probit = Probit()

        def beats_rivals(t: Array) -> Expansion:
            value, slope, curvature = probit.expand(np.array(1), (t[:, None] - rivals) / rival_sds)
            return Expansion(value, slope / rival_sds, curvature / rival_sds**2)

        peak = centre
        for _ in range(NEWTON_STEPS):
            _, slope, curvature = beats_rivals(peak)
            precision = 1 / spread + curvature.sum(axis=1)
            peak = peak + (slope.sum(axis=1) - (peak - centre) / spread) / precision
        t = peak + NODES / np.sqrt(precision)
        value, slope, curvature = beats_rivals(t)
        own_slope = (t - centre) / spread
        log_weights = np.log(NODE_WEIGHTS) + 0.5 * (NODES**2 - np.log(precision * spread) - LOG_2PI)
        heights = log_weights - 0.5 * own_slope**2 * spread + value.sum(axis=1)
        highest = heights.max(axis=1, keepdims=True)
        masses = np.exp(heights - highest)
        total = masses.sum(axis=1, keepdims=True)
        masses /= total

        # Under the integrand, the slope is the mean slope, and the curvature is the mean one less the slope's variance.
        slopes = np.empty((*mean.shape, len(NODES)))
        slopes[own] = own_slope
        slopes[~own] = -slope.reshape(-1, len(NODES))
        curvatures = np.empty_like(slopes)
        curvatures[own] = 1 / spread
        curvatures[~own] = curvature.reshape(-1, len(NODES))
        mean_slope = np.einsum("nck,nk->nc", slopes, masses)
        mean_curvature = np.einsum("nck,nk->nc", curvatures - slopes**2, masses) + mean_slope**2
        return Expansion((highest + np.log(total))[:, 0], mean_slope, mean_curvature.clip(min=0))

    def log_averages(self, mean: Array, variance: Array) -> Array:
        """The log of each class's probability averaged over the latent values, (n, C)."""
        logs = np.empty_like(mean)
        for rows in blocks(len(mean), 512):
            for label in range(self.classes):
                labels = np.full(len(mean[rows]), label)
                logs[rows, label] = self.tilted(labels, mean[rows], variance[rows]).value
        return logs

    def calibrated(self, log_averages: Array) -> Array:
        """Predictive log probabilities (n, C), under the power."""
        return self._from_scores(self.power * (log_averages - np.log(self.rates)))

    def log_probabilities(self, mean: Array, variance: Array) -> Array:
        """Each class's predictive log probability (n, C), from the latent means and variances (n, C)."""
        return self.calibrated(self.log_averages(mean, variance))


class Indicators(Multinomial):
    """A softmax on regressions of each class's indicator, less its base rate (R&W 6.5).

    Where classes overlap, a regression's output is itself a probability, whose logarithm is the right score. Where
    they are apart, it is a margin. Each score has both parts, and is the log base rate where the output is zero.

    Parameters
    ----------
    counts
        The training rows of each class.
    margin, share
        The weights of the output and of its logarithm.
    doubt
        How fast the latent variance draws the scores back to the base rates.
    """

    def __init__(
        self, counts: Sequence[int] = (1, 1, 1), margin: float = 0.0, share: float = 1.0, doubt: float = 0.0
    ) -> None:
        super().__init__(counts)
        self.margin = float(margin)
        self.share = float(share)
        self.doubt = float(doubt)

    def settings(self) -> dict[str, object]:
        """The constructor arguments that rebuild this likelihood."""
        return {"counts": self.counts, "margin": self.margin, "share": self.share, "doubt": self.doubt}

    def log_probabilities(self, mean: Array, variance: Array) -> Array:
        """Each class's predictive log probability (n, C), from the regressions' means and variances (n, C)."""
        log_ratio = _soft_log(self.rates + mean) - _soft_log(self.rates)
        return self._from_scores((self.margin * mean + self.share * log_ratio) / np.sqrt(1 + self.doubt * variance))

    def log_density(self, y: Array, f: Array) -> Array:
        """The log probability of labels (n,) at latent values (n, C)."""
        return self.log_probabilities(f, np.zeros_like(f))[np.arange(len(y)), y]

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One label for each row of latent values."""
        return np.argmax(self.log_probabilities(f, np.zeros_like(f)) + rng.gumbel(size=f.shape), axis=-1)


def _soft_log(share: Array) -> Array:
    """The logarithm, up to a constant, of a share that is kept smoothly above zero."""
    return np.arcsinh(share / (2 * KNEE))

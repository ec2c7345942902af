"""Each hyperparameter's value, how well the data determine it, and whether it sits on a bound."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from gpbench.core.fitting.integration import spread
from gpbench.core.fitting.stages import Stages, State
from gpbench.core.fitting.task import Task
from gpbench.core.inference.classes import SharedPosterior
from gpbench.core.inference.ensemble import Ensemble, most_probable
from gpbench.core.inference.exact import BasisPosterior, ExactPosterior
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.posterior import DualPosterior, Posterior
from gpbench.core.kernels import Elementary, Kernel, Stationary
from gpbench.core.likelihoods import Gaussian, Likelihood
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import tamed
from gpbench.estimators.summary.choices import some_of

LEVEL = 0.9
ON_BOUND = 0.01  # in logs
MOST_FOR_CURVATURE = 150  # hyperparameters, each of which costs a gradient
MOST_LISTED = 12  # of one hyperparameter's values for each input
LEAST_SITE_SCALE = 1e-4
WORDS = {
    "shares": "weight",
    "lengthscale": "length-scale",
    "variance": "sd",
    "bias": "intercept's sd",
    "noise_variance": "noise sd",
}
VARIANCES = ("variance", "bias", "noise_variance")


class Entry(NamedTuple):
    """One entry of `theta`, which is shown as unit · exp(power · theta)."""

    group: str
    column: str | None
    unit: float
    power: float

    @property
    def label(self) -> str:
        """What it is called."""
        return self.group if self.column is None else f"{self.group} for {self.column}"

    def shown(self, theta: float) -> float:
        """The value in the data's units."""
        return self.unit * np.exp(self.power * theta)


def _entry(owner: str, name: str, column: str | None = None, unit: float = 1.0) -> Entry:
    """Variances are shown as sds, which are in the target's units."""
    words = WORDS.get(name, name.replace("_", " "))
    return Entry(f"{owner} {words}".strip(), column, unit, 0.5 if name in VARIANCES else 1.0)


def _leaf_entries(leaf: Elementary, owner: str, names: Sequence[str]) -> Iterator[Entry]:
    columns = [names[position] for position in leaf.positions(len(names))]
    for name in dict.fromkeys(leaf.theta_names()):
        value = leaf.hyperparameters()[name]
        units = np.ones(1)
        if name == "lengthscale" and isinstance(leaf, Stationary):
            units = np.atleast_1d(leaf.lengths / value)
        if np.size(value) == len(columns) and (np.ndim(value) or name in ("lengthscale", "period")):
            for column, unit in zip(columns, np.broadcast_to(units, len(columns))):
                yield _entry(owner, name, column, unit)
        elif np.ndim(value):
            yield from (_entry(owner, name, f"number {number + 1}") for number in range(np.size(value)))
        elif name == "lengthscale":
            entry = _entry(owner, name)
            relative = "" if leaf.units is None else ", in each one's own scale"
            yield entry._replace(group=f"{entry.group}, shared by {len(columns)} columns{relative}")
        else:
            yield _entry(owner, name)


def _entries(kernel: Kernel, likelihood: Likelihood, names: Sequence[str]) -> list[Entry]:
    leaves = list(kernel.leaves())
    kinds = [type(leaf).__name__ for leaf in leaves]
    entries: list[Entry] = []
    for number, (leaf, kind) in enumerate(zip(leaves, kinds)):
        owner = f"{kind} {kinds[: number + 1].count(kind)}" if kinds.count(kind) > 1 else kind
        entries += _leaf_entries(leaf, owner, names)
    for name, count in Counter(likelihood.theta_names()).items():
        entries += [_entry("", name, f"level {number + 1}" if count > 1 else None) for number in range(count)]
    return entries


def _as_regression(posterior: Posterior, likelihood: Likelihood, priors: bool) -> tuple[Stages, State] | None:
    """The rows as targets with normal noise, if the posterior holds them. Sites stand in for any other kind."""
    basis = posterior.basis if isinstance(posterior, BasisPosterior | NeighbourPosterior) else None
    if isinstance(posterior, ExactPosterior):
        y = posterior.y
        noise = posterior.likelihood
    elif isinstance(posterior, NeighbourPosterior):
        y = posterior.y
        noise = likelihood if isinstance(likelihood, Gaussian) else _in_proportion(posterior.noise, likelihood)
    elif isinstance(posterior, DualPosterior) and posterior.scale is not None:
        variances = posterior.scale.clip(min=LEAST_SITE_SCALE) ** -2.0
        y = posterior.predict_mean(posterior.X) + variances * posterior.weights
        noise = Gaussian(0.0, known=variances)
    else:
        return None
    weights = None if np.min(noise.variances) == 0 else np.ones(len(y)) / noise.variances
    variance = float(np.average(y**2, weights=weights)) or 1.0
    task = Task(posterior.kernel, noise, posterior.X, y, variance, basis, priors=priors)
    return Stages(task), State(posterior.kernel, noise, y, variance)


def _in_proportion(variances: Array, likelihood: Likelihood) -> Gaussian:
    """These rows' noise, which rises and falls with the likelihood's own if that was learned."""
    if likelihood.theta_names() != ["noise_variance"]:
        return Gaussian(0.0, known=variances)
    scale = float(np.exp(likelihood.theta[0]))
    return Gaussian(scale, relative=variances / scale)


def _drawn(ensemble: Ensemble) -> tuple[Array, Array] | None:
    """The mean and sd of `theta` over the draws, if they are draws of one model's."""
    kernels = [member.kernel for member in ensemble.posteriors if member.kernel is not None]
    draws = [kernel.theta for kernel in kernels]
    if ensemble.likelihoods:
        draws = [np.concatenate([theta, own.theta]) for theta, own in zip(draws, ensemble.likelihoods)]
    if len(draws) < 2 or len({len(theta) for theta in draws}) > 1:
        return None
    mean = ensemble.weights @ np.array(draws)
    return mean, np.sqrt(ensemble.weights @ (np.array(draws) - mean) ** 2)


def _curved(posterior: Posterior, likelihood: Likelihood, priors: bool) -> tuple[Array, Array] | None:
    """The mean and sd of `theta` in Laplace's approximation."""
    found = _as_regression(posterior, likelihood, priors)
    if found is None:
        return None
    stages, state = found
    if not 0 < len(state.theta) <= MOST_FOR_CURVATURE:
        return None
    try:
        root = spread(stages.objective(state, stages.evidence(state.kernel)), state.theta)
    except np.linalg.LinAlgError:
        return None
    kept = len(state.theta) if likelihood.theta_names() == ["noise_variance"] else len(state.kernel.theta)
    peak = np.concatenate([state.kernel.theta, likelihood.theta])[:kept]
    return peak, np.linalg.norm(root, axis=1)[: len(peak)]


def intervals(posterior: Posterior, likelihood: Likelihood, priors: bool) -> Array:
    """Central intervals (q, 2) for the first q entries of `theta`, from an ensemble's draws or else the curvature."""
    moments = _drawn(posterior) if isinstance(posterior, Ensemble) else None
    moments = moments or _curved(most_probable(posterior), likelihood, priors)
    if moments is None:
        return np.empty((0, 2))
    mean, sd = moments
    reach = special.ndtri((1 + LEVEL) / 2) * sd
    return np.column_stack([mean - reach, mean + reach])


def search_bounds(kernel: Kernel, likelihood: Likelihood, X: Array, variance: float) -> Array:
    """Bounds (p, 2) on `theta` as a search from the usual start has them. Defaults stretch round any other start."""
    usual_kernel = kernel.with_theta(kernel.usual_theta(X, variance))
    usual_theta = [np.log(variance) if name == "noise_variance" else 0.0 for name in likelihood.theta_names()]
    usual_likelihood = likelihood.with_theta(np.array(usual_theta))
    return np.vstack([usual_kernel.bounds(X, variance), usual_likelihood.bounds(variance)])


def modelled_variance(posterior: Posterior, likelihood: Likelihood, kernel: Kernel, X: Array) -> float:
    """The target's rough variance on the modelled scale, to which default bounds are relative."""
    if isinstance(posterior, SharedPosterior):
        return float(np.mean(posterior.regression.y**2))
    if likelihood.labels or likelihood.discrete:
        return 1.0
    if isinstance(posterior, ExactPosterior | NeighbourPosterior):
        return float(tamed(posterior.y).var()) or 1.0
    return float(kernel.diagonal(X)[0].mean()) or 1.0


def table(kernel: Kernel, likelihood: Likelihood, names: Sequence[str], ranges: Array, bounds: Array) -> list[str]:
    """A line for each free hyperparameter. `ranges` are the `intervals`, and `bounds` are on all of `theta`."""
    theta = np.concatenate([kernel.theta, likelihood.theta])
    groups: dict[str, list[str]] = {}
    on_bounds = []
    for number, (entry, value, (low, high)) in enumerate(zip(_entries(kernel, likelihood, names), theta, bounds)):
        line = f"  {entry.label}: {entry.shown(value):.4g}"
        if value < low + ON_BOUND or value > high - ON_BOUND:
            line += f" (on its {'lower' if value < low + ON_BOUND else 'upper'} bound)"
            on_bounds.append(entry.label)
        elif number < len(ranges):
            start, end = ranges[number].clip(low, high)
            line += f" ({entry.shown(min(start, value)):.3g} to {entry.shown(max(end, value)):.3g})"
        groups.setdefault(entry.group, []).append(line)
    if not groups:
        return []
    lines = [f"hyperparameters, with rough {LEVEL:.0%} intervals:" if len(ranges) else "hyperparameters:"]
    for group, own in groups.items():
        lines += own[:MOST_LISTED]
        if len(own) > MOST_LISTED:
            lines.append(f"  {group} for {len(own) - MOST_LISTED} more")
    if on_bounds:
        lines.append(f"on a bound, so the data may want a value beyond it: {some_of(on_bounds)}")
    return lines

"""What a fit chose, in words: the target's scale, its limits, its tails and noise, the inputs and any season."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import (
    Gaussian,
    Likelihood,
    Logit,
    NegativeBinomial,
    Ordinal,
    Poisson,
    Probit,
    RegressionLikelihood,
    Softmax,
)
from gpbench.core.likelihoods.flexible import Flexible
from gpbench.core.likelihoods.multinomial import Indicators, MultinomialProbit
from gpbench.core.likelihoods.transforms import Warp
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.estimators.encoding import Column, Encoding

MOST_NAMED = 10
SHUFFLED_ROWS = (30, 300)  # the fewest and the most
SHUFFLED_VALUES = 2_000_000  # in all the shuffled copies, between those
NEGLIGIBLE_SHARE = 0.01
NOISE_GROUPS = 5
NOTABLE_RATIO = 1.15  # of two noise sds
WORDS: dict[type, str] = {
    Poisson: "Poisson counts, whose rate is modelled on logs",
    NegativeBinomial: "negative binomial counts, which scatter more than Poisson's, and whose rate is modelled on logs",
    Probit: "two classes, with a probit link",
    Logit: "two classes, with a logit link",
    Softmax: "unordered classes, with a latent function for each and a joint softmax",
    MultinomialProbit: "unordered classes, with a latent function for each and a probit link",
    Indicators: "unordered classes, from a regression of each one's indicator and a fitted softmax",
    Ordinal: "ordered levels, cut from a standard normal scale, which is that of the hyperparameters",
}


def some_of(items: Sequence[object]) -> str:
    """The first few, and how many more there are."""
    named = ", ".join(map(str, items[:MOST_NAMED]))
    return named if len(items) <= MOST_NAMED else f"{named} and {len(items) - MOST_NAMED:,} more"


def _scale(warp: Warp) -> str:
    if not warp.bend:
        return "the target as it is"
    asymptote = warp.centre - 1 / warp.bend
    if abs(asymptote) < 1e-9 * abs(warp.centre):
        formula = "log(y)"
    elif warp.bend < 0:
        formula = f"log({asymptote:.4g} - y)"
    else:
        formula = f"log(y {'-' if asymptote > 0 else '+'} {abs(asymptote):.4g})"
    name = "the logarithm" if formula == "log(y)" else "a shifted logarithm"
    return f"{name}, {1 / warp.bend:.4g} · {formula}, which is also the scale of the hyperparameters"


def _limits(warp: Warp) -> Iterator[str]:
    if warp.floor:
        yield f"a floor at {warp.low:.6g}"
    elif warp.positive:
        yield "above 0"
    if warp.ceiling:
        yield f"a ceiling at {warp.high:.6g}"


def target_lines(likelihood: Likelihood) -> Iterator[str]:
    """The scale, the limits and the tails. Any other likelihood is named, with its settings."""
    if isinstance(likelihood, Gaussian):
        yield "scale: the target as it is"
        yield "tails: normal"
    elif isinstance(likelihood, Flexible):
        yield f"scale: {_scale(likelihood.warp)}"
        if limits := list(_limits(likelihood.warp)):
            yield f"limits: {' and '.join(limits)}"
        degrees = likelihood.degrees_of_freedom
        yield (
            "tails: normal"
            if degrees is None
            else f"tails: heavy, like Student's t on {degrees:.3g} degrees of freedom"
        )
    elif type(likelihood) in WORDS:
        yield f"likelihood: {WORDS[type(likelihood)]}"
    else:
        yield f"likelihood: {likelihood}"


class _Contrast(NamedTuple):
    """The noisiest and the quietest group of rows along one input."""

    ratio: float
    words: str


def _spelt(value: float, column: Column | None) -> str:
    if column is not None and column.kind == "date":
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:.4g}"


def _contrast(name: str, values: Array, sds: Array, column: Column | None) -> _Contrast:
    is_indicator = column is not None and name != column.name
    edges = np.quantile(values, np.linspace(0, 1, NOISE_GROUPS + 1)[1:-1])
    few_values = len(np.unique(values)) <= NOISE_GROUPS
    _, groups = np.unique(values if few_values else np.searchsorted(edges, values), return_inverse=True)
    usual = np.bincount(groups, sds) / np.bincount(groups)

    def where(group: np.intp) -> str:
        own = values[groups == group]
        if is_indicator:
            place = f"where {name}" if own[0] else "elsewhere"
        else:
            ends = dict.fromkeys(_spelt(end, column) for end in (own.min(), own.max()))
            place = f"where {name} is {' to '.join(ends)}"
        return f"{usual[group]:.3g} {place}"

    ratio = usual.max() / max(usual.min(), 1e-300)
    return _Contrast(ratio, f"sd {where(usual.argmax())}, against {where(usual.argmin())}")


def noise_line(likelihood: RegressionLikelihood, posterior: Posterior, X: Array, encoding: Encoding) -> str:
    """Where the noise is larger, by whichever input, or the prediction itself, tells the most of that."""
    if likelihood.additive:
        return "noise: the same everywhere"
    latent = posterior.predict_mean(X)
    sds = np.sqrt(likelihood.given(X, latent.copy).variance(latent))
    contrasts = [
        _contrast(encoding.names[position], X[:, position], sds, column)
        for column in encoding.columns
        for position in column.positions
        if column.kind != "category" or column.marked  # codes have no order
    ]
    contrasts.append(_contrast("the prediction", likelihood.mean(latent), sds, None))
    best = max(contrasts, key=lambda contrast: contrast.ratio)
    return f"noise: varies, with {best.words}" if best.ratio > NOTABLE_RATIO else "noise: about the same everywhere"


def _effects(posterior: Posterior, X: Array, encoding: Encoding) -> Array:
    """Half the mean squared change in the latent mean when each column is shuffled: its total effect (Jansen, 1999)."""
    columns = encoding.columns
    X = X[: np.clip(SHUFFLED_VALUES // (len(columns) * X.shape[1]), *SHUFFLED_ROWS)]
    others = np.roll(X, 1, axis=0)  # the rows are in a random order

    def shuffled(column: Column) -> Array:
        changed = X.copy()
        changed[:, column.positions] = others[:, column.positions]
        return changed

    before = posterior.predict_mean(X).ravel()
    effects = []
    for stack in blocks(len(columns), max(1, SHUFFLED_VALUES // X.size)):
        after = posterior.predict_mean(np.vstack([shuffled(column) for column in columns[stack]]))
        effects.append(np.sum((after.reshape(-1, len(before)) - before) ** 2, axis=1) / (2 * len(X)))
    return np.concatenate(effects)


def input_lines(posterior: Posterior, X: Array, encoding: Encoding, variance: float) -> Iterator[str]:
    """Which of several inputs move the function. `variance` is the target's, on the modelled scale."""
    if len(encoding.columns) < 2:
        return
    effects = _effects(posterior, X, encoding)
    if not effects.sum() > NEGLIGIBLE_SHARE * variance:
        yield "inputs that matter: none that the data show"
        return
    shares = effects / effects.sum()
    ranked = [(encoding.columns[index].name, shares[index]) for index in np.argsort(-shares, kind="stable")]
    least = NEGLIGIBLE_SHARE * shares.max()
    yield f"inputs that matter: {some_of([f'{name} {share:.0%}' for name, share in ranked if share >= least])}"
    if idle := [name for name, share in ranked if share < least]:
        yield f"inputs that hardly matter: {some_of(idle)}"


def season_lines(kernel: Kernel, encoding: Encoding) -> Iterator[str]:
    """One for each period in the kernel."""
    names = encoding.names
    timed = {column.positions[0] for column in encoding.columns if column.kind in ("date", "duration")}
    for leaf in kernel.leaves():
        if "period" not in leaf.hyperparameters():
            continue
        positions = leaf.positions(len(names))
        for position, period in zip(positions, np.broadcast_to(leaf.hyperparameters()["period"], len(positions))):
            unit = " days" if position in timed else ""
            yield f"season: repeats every {period:.5g}{unit} along {names[position]}"

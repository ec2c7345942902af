"""The γ test that ranks are uniform, with exact p-values and bands (Säilynoja, Bürkner and Vehtari, 2022).

Of N ranks on 0..L, c_i lie below i, for i = 1..L. Under uniformity c_i is Binomial(N, i / (L + 1)), and γ is twice
the smallest inclusive tail probability of any c_i.
"""

from functools import cache

import numpy as np
from scipy import fft, optimize, special, stats

from gpbench.core.numerics.linalg import Array


def levels(draws: int) -> Array:
    return np.arange(1, draws + 1) / (draws + 1)


def counts_below(ranks: Array, draws: int) -> Array:
    histogram = sum(np.bincount(part, minlength=draws + 1) for part in np.array_split(ranks, len(ranks) // 2**20 + 1))
    return np.cumsum(histogram)[:-1]


def gamma(below: Array, count: int) -> float:
    uniform = stats.binom(count, levels(len(below)))
    return 2 * float(min(uniform.cdf(below).min(), uniform.sf(below - 1).min()))


def band(threshold: float, count: int, draws: int) -> tuple[Array, Array]:
    """The least and greatest c_i that keep γ at or above the threshold."""
    low = stats.binom.ppf(threshold / 2, count, levels(draws)).astype(int)
    return low, count - low[::-1]


def stays_inside(low: Array, high: Array, count: int) -> float:
    """The chance that uniform ranks keep every c_i in the band.

    Bin counts are independent Poisson variables given their sum. So convolve those, drop what leaves the band, and
    divide by the chance of the sum.
    """
    if np.any(low > high):
        return 0.0
    rate = count / (len(low) + 1)
    smallest = max(0, int(rate - 12 * np.sqrt(rate) - 20))
    step = stats.poisson.pmf(np.arange(smallest, int(rate + 12 * np.sqrt(rate) + 40)), rate)
    size = fft.next_fast_len(int((high - low).max()) + len(step) + 1, real=True)
    spectrum, mass, first = fft.rfft(step, size), np.ones(1), 0
    for least, most in zip([*low, count], [*high, count]):
        mass, first = fft.irfft(fft.rfft(mass, size) * spectrum, size), first + smallest
        mass, first = mass[max(least - first, 0) : max(most - first + 1, 0)], max(first, least)
        if not len(mass):
            return 0.0
    return float(mass.sum() / stats.poisson.pmf(count, count))


def p_value(ranks: Array, draws: int) -> float:
    """The chance of a γ as small as these ranks' under uniformity."""
    observed = gamma(counts_below(ranks, draws), len(ranks))
    if observed * draws < 1e-7 or observed >= 1:  # 1 - coverage would be rounding, so give the union bound
        return min(observed * draws, 1.0)
    outside = 1 - stays_inside(*band(observed * (1 + 1e-9), len(ranks), draws), len(ranks))
    return float(np.clip(outside, observed / 2, min(observed * draws, 1)))


@cache
def threshold(count: int, draws: int, alpha: float = 0.05) -> float:
    """The largest threshold whose band holds uniform ranks with a chance of at least 1 - alpha."""
    safe, unsafe = alpha / draws, min(2 * alpha, 1.0)
    while unsafe > safe * (1 + 1e-6):
        middle = np.sqrt(safe * unsafe)
        if stays_inside(*band(middle, count, draws), count) >= 1 - alpha:
            safe = middle
        else:
            unsafe = middle
    return float(safe)


def missable_coverages(count: int, draws: int, alpha: float = 0.05) -> tuple[float, float]:
    """The true coverages of 95% intervals between which a wrong sd could escape this test one time in five or more."""
    low, high = band(threshold(count, draws, alpha), count, draws)
    z, rank = np.linspace(-8, 8, 801), np.arange(draws)[:, None]
    weights = stats.norm.pdf(z) / stats.norm.pdf(z).sum()

    def power_over_four_fifths(log_factor: float) -> float:
        shares = (special.bdtr(rank, draws, special.ndtr(z * np.exp(log_factor))) @ weights).clip(0, 1)
        return np.max(stats.binom.cdf(low - 1, count, shares) + stats.binom.sf(high, count, shares)) - 0.8

    def coverage_at_limit(end: float) -> float:
        if power_over_four_fifths(end) <= 0:
            return float(end < 0)
        log_factor = optimize.brentq(power_over_four_fifths, 0, end, xtol=1e-4)
        return float(2 * special.ndtr(special.ndtri(0.975) / np.exp(log_factor)) - 1)

    return coverage_at_limit(3.0), coverage_at_limit(-3.0)

"""The γ test that ranks are uniform, with exact p-values and bands (Säilynoja, Bürkner and Vehtari, 2022).

Of N ranks on 0..L, c_i lie below i, for i = 1..L. Under uniformity c_i is Binomial(N, i / (L + 1)), and γ is twice
the smallest inclusive tail probability of any c_i. Throughout, `count` is N and `draws` is L.
"""

from functools import cache

import numpy as np
from scipy import fft, optimize, special, stats

from gpbench.core.numerics.linalg import Array, blocks


def levels(draws: int) -> Array:
    """The share of uniform ranks that lie below each of 1..L."""
    return np.arange(1, draws + 1) / (draws + 1)


def rank_counts(ranks: Array, draws: int) -> Array:
    """How many ranks equal each of 0..L."""
    counts = np.zeros(draws + 1, int)
    for rows in blocks(len(ranks), 2**20):  # bincount copies its input at eight bytes a rank
        counts += np.bincount(ranks[rows], minlength=draws + 1)
    return counts


def counts_below(ranks: Array, draws: int) -> Array:
    """The counts c_1..c_L."""
    return np.cumsum(rank_counts(ranks, draws))[:-1]


def gamma(below: Array, count: int) -> float:
    """The statistic γ of the counts c_1..c_L."""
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
    largest = int(rate + 12 * np.sqrt(rate) + 40)
    step = stats.poisson.pmf(np.arange(smallest, largest), rate)
    size = fft.next_fast_len(int((high - low).max()) + len(step) + 1, real=True)
    spectrum = fft.rfft(step, size)

    mass = np.ones(1)  # mass[j] is the chance of a running total of first + j that has never left the band
    first = 0
    for least, most in zip([*low, count], [*high, count]):
        mass = fft.irfft(fft.rfft(mass, size) * spectrum, size)
        first += smallest
        mass = mass[max(least - first, 0) : max(most - first + 1, 0)]
        first = max(first, least)
        if not len(mass):
            return 0.0
    return float(mass.sum() / stats.poisson.pmf(count, count))


def p_value(ranks: Array, draws: int) -> float:
    """The chance of a γ as small as these ranks' under uniformity. Below 1e-7 it is an upper bound."""
    count = len(ranks)
    observed = gamma(counts_below(ranks, draws), count)
    union_bound = min(observed * draws, 1.0)
    if union_bound < 1e-7 or observed >= 1:  # 1 - coverage would be rounding
        return union_bound
    low, high = band(observed * (1 + 1e-9), count, draws)
    return float(np.clip(1 - stays_inside(low, high, count), observed / 2, union_bound))


@cache
def threshold(count: int, draws: int, alpha: float = 0.05) -> float:
    """The largest threshold whose band holds uniform ranks with a chance of at least 1 - alpha."""
    safe = alpha / draws
    unsafe = min(2 * alpha, 1.0)
    while unsafe > safe * (1 + 1e-6):
        middle = np.sqrt(safe * unsafe)
        if stays_inside(*band(middle, count, draws), count) >= 1 - alpha:
            safe = middle
        else:
            unsafe = middle
    return float(safe)


def simultaneous_band(count: int, draws: int, alpha: float = 0.05) -> tuple[Array, Array]:
    """The least and greatest c_i that pass the test at level alpha."""
    return band(threshold(count, draws, alpha), count, draws)


def missable_coverages(count: int, draws: int, alpha: float = 0.05) -> tuple[float, float]:
    """The true coverages of 95% intervals between which a wrong sd could escape this test one time in five or more."""
    low, high = simultaneous_band(count, draws, alpha)
    ranks = np.arange(draws)[:, None]
    z = np.linspace(-8, 8, 801)
    weights = stats.norm.pdf(z) / stats.norm.pdf(z).sum()

    def power_over_four_fifths(log_factor: float) -> float:
        """At the most telling c_i, when the true sd is exp(log_factor) times the claimed one."""
        positions = special.ndtr(z * np.exp(log_factor))
        shares = (special.bdtr(ranks, draws, positions) @ weights).clip(0, 1)
        return np.max(stats.binom.cdf(low - 1, count, shares) + stats.binom.sf(high, count, shares)) - 0.8

    def coverage_at_limit(end: float) -> float:
        if power_over_four_fifths(end) <= 0:  # even the largest error escapes
            return 1.0 if end < 0 else 0.0
        log_factor = optimize.brentq(power_over_four_fifths, 0, end, xtol=1e-4)
        return float(2 * special.ndtr(special.ndtri(0.975) / np.exp(log_factor)) - 1)

    return coverage_at_limit(3.0), coverage_at_limit(-3.0)


def spell_p_value(value: float) -> str:
    """A p-value as it is printed, such as "p = 0.03"."""
    return f"p = {value:.2g}" if value > 1e-99 else "p < 1e-99"

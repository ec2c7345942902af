"""From ranks to a verdict in words, led by the size of the error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gpbench.calibration import uniformity
from gpbench.calibration.sbc.problem import LOG_LIKELIHOOD, Problem
from gpbench.calibration.sbc.ranking import Ranking
from gpbench.core.numerics.linalg import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COULD_BE_LUCK = 0.001  # a p-value above this
WRONG_JOINT = "wrong joint posterior"

Summary = dict[str, float]


def summarise(ranks: Array, draws: int) -> Summary:
    """What one quantity's ranks say by themselves."""
    return {
        "mean_rank": float(ranks.mean()),
        "extreme_share": float(np.mean((ranks == 0) | (ranks == draws))),
        "p_value": uniformity.p_value(ranks, draws),
    }


def _summarise_coverage(covered: Array) -> Summary:
    share = float(covered.mean())
    margin = 1 / (len(covered) + 2)  # keeps the error above zero when every interval held, or none
    inside = np.clip(share, margin, 1 - margin)
    return {"coverage_95": share, "coverage_95_se": float(np.sqrt(inside * (1 - inside) / len(covered)))}


def _departure(shares: Array, pattern: Array) -> float:
    """How far the pattern's mean over the ranks lies from its mean over uniform ones, in its own sds."""
    return (shares @ pattern - pattern.mean()) / (pattern.std() or 1)


@dataclass(frozen=True, eq=False)
class Calibration:
    """One method's result, as `calibrate` returns it. Printing it gives the verdict.

    Attributes
    ----------
    verdict : str
        The finding, its size and its p-value, in a sentence or two.
    calibrated : bool or None
        Whether the ranks pass as uniform. None if failed fits leave that open.
    finding : str
        The verdict's first words, such as "overconfident".
    p_value, coverage_95 : float
        The test's p-value, and how often 95% intervals held the true latent value.
    failures : int
        The fits that failed. `ranks` and `figure` leave them out, and the verdict allows for them.
    ranks, quantities : dict
        Each quantity's ranks, and its summary.
    name, problem, ranking, alpha
        The method's name, what was simulated, every replication's outcome, and the test's level.
    """

    name: str
    problem: Problem
    ranking: Ranking
    alpha: float = 0.05

    @property
    def failures(self) -> int:
        """The number of failed fits."""
        return int(self.ranking.failed.sum())

    @cached_property
    def ranks(self) -> dict[str, Array]:
        """Ranks in 0..draws, by quantity: "latent" (or "latent_0", "latent_1", …) and perhaps "log_likelihood"."""
        fitted = ~self.ranking.failed
        ranks = {name: column[fitted] for name, column in zip(self.problem.quantities, self.ranking.ranks.T)}
        if not self.ranking.scored[fitted].all():
            ranks.pop(LOG_LIKELIHOOD, None)
        return ranks

    @cached_property
    def quantities(self) -> dict[str, Summary]:
        """Each quantity's mean_rank, extreme_share and p_value, and a latent value's coverage_95 and coverage_95_se."""
        summaries = {name: summarise(ranks, self.problem.draws) for name, ranks in self.ranks.items()}
        for name, covered in zip(self.problem.quantities, self.ranking.covered[~self.ranking.failed].T):
            summaries[name] |= _summarise_coverage(covered)
        return summaries

    @property
    def p_value(self) -> float:
        """The smallest of the quantities' p-values, times their number (Bonferroni)."""
        smallest = min(summary["p_value"] for summary in self.quantities.values())
        return min(1.0, len(self.quantities) * smallest)

    @property
    def coverage_95(self) -> float:
        """How often 95% intervals held the truth, at the test input whose ranks are least uniform."""
        return self.quantities[self._worst_latent]["coverage_95"]

    @property
    def log_likelihood_skipped(self) -> bool:
        """Whether the log-likelihood was to be ranked, but the method gave no joint posterior."""
        return self.problem.log_likelihood and LOG_LIKELIHOOD not in self.ranks

    @cached_property
    def calibrated(self) -> bool | None:
        """Whether the ranks pass as uniform. None if the failed fits, ranked one way or another, could change that."""
        if not self.failures:
            return self.p_value >= self.alpha
        draws = self.problem.draws
        low, high = uniformity.simultaneous_band(len(self.ranking), draws, self._alpha_each)
        least = np.array([uniformity.counts_below(ranks, draws) for ranks in self.ranks.values()])
        most = least + self.failures
        if np.any((most < low) | (least > high)):
            return False
        if np.all((least >= low) & (most <= high)):
            return True
        return None

    @cached_property
    def finding(self) -> str:
        """One of "calibrated", "inconclusive", "overconfident", "underconfident", "biased up", "biased down",
        "wrong in shape" and "wrong joint posterior".
        """
        if self.calibrated is None:
            return "inconclusive"
        if self.calibrated:
            return "calibrated"
        if self._only_log_likelihood_is_off():
            return WRONG_JOINT
        return self._shape()

    @cached_property
    def verdict(self) -> str:
        """The finding, its size and its p-value, and whatever qualifies them."""
        test = f"{uniformity.spell_p_value(self.p_value)}, {len(self.ranking):,} replications"
        return " ".join([f"{self.finding}: {self._size_of_error()} ({test}).", *self._caveats()])

    def metrics(self) -> dict[str, float | str | dict[str, Summary]]:
        """The result as JSON values: the worst test input's summary, the verdict, and each of several quantities."""
        metrics: dict[str, float | str | dict[str, Summary]] = {
            **self.quantities[self._worst_latent],
            "p_value": self.p_value,
            "failed": self.failures,
            "finding": self.finding,
            "verdict": self.verdict,
        }
        if len(self.quantities) > 1:
            metrics["quantities"] = self.quantities
        return metrics

    def figure(self) -> "Figure":
        """A matplotlib figure: each quantity's rank histogram, ECDF difference and coverage curve."""
        from gpbench import plots  # matplotlib is slow to import

        with plots.style():
            return rank_figure([self])

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}"

    @property
    def _alpha_each(self) -> float:
        return self.alpha / len(self.ranks)

    @property
    def _worst_latent(self) -> str:
        latent = self.quantities.keys() - {LOG_LIKELIHOOD}
        return min(latent, key=lambda name: (self.quantities[name]["p_value"], name))

    def _only_log_likelihood_is_off(self) -> bool:
        if LOG_LIKELIHOOD not in self.quantities:
            return False
        latent = self.quantities[self._worst_latent]["p_value"]
        joint = self.quantities[LOG_LIKELIHOOD]["p_value"]
        latent_could_be_right = latent * len(self.quantities) >= min(self.alpha, COULD_BE_LUCK)
        return joint < latent and latent_could_be_right

    def _shape(self) -> str:
        """Whether the worst test input's histogram is more of a slope, or more of a U or a hump."""
        draws = self.problem.draws
        ranks = self.ranks[self._worst_latent]
        shares = uniformity.rank_counts(ranks, draws) / len(ranks)
        offset = np.arange(draws + 1) - draws / 2
        slope = _departure(shares, offset)
        curve = _departure(shares, offset**2)
        if abs(slope) > abs(curve):
            return "biased down" if slope > 0 else "biased up"  # high ranks: the truth lies above the draws
        too_narrow = self.coverage_95 < 0.95
        if curve > 0 and too_narrow:
            return "overconfident"
        if curve <= 0 and not too_narrow:
            return "underconfident"
        return "wrong in shape"

    def _size_of_error(self) -> str:
        worst = self.quantities[self._worst_latent]
        middle = self.problem.draws / 2
        digits = 2 if worst["coverage_95_se"] < 5e-4 else 1
        text = f"95% intervals cover {worst['coverage_95']:.{digits}%} ± {100 * worst['coverage_95_se']:.{digits}f}"
        if len(self.problem.X_test) > 1:
            text += f" for {self._worst_latent}, the worst test input"
        if self.finding.startswith("biased"):
            ranks = self.ranks[self._worst_latent]
            error = ranks.std() / np.sqrt(len(ranks))
            text += f", and the mean rank is {worst['mean_rank']:.2f} ± {error:.2f}, not {middle:g}"
        if self.finding == WRONG_JOINT:
            rank = self.quantities[LOG_LIKELIHOOD]["mean_rank"]
            text += f", but the log-likelihood's ranks aren't uniform (mean {rank:.1f}, expected {middle:g})"
        return text

    def _caveats(self) -> list[str]:
        caveats = []
        if self.calibrated:
            low, high = uniformity.missable_coverages(len(self.ranking), self.problem.draws, self._alpha_each)
            caveats.append(f"A coverage between {low:.1%} and {high:.1%} could have gone unnoticed.")
        elif COULD_BE_LUCK < self.p_value < self.alpha:
            odds = 1 / self.p_value
            caveats.append(f"One right method in {odds:,.0f} looks this wrong: more replications will tell.")
        if self.failures:
            effect = ", enough to change the answer" if self.calibrated is None else ""
            caveats.append(f"{self.failures:,} fits failed{effect} ({self.ranking.error}).")
        if self.log_likelihood_skipped:
            caveats.append(
                "The log-likelihood check wasn't made: it needs a covariance or joint draws, not only variances."
            )
        return caveats


def rank_figure(results: Sequence[Calibration]) -> "Figure":
    """A row of pictures for each method and quantity."""
    from gpbench.calibration import figures  # matplotlib is slow to import

    rows = [
        figures.Row(result.name, quantity, ranks, result.problem.draws, result.quantities[quantity])
        for result in results
        for quantity, ranks in result.ranks.items()
    ]
    return figures.diagnostics(rows)

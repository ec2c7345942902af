"""From ranks to a verdict in words, led by the size of the error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpbench.calibration import uniformity
from gpbench.calibration.sbc.problem import Problem
from gpbench.calibration.sbc.ranking import Ranking
from gpbench.core.numerics.linalg import Array

COULD_BE_LUCK = 0.001  # a p-value above this


def summarise(ranks: Array, draws: int) -> dict[str, float]:
    """What one quantity's ranks say by themselves."""
    return {
        "mean_rank": float(ranks.mean()),
        "extreme_share": float(np.mean((ranks == 0) | (ranks == draws))),
        "p_value": uniformity.p_value(ranks, draws),
    }


@dataclass(frozen=True, eq=False)
class Calibration:
    """One method's result. `ranks` and the figures leave out failed fits; the verdict allows for them."""

    name: str
    problem: Problem
    ranking: Ranking
    alpha: float = 0.05

    @property
    def failures(self) -> int:
        return int(self.ranking.failed.sum())

    @cached_property
    def ranks(self) -> dict[str, Array]:
        """By quantity."""
        fine = ~self.ranking.failed
        ranks = {name: column[fine] for name, column in zip(self.problem.quantities, self.ranking.ranks.T)}
        if not self.ranking.scored[fine].all():
            ranks.pop("log_likelihood", None)
        return ranks

    @cached_property
    def quantities(self) -> dict[str, dict[str, float]]:
        summaries = {name: summarise(ranks, self.problem.draws) for name, ranks in self.ranks.items()}
        for summary, covered in zip(summaries.values(), self.ranking.covered[~self.ranking.failed].T):
            share = float(covered.mean())
            floored = np.clip(share, 1 / (len(covered) + 2), 1 - 1 / (len(covered) + 2))
            summary |= {"coverage_95": share, "coverage_95_se": float(np.sqrt(floored * (1 - floored) / len(covered)))}
        return summaries

    @property
    def p_value(self) -> float:
        """The smallest of the quantities', times their number (Bonferroni)."""
        return min(1.0, len(self.quantities) * min(summary["p_value"] for summary in self.quantities.values()))

    @property
    def _worst_latent(self) -> str:
        return min(self.quantities.keys() - {"log_likelihood"}, key=lambda q: (self.quantities[q]["p_value"], q))

    @property
    def coverage_95(self) -> float:
        """At the test input whose ranks are least uniform."""
        return self.quantities[self._worst_latent]["coverage_95"]

    @cached_property
    def calibrated(self) -> bool | None:
        """None if the failed fits, ranked one way or another, could change the answer."""
        if not self.failures:
            return self.p_value >= self.alpha
        count, draws = len(self.ranking.failed), self.problem.draws
        low, high = uniformity.band(uniformity.threshold(count, draws, self.alpha / len(self.ranks)), count, draws)
        least = np.array([uniformity.counts_below(ranks, draws) for ranks in self.ranks.values()])
        most = least + self.failures
        if np.any((most < low) | (least > high)):
            return False
        return True if np.all((least >= low) & (most <= high)) else None

    @cached_property
    def finding(self) -> str:
        if self.calibrated is not False:
            return "calibrated" if self.calibrated else "inconclusive"
        latent = self.quantities[self._worst_latent]["p_value"]
        joint = self.quantities.get("log_likelihood", {}).get("p_value", 1.0)
        if joint < latent and latent * len(self.quantities) >= min(self.alpha, COULD_BE_LUCK):
            return "wrong joint posterior"
        draws, ranks = self.problem.draws, self.ranks[self._worst_latent]
        shares = np.diff([0, *uniformity.counts_below(ranks, draws), len(ranks)]) / len(ranks)
        offset = np.arange(draws + 1) - draws / 2
        slope, curve = ((shares @ shape - shape.mean()) / (shape.std() or 1) for shape in (offset, offset**2))
        if abs(slope) > abs(curve):
            return "biased down" if slope > 0 else "biased up"  # high ranks: the truth lies above the draws
        if (curve > 0) != (self.coverage_95 < 0.95):
            return "wrong in shape"
        return "overconfident" if curve > 0 else "underconfident"

    @cached_property
    def verdict(self) -> str:
        worst, count, draws = self.quantities[self._worst_latent], len(self.ranking.failed), self.problem.draws
        digits = 2 if worst["coverage_95_se"] < 5e-4 else 1
        text = f"{self.finding}: 95% intervals cover {worst['coverage_95']:.{digits}%}"
        text += f" ± {100 * worst['coverage_95_se']:.{digits}f}"
        if len(self.problem.X_test) > 1:
            text += f" for {self._worst_latent}, the worst test input"
        if self.finding.startswith("biased"):
            error = self.ranks[self._worst_latent].std() / np.sqrt(count - self.failures)
            text += f", and the mean rank is {worst['mean_rank']:.2f} ± {error:.2f}, not {draws / 2:g}"
        if self.finding == "wrong joint posterior":
            rank = self.quantities["log_likelihood"]["mean_rank"]
            text += f", but the log-likelihood's ranks aren't uniform (mean {rank:.1f}, expected {draws / 2:g})"
        p = f"= {self.p_value:.2g}" if self.p_value > 1e-99 else "< 1e-99"
        text += f" (p {p}, {count:,} replications)."
        if self.calibrated:
            low, high = uniformity.missable_coverages(count, draws, self.alpha / len(self.ranks))
            text += f" A coverage between {low:.1%} and {high:.1%} could have gone unnoticed."
        elif COULD_BE_LUCK < self.p_value < self.alpha:
            text += f" One right method in {1 / self.p_value:,.0f} looks this wrong: more replications will tell."
        if self.failures:
            text += f" {self.failures:,} fits failed{', enough to change the answer' * (self.calibrated is None)}"
            text += f" ({self.ranking.error})."
        if self.problem.log_likelihood and "log_likelihood" not in self.ranks:
            text += " The log-likelihood check wasn't made: it needs a covariance or joint draws, not only variances."
        return text

    def metrics(self) -> dict[str, Any]:
        headline = self.quantities[self._worst_latent] | {"p_value": self.p_value, "failed": self.failures}
        details = {"quantities": self.quantities} if len(self.quantities) > 1 else {}
        return headline | {"finding": self.finding, "verdict": self.verdict} | details

    def figure(self) -> Any:
        """A matplotlib figure: rank histograms, ECDF differences and coverage curves."""
        from gpbench import plots
        from gpbench.calibration.figures import diagnostics

        with plots.style():
            return diagnostics([self])

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}"

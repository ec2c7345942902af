"""The thesis's claims, each as conditions on corrected results. Thresholds come from the claim's words.

A condition holds if its whole 95% interval is on the right side, and fails if it is all on the wrong side. A claim
holds if all its conditions do, doesn't hold if any fails, and is otherwise inconclusive.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict

from gpbench.scores import interval
from gpbench.thesis.reported import StoredMetrics

Interval = Mapping[str, float]  # "estimate", "low" and "high"


class Verdict(StrEnum):
    """What the results say of a condition or a claim."""

    HOLDS = "holds"
    FAILS = "doesn't hold"
    INCONCLUSIVE = "inconclusive"


class JudgedClaim(TypedDict):
    """A claim with its verdict, and a line of evidence for each condition."""

    number: int
    section: str
    claim: str
    verdict: str
    evidence: list[str]


@dataclass(frozen=True)
class Condition:
    """A measure from some runs, and the limits between which a claim needs it to lie."""

    text: str
    runs: tuple[str, ...]
    source: str | Callable[..., Interval]  # a key of the run's "comparisons", or a function of the runs' metrics
    above: float = -math.inf
    below: float = math.inf

    def measure(self, metrics: Mapping[str, StoredMetrics]) -> Interval:
        """The measure's estimate and 95% interval, given each run's metrics by name."""
        runs = [metrics[run] for run in self.runs]
        if isinstance(self.source, str):
            return runs[0]["comparisons"][self.source]
        return self.source(*runs)

    def verdict(self, found: Interval) -> Verdict:
        """Whether the interval is wholly inside the limits, wholly outside them, or neither."""
        if self.above < found["low"] and found["high"] < self.below:
            return Verdict.HOLDS
        if found["high"] <= self.above or found["low"] >= self.below:
            return Verdict.FAILS
        return Verdict.INCONCLUSIVE

    def evidence(self, found: Interval) -> str:
        """What was found and what was needed, in one line."""
        limits = {"above": self.above, "below": self.below}
        needed = " and ".join(f"{side} {limit:g}" for side, limit in limits.items() if math.isfinite(limit))
        spread = f" [{found['low']:.3g}, {found['high']:.3g}]" if found["low"] < found["high"] else ""
        return f"{self.text}: {found['estimate']:.3g}{spread}; needs {needed}"


@dataclass(frozen=True)
class Claim:
    """Something that a section of the thesis says, and the conditions under which it is true."""

    number: int
    section: str
    text: str
    conditions: tuple[Condition, ...]

    @property
    def runs(self) -> set[str]:
        """The runs that are needed to judge it."""
        return {run for condition in self.conditions for run in condition.runs}

    def judge(self, metrics: Mapping[str, StoredMetrics]) -> JudgedClaim:
        """The verdict and its evidence, given each run's metrics by name."""
        measured = [(condition, condition.measure(metrics)) for condition in self.conditions]
        verdicts = {condition.verdict(found) for condition, found in measured}
        if Verdict.FAILS in verdicts:
            verdict = Verdict.FAILS
        elif Verdict.INCONCLUSIVE in verdicts:
            verdict = Verdict.INCONCLUSIVE
        else:
            verdict = Verdict.HOLDS
        return JudgedClaim(
            number=self.number,
            section=self.section,
            claim=self.text,
            verdict=verdict.value,
            evidence=[condition.evidence(found) for condition, found in measured],
        )


def _coverage(sbc: StoredMetrics) -> Interval:
    exact = sbc["models"]["exact"]
    return interval(100 * exact["coverage_95"], 100 * exact["coverage_95_se"])


def _uniformity(sbc: StoredMetrics) -> Interval:
    return interval(sbc["models"]["exact"]["p_value"], 0)


def _extremes(sbc: StoredMetrics) -> Interval:
    """Laplace's share of ranks at either end, as a multiple of the share that uniform ranks would have."""
    share = sbc["models"]["laplace"]["extreme_share"]
    standard_error = math.sqrt(share * (1 - share) / sbc["parameters"]["replications"])
    uniform_share = 2 / (sbc["parameters"]["draws"] + 1)
    return interval(share / uniform_share, standard_error / uniform_share)


def _range_gain(dense: StoredMetrics, sparse: StoredMetrics) -> Interval:
    """The fall in Laplace's coverage error, in points, from dense inputs to sparse ones."""
    near = dense["models"]["laplace"]
    far = sparse["models"]["laplace"]
    gain = abs(near["coverage_95"] - 0.95) - abs(far["coverage_95"] - 0.95)
    return interval(100 * gain, 100 * math.hypot(near["coverage_95_se"], far["coverage_95_se"]))


REGRESSION = ("regression-comparison",)
CONCRETE = ("concrete",)
CANCER = ("breast-cancer",)
MAPS = ("variance-maps",)
GPR = ("sbc-gpr",)
GPC = ("sbc-gpc",)

# fmt: off
CLAIMS = [
    Claim(1, "3.5", "The three regression models agree on linear data, and only the GP follows the sine", (
        Condition("on fresh linear data, the worst RMSE ÷ the best", REGRESSION, "line_rmse_ratio", below=1.05),
        Condition("on fresh sine data, the GP's RMSE ÷ the better line's", REGRESSION, "sine_rmse_ratio", below=0.5),
    )),
    Claim(2, "3.5", "On Advertising the GP captures local deviations slightly better", (
        Condition("leave-one-out RMSE, GP ÷ Bayesian linear", REGRESSION, "advertising_rmse_ratio", below=1),
    )),
    Claim(3, "3.9", "On Concrete the GP's error is far below Bayesian linear regression's", (
        Condition("test RMSE, GP ÷ linear", CONCRETE, "rmse_ratio", below=0.8),
    )),
    Claim(4, "3.9, 6", "There the GP's intervals adapt to the input and are more informative", (
        Condition("rank correlation of the GP's width with its error", CONCRETE, "gp_width_error", above=0),
        Condition("that correlation, GP − linear", CONCRETE, "width_error_gap", above=0),
    )),
    Claim(5, "4.3", "Laplace is faster than EP", (
        Condition("factorisations, EP − Laplace, on 20 halves of the training rows", CANCER, "factorisations", above=0),
    )),
    Claim(6, "4.5", "On Breast Cancer, Laplace slightly outperforms EP", (
        Condition("test accuracy, Laplace − EP", CANCER, "accuracy_gap", above=0),
    )),
    Claim(7, "4.5", "Logistic regression has the highest AUC there", (
        Condition("test AUC, logistic − the better GP at the thesis's ℓ = 1", CANCER, "auc_gap", above=0),
    )),
    Claim(8, "6", "Bayesian logistic regression gives no data-dependent uncertainty", (
        Condition("its latent sd over test rows, 90th ÷ 10th percentile", CANCER, "logistic_sd_ratio", below=1.1),
    )),
    Claim(9, "4.5", "Laplace's variance is much larger and flatter than EP's", (
        Condition("mean variance on the grid, Laplace ÷ EP", MAPS, "mean_ratio", above=1.1),
        Condition("its sd on the grid, Laplace ÷ EP", MAPS, "sd_ratio", below=0.9),
    )),
    Claim(10, "5.3", "Exact GP regression is calibrated", (
        Condition("coverage of 95% intervals, in %", GPR, _coverage, above=94.5, below=95.5),
        Condition("p-value for uniform ranks", GPR, _uniformity, above=0.01),
    )),
    Claim(11, "5.4", "At range 2, Laplace's ranks form a pronounced U", (
        Condition("share of ranks at either end ÷ the uniform share", GPC, _extremes, above=2),
    )),
    Claim(12, "5.4", "With sparser inputs (range 30), Laplace is less miscalibrated", (
        Condition("coverage error in points, range 2 − range 30", (*GPC, "sbc-gpc range 30"), _range_gain, above=0),
    )),
    Claim(13, "5.4", "EP is better calibrated than Laplace", (
        Condition("coverage error in points on the same data, Laplace − EP", GPC, "coverage_error_gap", above=0),
    )),
]
# fmt: on

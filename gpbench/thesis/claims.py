"""The thesis's claims, each as conditions on corrected results. Thresholds come from the claim's words.

A condition holds if its whole 95% interval is on the right side, and fails if it is all on the wrong side. A claim
holds if all its conditions do, doesn't hold if any fails, and is otherwise inconclusive.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpbench.scores import interval

Interval = dict[str, float]


@dataclass(frozen=True)
class Condition:
    text: str
    runs: tuple[str, ...]
    source: str | Callable[..., Interval]  # a key of the run's "comparisons", or a function of the runs' metrics
    above: float = -math.inf
    below: float = math.inf

    def judge(self, metrics: dict[str, Any]) -> tuple[bool | None, str]:
        runs = [metrics[run] for run in self.runs]
        found = runs[0]["comparisons"][self.source] if isinstance(self.source, str) else self.source(*runs)
        met = self.above < found["low"] and found["high"] < self.below
        failed = found["high"] <= self.above or found["low"] >= self.below
        limits = [
            f"{word} {limit:g}"
            for word, limit in (("above", self.above), ("below", self.below))
            if math.isfinite(limit)
        ]
        spread = f" [{found['low']:.3g}, {found['high']:.3g}]" if found["low"] < found["high"] else ""
        return (
            met if met or failed else None
        ), f"{self.text}: {found['estimate']:.3g}{spread}; needs {' and '.join(limits)}"


@dataclass(frozen=True)
class Claim:
    number: int
    section: str
    text: str
    conditions: tuple[Condition, ...]

    @property
    def runs(self) -> set[str]:
        return {run for condition in self.conditions for run in condition.runs}

    def judge(self, metrics: dict[str, Any]) -> dict[str, Any]:
        outcomes, evidence = zip(*(condition.judge(metrics) for condition in self.conditions))
        verdict = "doesn't hold" if False in outcomes else "holds" if all(outcomes) else "inconclusive"
        return {
            "number": self.number,
            "section": self.section,
            "claim": self.text,
            "verdict": verdict,
            "evidence": evidence,
        }


def _coverage(sbc: dict[str, Any]) -> Interval:
    return interval(100 * sbc["models"]["exact"]["coverage_95"], 100 * sbc["models"]["exact"]["coverage_95_se"])


def _uniformity(sbc: dict[str, Any]) -> Interval:
    return interval(sbc["models"]["exact"]["p_value"], 0)


def _extremes(sbc: dict[str, Any]) -> Interval:
    share, settings = sbc["models"]["laplace"]["extreme_share"], sbc["parameters"]
    uniform = 2 / (settings["draws"] + 1)
    return interval(share / uniform, math.sqrt(share * (1 - share) / settings["replications"]) / uniform)


def _range_gain(dense: dict[str, Any], sparse: dict[str, Any]) -> Interval:
    near, far = dense["models"]["laplace"], sparse["models"]["laplace"]
    gain = abs(near["coverage_95"] - 0.95) - abs(far["coverage_95"] - 0.95)
    return interval(100 * gain, 100 * math.hypot(near["coverage_95_se"], far["coverage_95_se"]))


REGRESSION, CONCRETE, CANCER = ("regression-comparison",), ("concrete",), ("breast-cancer",)
MAPS, GPR, GPC = ("variance-maps",), ("sbc-gpr",), ("sbc-gpc",)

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

"""The numbers that the thesis reports. They are data, used only for comparing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

StoredMetrics = Mapping[str, Any]  # a run's metrics.json, as read from the results tree

# The runs that the numbers and claims refer to: each one's experiment and options.
RUNS: dict[str, tuple[str, dict[str, object]]] = {
    "regression-comparison": ("regression-comparison", {}),
    "concrete": ("concrete", {}),
    "breast-cancer": ("breast-cancer", {}),
    "variance-maps": ("variance-maps", {}),
    "sbc-gpr": ("sbc-gpr", {}),
    "sbc-gpc": ("sbc-gpc", {}),
    "sbc-gpc range 30": ("sbc-gpc", {"range": 30}),
}
DRIFTED = "DRIFTED"
UNSETTLED = (
    "the Laplace variance map's iteration never converges, so its mean swings between 0.76 and 0.96 with the number "
    "of passes. The listing's ten passes don't give the reported values, and no setting was searched for that would."
)


class CheckedNumber(TypedDict):
    """A number's three values, and whether it reproduces."""

    run: str
    model: str
    metric: str
    reported: float | None
    as_printed: float | None
    corrected: float | None
    status: str
    reason: str


@dataclass(frozen=True)
class Number:
    """What one metric of one model should be, in a run named in `RUNS`."""

    run: str
    model: str
    metric: str
    reported: float | None
    digits: int  # a number reproduces if it rounds to the reported one at this many decimals
    corrected: float | None = None  # from other libraries, to the same digits, so that our core can't drift unseen
    reason: str = ""  # why it isn't expected to reproduce

    def check(self, metrics: StoredMetrics) -> CheckedNumber:
        """Hold the run's as-printed and corrected values against those expected."""
        as_printed = metrics["as_printed"].get(self.model, {}).get(self.metric)
        corrected = metrics["models"].get(self.model, {}).get(self.metric)
        if self._agrees(as_printed, self.reported) and self._agrees(corrected, self.corrected):
            status = "reproduced" if self.reported is not None else "as GPy finds"
        else:
            status = "not reproduced" if self.reason else DRIFTED
        return CheckedNumber(
            run=self.run,
            model=self.model,
            metric=self.metric,
            reported=self.reported,
            as_printed=as_printed,
            corrected=corrected,
            status=status,
            reason=self.reason,
        )

    def _agrees(self, value: float | None, expected: float | None) -> bool:
        if expected is None:
            return True
        tolerance = 0.5001 * 10**-self.digits  # a little over half a digit, so that a tie can round either way
        return value is not None and abs(value - expected) <= tolerance


NUMBERS = [
    Number("concrete", "gp", "rmse", 5.68, 2),
    Number("concrete", "linear", "rmse", 10.02, 2),
    Number("concrete", "gp_ard", "log_evidence", None, 2, corrected=-299.997),
    Number("breast-cancer", "laplace", "accuracy", 0.959, 3),
    Number("breast-cancer", "laplace", "auc", 0.98, 2),
    Number("breast-cancer", "laplace", "log_evidence", None, 3, corrected=-244.2035),
    Number("breast-cancer", "ep", "accuracy", 0.935, 3),
    Number("breast-cancer", "ep", "auc", 0.96, 2),
    Number("breast-cancer", "ep", "log_evidence", None, 3, corrected=-241.1801),
    Number("breast-cancer", "logistic", "accuracy", 0.970, 3),
    Number("breast-cancer", "logistic", "auc", 1.0, 2),
    Number("variance-maps", "ep", "variance_mean", 0.784, 3),
    Number("variance-maps", "ep", "variance_sd", 0.274, 3),
    Number("variance-maps", "ep", "variance_min", 0.063, 3),
    Number("variance-maps", "laplace", "variance_mean", 0.958, 3, reason=UNSETTLED),
    Number("variance-maps", "laplace", "variance_sd", 0.062, 3, reason=UNSETTLED),
    Number("variance-maps", "laplace", "variance_min", 0.647, 3, reason=UNSETTLED),
    Number("sbc-gpr", "exact", "mean_rank", 24.5, 1),
    Number("sbc-gpc", "laplace", "mean_rank", 24.01, 2),
    Number("sbc-gpc", "ep", "mean_rank", 26.20, 2),
    Number("sbc-gpc range 30", "laplace", "mean_rank", 27.64, 2),
    Number("sbc-gpc range 30", "ep", "mean_rank", 28.35, 2),
]


def reported(run: str) -> dict[str, dict[str, float]]:
    """One run's numbers, in the shape of its metrics."""
    block: dict[str, dict[str, float]] = {}
    for number in NUMBERS:
        if number.run == run and number.reported is not None:
            block.setdefault(number.model, {})[number.metric] = number.reported
    return block

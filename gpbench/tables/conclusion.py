"""The leaderboard in plain words: which model is best, whether that is more than noise, and whether to trust it."""

from collections.abc import Collection

import numpy as np
from scipy import stats

from gpbench import scores
from gpbench.core.numerics.linalg import Array
from gpbench.tables.reliability import calibration_error

LEAD_THAT_MATTERS = 0.005  # nats a row
COVERAGE_MISS_THAT_MATTERS = 0.015
COVERAGE_DOUBT = 0.04  # a miss that must be ruled out before intervals are trusted
CALIBRATION_ERROR_THAT_MATTERS = 0.025
CALIBRATION_DOUBT = 0.06  # the same for probabilities
SIMULATIONS = 400


def _noise(gaps: Array) -> float:
    """Half a 95% interval. Folds share training rows, so their spread understates it (Nadeau and Bengio, 2003)."""
    folds = len(gaps)
    standard_error = gaps.std(ddof=1) * np.sqrt(1 / folds + 1 / (folds - 1))
    return stats.t.ppf(0.975, folds - 1) * standard_error


def _lead(rival: str, gaps: Array) -> str:
    lead = gaps.mean()
    noise = _noise(gaps)
    if not lead > noise:
        verdict = "is within the noise, so these data can't separate them"
    elif lead < LEAD_THAT_MATTERS:
        verdict = "exceeds the noise, but is too small to matter"
    else:
        verdict = "exceeds the noise"
    return f"Its lead over {rival}, {lead:.3f} ± {noise:.3f} (95% interval), {verdict}."


def ranking(losses: dict[str, Array], baselines: Collection[str], blind: Array, measure: str) -> list[str]:
    """The best model against the runner-up, against the best of the other kind, and against ignoring the inputs.

    `losses` are by fold, best model first. `blind` are those of ignoring the inputs.
    """
    best, *others = losses
    sentences = [f"Best: {best}, with the lowest {measure} on held-out rows ({losses[best].mean():.3f})."]
    other_kind = [name for name in others if (name in baselines) != (best in baselines)]
    for rival in dict.fromkeys(others[:1] + other_kind[:1]):
        sentences.append(_lead(rival, losses[rival] - losses[best]))
    gains = blind - losses[best]
    if gains.mean() <= _noise(gains):
        sentences.append("It doesn't clearly beat ignoring the inputs, so it may have learned nothing from them.")
    return sentences


def trust_in_intervals(coverages: Array, rows: int) -> str:
    """The verdict on 95% intervals, from each fold's coverage and the number of held-out rows."""
    share = coverages.mean()
    binomial_error = np.sqrt(0.95 * 0.05 / rows)
    error_over_folds = coverages.std(ddof=1) / np.sqrt(len(coverages))
    error = max(binomial_error, error_over_folds)
    miss = abs(share - 0.95)
    held = f"95% intervals held {share:.1%} ± {100 * error:.1f} of held-out values"
    if miss > max(scores.Z_95 * error, COVERAGE_MISS_THAT_MATTERS):
        fault = "too small, so do not trust it" if share < 0.95 else "too large"
        return f"Its uncertainty is {fault}: {held}."
    if miss + error > COVERAGE_DOUBT:
        return f"These data can't tell whether its uncertainty is right: {held}."
    return f"Its uncertainty can be trusted on average, for rows like these: {held}."


def _error_by_chance(probabilities: Array, rng: np.random.Generator) -> float:
    """The calibration error that labels drawn from the probabilities themselves stay below 99 times in 100."""
    thresholds = probabilities.cumsum(axis=1)[:, :-1]
    errors = []
    for _ in range(SIMULATIONS):
        labels = np.sum(rng.random((len(probabilities), 1)) > thresholds, axis=1)
        errors.append(calibration_error(labels, probabilities))
    return float(np.quantile(errors, 0.99))


def trust_in_probabilities(y: Array, probabilities: Array, rng: np.random.Generator) -> str:
    """The verdict on held-out probabilities (n, C), from their calibration error and what chance would give."""
    error = calibration_error(y, probabilities)
    chance = _error_by_chance(probabilities, rng)
    sizes = f"they are off by {100 * error:.1f} points on average, where chance alone gives up to {100 * chance:.1f}"
    minority_share = 1 - np.bincount(y).max() / len(y)
    scale = min(1, 10 * minority_share)  # two points off is a lot for an event of one in 500
    if error > max(chance, CALIBRATION_ERROR_THAT_MATTERS * scale):
        accuracy = np.mean(probabilities.argmax(axis=1) == y)
        confidence = probabilities.max(axis=1).mean()
        fault = "timid" if accuracy > confidence else "confident"
        return f"Its probabilities are too {fault}: {sizes}."
    if error > CALIBRATION_DOUBT * scale:
        return f"These data can't tell whether its probabilities are right: {sizes}."
    return f"Its probabilities can be trusted on average, for rows like these: {sizes}."

"""The leaderboard in plain words: which model is best, whether that is more than noise, and whether to trust it."""

import numpy as np
from scipy import stats

from gpbench import scores
from gpbench.core.numerics.linalg import Array
from gpbench.tables.candidates import BASELINES
from gpbench.tables.validation import calibration_error


def _noise(gaps: Array) -> float:
    """Half a 95% interval. Folds share training rows, so their spread understates it (Nadeau and Bengio, 2003)."""
    return stats.t.ppf(0.975, len(gaps) - 1) * gaps.std(ddof=1) * np.sqrt(1 / len(gaps) + 1 / (len(gaps) - 1))


def ranking(losses: dict[str, Array], blind: Array, measure: str) -> list[str]:
    """`losses` are by fold, best model first. `blind` are those of ignoring the inputs."""
    best, *others = losses
    sentences = [f"Best: {best}, with the lowest {measure} on held-out rows ({losses[best].mean():.3f})."]
    baseline = [name for name in others if (name in BASELINES) != (best in BASELINES)]
    for other in dict.fromkeys(others[:1] + baseline[:1]):
        gaps = losses[other] - losses[best]
        noise = _noise(gaps)
        verdict = "is within the noise, so these data can't separate them"
        if gaps.mean() > noise:
            verdict = "exceeds the noise" + (", but is too small to matter" if gaps.mean() < 0.005 else "")
        sentences.append(f"Its lead over {other}, {gaps.mean():.3f} ± {noise:.3f} (95% interval), {verdict}.")
    if np.mean(gaps := blind - losses[best]) <= _noise(gaps):
        sentences.append("It doesn't clearly beat ignoring the inputs, so it may have learned nothing from them.")
    return sentences


def trust_in_intervals(coverages: Array, rows: int) -> str:
    share = coverages.mean()
    error = max(np.sqrt(0.95 * 0.05 / rows), coverages.std(ddof=1) / np.sqrt(len(coverages)))
    held = f"95% intervals held {share:.1%} ± {100 * error:.1f} of held-out values"
    if abs(share - 0.95) > max(scores.Z_95 * error, 0.015):
        return f"Its uncertainty is {'too small, so do not trust it' if share < 0.95 else 'too large'}: {held}."
    if abs(share - 0.95) + error > 0.04:
        return f"These data can't tell whether its uncertainty is right: {held}."
    return f"Its uncertainty can be trusted on average, for rows like these: {held}."


def trust_in_probabilities(y: Array, probabilities: Array, rng: np.random.Generator) -> str:
    """Compares the calibration error with that of labels drawn from the probabilities themselves."""
    ends = probabilities.cumsum(axis=1)[:, :-1]
    chance = [calibration_error(np.sum(rng.random((len(y), 1)) > ends, axis=1), probabilities) for _ in range(400)]
    error, limit = calibration_error(y, probabilities), np.quantile(chance, 0.99)
    sizes = f"they are off by {100 * error:.1f} points on average, where chance alone gives up to {100 * limit:.1f}"
    scale = min(1, 10 * (1 - np.bincount(y).max() / len(y)))  # two points off is a lot for an event of one in 500
    if error > max(limit, 0.025 * scale):
        timid = np.mean(probabilities.argmax(axis=1) == y) > probabilities.max(axis=1).mean()
        return f"Its probabilities are too {'timid' if timid else 'confident'}: {sizes}."
    if error > 0.06 * scale:
        return f"These data can't tell whether its probabilities are right: {sizes}."
    return f"Its probabilities can be trusted on average, for rows like these: {sizes}."

"""Cross-validation of named models on a table, with every fitted step inside the folds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpbench import scores
from gpbench.core.likelihoods.distributions import Distribution, Normal
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.errors import RunError
from gpbench.tables.dataset import Dataset
from gpbench.tables.folds import Fold
from gpbench.tables.model import TableModel, summarised
from gpbench.tables.outcomes import Outcomes, coverage
from gpbench.tables.recipes import Recipe
from gpbench.tables.reliability import calibration_error
from gpbench.workers import Workers

RELEVANCE_ROWS = 200  # of each fold
MOST_STACKED_VALUES = 1_000_000  # in one call, so that a wide table needs little memory


class Trial(NamedTuple):
    """One fit of one model, for folds that have the same training rows."""

    recipe: Recipe
    folds: Sequence[Fold]


@dataclass(frozen=True)
class FoldResult:
    """How a model did on one fold.

    `predictions` has a row for each held-out one. Its columns are the classes' probabilities, or else mean, sd, lower,
    upper, the observed value's loss and rank, and the shuffled_loss of another row's value. `relevance` has a number
    for each input, if there are several.
    """

    metrics: dict[str, float]
    predictions: pd.DataFrame
    relevance: Array | None
    converged: bool


@dataclass(frozen=True)
class Validated:
    """One model's results on every fold."""

    recipe: Recipe
    folds: list[FoldResult]

    def by_fold(self, metric: str) -> Array:
        """The metric's value on each fold."""
        return np.array([fold.metrics[metric] for fold in self.folds])

    @property
    def predictions(self) -> pd.DataFrame:
        """For all the held-out rows, fold after fold."""
        return pd.concat([fold.predictions for fold in self.folds], ignore_index=True)

    def scores(self, y: Array) -> dict[str, float]:
        """Its row of the leaderboard, given the held-out targets. Scores that small folds would bias are pooled."""
        row = scores.over_folds([fold.metrics for fold in self.folds])
        if self.recipe.task == "classification":
            row["calibration_error"] = calibration_error(y, self.predictions.to_numpy())
        else:
            row["rmse"] = float(scores.rmse(y - self.predictions["mean"].to_numpy()))
        return row


def cross_validate(
    field: Sequence[Recipe], data: Dataset, folds: Sequence[Fold], kernel: str | None, seed: int, workers: Workers
) -> list[Validated]:
    """The models that could be fitted to every fold. What went wrong with any is added to the data's notes."""
    share_rows = all(np.array_equal(fold.train, folds[0].train) for fold in folds)
    batches = [folds] if share_rows else [[fold] for fold in folds]
    trials = [Trial(recipe, batch) for recipe in reversed(field) for batch in batches]  # the slowest first
    outcomes = workers.gather("fits", partial(run_trial, data, kernel, seed), trials)
    validated = []
    for recipe in field:
        own = [outcome for trial, outcome in zip(trials, outcomes) if trial.recipe is recipe]
        errors = [outcome for outcome in own if isinstance(outcome, Exception)]
        if errors:
            data.notes.append(f"{recipe.name} failed, and is left out: {errors[0]}")
            continue
        results = [result for outcome in own if not isinstance(outcome, Exception) for result in outcome]
        unfinished = [result for result in results if not result.converged]
        if unfinished:
            data.notes.append(f"{recipe.name} didn't converge in {len(unfinished)} folds.")
        validated.append(Validated(recipe, results))
    if not validated:
        raise RunError(data.notes[-1])
    return validated


def run_trial(data: Dataset, kernel: str | None, seed: int, trial: Trial) -> list[FoldResult] | Exception:
    """Fit, and score each fold. A numerical failure is returned, so that the other models can go on."""
    train = trial.folds[0].train
    started = time.perf_counter()
    try:
        model = TableModel.fit(trial.recipe, data, kernel, seed, train)
    except (np.linalg.LinAlgError, MemoryError) as error:
        return error
    timing = {"fit_seconds": time.perf_counter() - started}
    # All the folds are predicted together, since a neighbour model factors its cells again in every call.
    test = np.concatenate([fold.test for fold in trial.folds])
    parts = np.repeat(np.arange(len(trial.folds)), [len(fold.test) for fold in trial.folds])
    inputs = data.inputs.iloc[test]
    y = data.y[test]
    rng = np.random.default_rng([seed, test[0]])
    if data.classes:
        predictions = pd.DataFrame(model.probabilities(inputs))
    else:
        distribution = model.distribution(inputs, None if data.noise is None else data.noise[test])
        predictions = _scored(distribution, Outcomes.of(y, data.y[train]), rng)
    relevance = _relevance(model, inputs, y, parts, rng) if len(data.kinds) > 1 else None
    metrics = _class_metrics if data.classes else _regression_metrics
    return [
        FoldResult(
            metrics=metrics(y[parts == part], predictions[parts == part]) | timing,
            predictions=predictions[parts == part],
            relevance=None if relevance is None else relevance[part],
            converged=model.estimator.converged_,
        )
        for part in range(len(trial.folds))
    ]


def _scored(distribution: Distribution, outcomes: Outcomes, rng: np.random.Generator) -> pd.DataFrame:
    loss, rank = outcomes.score(distribution, rng)
    shuffled_loss = outcomes.shuffled(rng).score(distribution, rng).loss
    return pd.DataFrame(summarised(distribution) | {"loss": loss, "rank": rank, "shuffled_loss": shuffled_loss})


def _regression_metrics(y: Array, predictions: pd.DataFrame) -> dict[str, float]:
    return {
        "rmse": float(scores.rmse(y - predictions["mean"].to_numpy())),
        "nlpd": predictions["loss"].to_numpy().mean(),
        "coverage_95": coverage(predictions["rank"].to_numpy(), np.array([0.95])).item(),
    }


def _class_metrics(y: Array, predictions: pd.DataFrame) -> dict[str, float]:
    probabilities = predictions.to_numpy()
    return scores.classification(y, probabilities) | {"calibration_error": calibration_error(y, probabilities)}


def _relevance(model: TableModel, inputs: pd.DataFrame, y: Array, parts: Array, rng: np.random.Generator) -> Array:
    """How much worse each part's predictions get when one column is shuffled, (parts, columns).

    The shuffled copies are stacked, so that they are predicted in few calls.
    """
    few = np.concatenate([rng.permutation(np.flatnonzero(parts == part))[:RELEVANCE_ROWS] for part in np.unique(parts)])
    inputs = inputs.iloc[few]
    y = y[few]
    weights = np.equal.outer(parts[few], np.unique(parts)) / np.bincount(parts[few])  # average within each part

    def losses(tables: list[pd.DataFrame]) -> Array:
        stacked = pd.concat(tables, ignore_index=True)
        if model.classes:
            probabilities = model.probabilities(stacked).reshape(len(tables), len(y), -1)
            of_truth = probabilities[:, np.arange(len(y)), y]
            return -np.log(of_truth.clip(min=1e-15)) @ weights
        errors = y - model.centre(stacked).reshape(len(tables), len(y))
        return np.sqrt(errors**2 @ weights)

    def shuffled(name: str | None) -> pd.DataFrame:
        table = inputs.copy()
        if name is not None:
            table[name] = rng.permutation(inputs[name].to_numpy())
        return table

    names = [None, *inputs.columns]  # the first copy stays as it is
    stacks = blocks(len(names), max(1, MOST_STACKED_VALUES // inputs.size))
    found = np.concatenate([losses([shuffled(name) for name in names[stack]]) for stack in stacks])
    return (found[1:] - found[0]).T


def blind_losses(data: Dataset, folds: Sequence[Fold], model: Validated) -> Array:
    """Each fold's loss for ignoring the inputs.

    A model can beat a normal just by knowing the target's shape. So it must also beat its own shuffled predictions.
    """
    plain = np.array([_blind_loss(data, fold) for fold in folds])
    if data.classes:
        return plain
    shuffled = np.array([fold.predictions["shuffled_loss"].mean() for fold in model.folds])
    return shuffled if shuffled.mean() < plain.mean() else plain


def _blind_loss(data: Dataset, fold: Fold) -> float:
    """The loss of predicting from the training targets alone."""
    seen = data.y[fold.train]
    y = data.y[fold.test]
    if data.classes:
        counts = np.bincount(seen, minlength=len(data.classes)) + 0.5
        return -np.log(counts[y] / counts.sum()).mean()
    variance = seen.var() or data.y.var()
    if data.noise is not None:  # the models are told each row's error, which alone must not count as learning
        further = max(variance - np.mean(data.noise[fold.train] ** 2), 1e-6 * variance)
        variance = further + data.noise[fold.test] ** 2
    normal = Normal(np.full(len(y), seen.mean()), np.full(len(y), variance))
    return Outcomes.of(y, seen).score(normal, np.random.default_rng(0)).loss.mean()
